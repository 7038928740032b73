"""Mapping a function over independent batches: here, or on the caller's executor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_batches(
    function: Callable[..., Result], batches: Iterable[tuple[Any, ...]], executor: Executor | None
) -> Iterator[Result]:
    """Yield ``function(*batch)`` for each batch, in order, whoever computes it."""
    if executor is None:
        yield from (function(*batch) for batch in batches)
        return
    futures = [executor.submit(function, *batch) for batch in batches][::-1]
    try:
        while futures:
            yield futures[-1].result()
            futures.pop()
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def progress_bar(shown: bool, label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on stderr, with the time left, by some of ``total``."""
    if not shown:
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
