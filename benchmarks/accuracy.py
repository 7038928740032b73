"""Every method against enumeration, on the 16-spin benchmark of Wainwright and Jordan.

Fields are uniform in ±0.25, and couplings uniform in [−2d, 0], [−d, d] or [0, 2d]. Each cell is the
mean error in P(x = 1) over the draws that converge, with the number of those if it is not all.
The orders of tap get 150 steps a start, and order 6 runs only at the weak couplings.
Usage: python benchmarks/accuracy.py [DRAWS [METHOD ...]]
"""

import sys

import networkx as nx
import numpy as np

import plefka_sym as ps

GRAPHS = {"complete": nx.complete_graph(16), "grid": nx.grid_2d_graph(4, 4)}
RANGES = {"repulsive": (-2, 0), "mixed": (-1, 1), "attractive": (0, 2)}
METHODS = {name: {"method": name} for name in ("adatap", "vamp", "amp")}
METHODS |= {f"tap{order}": {"order": order} for order in (1, 2, 4, 6)}


def strengths(graph, sign):
    if graph == "grid":
        return 1, 2
    return (0.06, 0.12) if sign == "attractive" else (0.25, 0.5)


def draw(graph, low, high, rng):
    upper = np.triu(nx.to_numpy_array(GRAPHS[graph]) * rng.uniform(low, high, (16, 16)))
    return ps.Pairwise(upper, fields=rng.uniform(-0.25, 0.25, 16))


def cell(models, truths, options):
    errors = []
    for model, truth in zip(models, truths, strict=True):
        try:
            mean = ps.solve(
                model, max_iterations=150 if "order" in options else 1000, **options
            ).mean
        except ps.ConvergenceError:
            continue
        errors.append(np.abs(mean - truth).mean() / 2)
    count = f" ({len(errors)})" if len(errors) < len(models) else ""
    return (f"{np.mean(errors):.4f}" if errors else "none") + count


if __name__ == "__main__":
    draws, names = int((sys.argv[1:] or [100])[0]), sys.argv[2:] or list(METHODS)
    print("| graph | couplings | d |", " | ".join(names), "|")
    print("| --- " * (3 + len(names)) + "|")
    for graph in GRAPHS:
        for sign, (low, high) in RANGES.items():
            for d in strengths(graph, sign):
                rng = np.random.default_rng(0)
                models = [draw(graph, low * d, high * d, rng) for _ in range(draws)]
                truths = [ps.solve(model, "exact").mean for model in models]
                is_weak = graph == "complete" and d == strengths(graph, sign)[0]
                cells = (
                    cell(models, truths, METHODS[x]) if x != "tap6" or is_weak else ""
                    for x in names
                )
                print(f"| {graph} | {sign} | {d} |", " | ".join(cells), "|", flush=True)
