"""Compare every method with the exact log Z of a Boltzmann machine trained on digits.

Run: python digits.py [PICTURE]. The data are E. Alpaydin's optical digits from the UCI Machine
Learning Repository, as scikit-learn ships them.
"""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

import plefka_sym as ps

METHODS = {
    **{f"tap {order}": {"order": order} for order in (1, 2, 3, 4)},
    **{method: {"method": method} for method in ("amp", "vamp", "adatap")},
}


def main(picture=None, hidden=16, epochs=(3, 10, 30)):
    pixels = load_digits().data > 8
    print(f"{len(pixels)} images; {(pixels.std(axis=0) == 0).sum()} of 64 pixels never change")
    errors = {}
    for count in epochs:
        rbm = BernoulliRBM(hidden, learning_rate=0.02, n_iter=count, random_state=0).fit(pixels)
        model = ps.boltzmann_machine(rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_)
        exact = ps.solve(model, "exact")
        print(f"\n{count} epochs: log Z = {exact.log_partition:.3f}", end=", ")
        print(f"largest weight {abs(model.F).max():.2f}")
        print(f"  {'method':8}{'error in log Z':>15}{'in the means':>14}  verdict")
        errors[count] = {name: compare(name, model, exact) for name in METHODS}
    if picture:
        plot(errors).savefig(picture, dpi=110)
    return errors


def compare(name, model, exact):
    """Print one method's line, and return its error in log Z."""
    try:
        solution = ps.solve(model, **METHODS[name])
    except ps.ConvergenceError:
        print(f"  {name:39}not converged")
        return float("nan")
    error, gap = solution.log_partition - exact.log_partition, abs(solution.mean - exact.mean)
    verdict = "stable" if solution.stable else "unstable"
    print(f"  {name:8}{error:+15.3f}{gap.mean():14.4f}  {verdict}")
    return error


def plot(errors):
    figure = Figure(figsize=(6, 3), layout="constrained")
    ax = figure.subplots()
    for (count, row), marker in zip(errors.items(), "os^Dv", strict=False):
        ax.semilogy(list(row), [abs(x) for x in row.values()], marker, label=f"{count} epochs")
    ax.set_ylabel("|error in log Z|")
    ax.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=len(errors), frameon=False)
    return figure


if __name__ == "__main__":
    main(*sys.argv[1:2])
