"""The files that commands plot into. Matplotlib is loaded only to draw one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plefka_sym.cli import options
from plefka_sym.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS = ("png", "svg", "pdf")


def plot_option(name: str, text: str) -> Callable[[options.Command], options.Command]:
    """Offer an option that names a plot's file, which is checked before the work starts."""
    return click.option(name, type=options.OUTPUT_FILE, callback=_check, help=text)


def _check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower()[1:] not in PLOTS:
        raise InputError(f"cannot plot to {path}; end its name in .{', .'.join(PLOTS)}")
    return options.check_folder(ctx, param, path)


@contextmanager
def plotting(path: Path, dpi: float) -> Iterator[Figure]:
    """Yield an empty figure, and then write it in the format that the name implies."""
    from matplotlib.figure import Figure

    from plefka_sym.files.atomic import atomic_write

    yield (figure := Figure(layout="constrained", dpi=dpi))
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:])
