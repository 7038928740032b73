"""The options that spread a job over cores."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import click

worker_options = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Use N cores. The default is all of them, once a job repays it.",
)


@contextmanager
def workers(jobs: int | None, *, is_large: bool) -> Iterator[Executor | None]:
    """Yield the executor that the options ask for, or None to work in this thread.

    Threads serve, as the batches spend their time in NumPy and share one table of weights.
    """
    jobs = jobs or (os.cpu_count() or 1 if is_large else 1)
    if jobs == 1:
        yield None
        return
    with ThreadPoolExecutor(jobs) as pool:
        yield pool
