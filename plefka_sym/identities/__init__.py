"""The checks behind ``verify``: one module for each group of identities.

A group is a module with a function ``rows(run)``, which yields a `Row` for each identity that
concerns the laws of the `Run`. To add one, write that module and list it here.
"""

from typing import NamedTuple


class Group(NamedTuple):
    """A group's module in this package, and its rough cost, which paces the progress bar."""

    module: str
    seconds: float


GROUPS = {
    "cycles": Group("cycles", 6.0),
    "vanishing": Group("vanishing", 1.0),
    "cacti": Group("cacti", 0.7),
    "iid": Group("independent", 2.0),
    "long-cycles": Group("long_cycles", 1.5),
    "spherical": Group("spherical", 1.0),
    "fixed-points": Group("fixed_points", 0.7),
    "inference": Group("inference", 0.5),
    "neglected": Group("neglected", 1.2),
    "truncation": Group("truncation", 1.4),
    "replicas": Group("replicas", 1.1),
}
