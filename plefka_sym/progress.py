"""Progress bars on stderr. They import rich only when they are shown."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn


@contextmanager
def progress_bar(shown: bool, label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on stderr, with the time left, by some of ``total``."""
    if not shown:
        yield lambda amount: None
        return
    with _display() as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def countdown(shown: bool) -> Iterator[Callable[[str, float | None], None]]:
    """Yield a function that shows a label and the caller's own estimate of the seconds left."""
    if not shown:
        yield lambda label, left: None
        return
    from datetime import timedelta

    from rich.progress import Progress, TextColumn

    clock = TextColumn("{task.fields[left]}", style="progress.remaining")
    with _display(*Progress.get_default_columns()[:-1], clock) as bar:
        task = bar.add_task("", total=1, left="")

        def show(label: str, left: float | None) -> None:
            spent = bar.tasks[0].elapsed or 1e-9
            share = 0 if left is None else spent / (spent + left)
            text = "-:--:--" if left is None else str(timedelta(seconds=round(left)))
            bar.update(task, description=label, completed=share, left=text)

        yield show


def _display(*columns: ProgressColumn) -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    )
