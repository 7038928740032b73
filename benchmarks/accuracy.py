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
METHODS = {"sequential": {}} | {name: {"method": name} for name in ("adatap", "vamp", "amp")}
METHODS |= {f"tap{order}": {"order": order} for order in (1, 2, 4, 6)}


def strengths(graph, sign):
    if graph == "grid":
        return 1, 2
    return (0.06, 0.12) if sign == "attractive" else (0.25, 0.5)


def draw(graph, low, high, rng):
    upper = np.triu(nx.to_numpy_array(GRAPHS[graph]) * rng.uniform(low, high, (16, 16)))
    return ps.Pairwise(upper, fields=rng.uniform(-0.25, 0.25, 16))


def sequential_ec(model):
    """The peer: expectation consistency, one site at a time (Opper and Winther 2005)."""
    covariance = np.linalg.inv((np.linalg.eigvalsh(model.J)[-1] + 1) * np.eye(16) - model.J)
    fields, mean = np.zeros(16), np.zeros(16)
    for _ in range(300):
        before = mean.copy()
        for i in range(16):
            cavity = covariance[i] @ (fields + model.fields) / covariance[i, i] - fields[i]
            mean[i] = np.tanh(cavity)
            variance = max(1 - mean[i] ** 2, 1e-8)
            fields[i] = mean[i] / variance - cavity
            share = (1 - variance / covariance[i, i]) / covariance[i, i]
            covariance = covariance - share * np.outer(covariance[i], covariance[i])
        if np.abs(mean - before).max() < 1e-7:
            return mean
    raise ps.ConvergenceError("no fixed point")


def cell(models, truths, options):
    errors = []
    for model, truth in zip(models, truths, strict=True):
        steps = 150 if "order" in options else 1000
        try:
            mean = (
                ps.solve(model, max_iterations=steps, **options).mean
                if options
                else sequential_ec(model)
            )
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
