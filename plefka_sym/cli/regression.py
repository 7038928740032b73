"""``plefka infer TABLE --target NAME``: a regression, reported by column name."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plefka_sym.cli import options
from plefka_sym.errors import InputError

if TYPE_CHECKING:
    from plefka_sym.solvers.regression.tables import Effects

_SHOWN = 30
"""Columns listed, so that the table fits a screen."""


def regress(
    path: Path,
    target: str,
    key: str | None,
    layout: str | None,
    as_json: bool,
    output: Path | None,
    **settings: Any,
) -> int:
    """Fit a table, print or save the result, and return the exit status."""
    from plefka_sym.channels import Gaussian
    from plefka_sym.files.arrays import read_columns
    from plefka_sym.files.portable import portable
    from plefka_sym.solvers.regression.classes import Classes
    from plefka_sym.solvers.regression.tables import Effects

    if output and output.suffix.lower() != ".json":
        raise InputError(f"cannot write {output.name}; the result of --target is a .json file")
    names, X, y = read_columns(path, target, key=key, layout=layout)
    settings["progress"] = options.shows_progress()
    if y.dtype.kind == "U" or len(set(y)) == 2:
        classes = Classes(X, y, **settings)
        shown = [x if isinstance(x, str) else f"{x:.15g}" for x in classes.names]
        titles = (f"{target} = {shown[b]} against {shown[a]}" for a, b in classes.pairs)
        fits, measure = dict(zip(titles, classes.fits, strict=True)), "accuracy"
        score = classes.score
    else:
        fits, measure = {target: Effects.of(X, y, Gaussian(), **settings)}, "R^2"
        score = fits[target].score
    status = int(not all(x.reliable for x in fits.values()))
    if as_json or output:
        fields = "mean", "deviation", "inclusion", "intercept", "noise", "error", "reliable"
        listed = [
            {"target": k} | {name: getattr(x, name) for name in fields} for k, x in fits.items()
        ]
        whole = {"version": 1, "columns": names, "leave_one_out_score": score, "fits": listed}
        return options.conclude([json.dumps(portable(whole))], status, output)
    lines = [line for title, fit in fits.items() for line in _report(title, fit, names)]
    return options.conclude([*lines, f"Leave-one-out {measure}: {score:.3f}"], status)


def _report(title: str, fit: Effects, names: list[str]) -> Iterator[str]:
    verdict = "reliable" if fit.reliable else "NOT RELIABLE"
    yield f"{verdict}: {title}; estimated largest error of a probability {fit.error:.2g}"
    likeliest = sorted(range(len(names)), key=lambda n: -fit.inclusion[n])[:_SHOWN]
    rows = (
        [names[n], f"{fit.mean[n]:.4g}", f"{fit.deviation[n]:.2g}", f"{fit.inclusion[n]:.2f}"]
        for n in likeliest
    )
    yield from options.table_lines(["column", "effect", "+-", "P(not 0)"], rows)
    if len(names) > _SHOWN:
        yield f"... and {len(names) - _SHOWN:,} less likely; --json lists them all."
    yield f"Intercept {fit.intercept:.4g}, noise variance {fit.noise:.4g}."
    yield ""
