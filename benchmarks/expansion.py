"""Time whole commands beside release 0.1.0, and beside nauty's bare enumeration as the floor.

Usage: python benchmarks/expansion.py [--order17], in a clone, since it takes the release from git.
Each time is the best of three, with the two versions taking turns. Peak memory is read with
``os.wait4``, so this runs on Linux and macOS.

``--order17`` runs Ising order 17 instead, and checks it against two published numbers. That needs
6 GB of memory and 15 GB of temporary disk.
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT, RELEASE = Path(__file__).parent.parent, "bc7f0c2"
JOBS = [
    "expand 6",
    "expand 12 --spins ising --format json",
    "expand 14 --spins ising --format json",
    "expand 15 --spins ising --format json",
    "expand 12 --format json",
    "expand 12 --spins ising",
    "expand 9 --format json",
    "expand 9 --format latex",
    "expand 11 --format latex",
    "expand 11 --spins ising --format sympy",
    "derive 6",
    "derive 8",
]
TERMS_AT_17 = 27_487_418  # OEIS A010357
SUSCEPTIBILITY_AT_17 = 23_918_708  # OEIS A002906


def timed(arguments, output, source=ROOT):
    """Return the seconds and the peak gigabytes of one command."""
    command = [sys.executable, "-m", "plefka_sym", *arguments.split(), "-o", output]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=source).pid, 0)
    if status:
        raise SystemExit(f"`plefka {arguments}` failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def nauty(top):
    """Return the count of strongly irreducible diagrams up to an order, and the seconds for it."""
    geng, multig = (shutil.which(f"nauty-{x}") or shutil.which(x) for x in ("geng", "multig"))
    if not geng:
        return None
    start, count = time.perf_counter(), top  # geng -C leaves out the diagrams on two vertices.
    for size in range(3, top + 1):
        simple = subprocess.run([geng, "-Cq", str(size), f"0:{top}"], capture_output=True).stdout
        listed = subprocess.run([multig, "-Tq", f"-e0:{top}"], input=simple, capture_output=True)
        count += listed.stdout.count(b"\n")
    return count, time.perf_counter() - start


def compare(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, "plefka_sym"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    for source in (ROOT, folder):  # As installing does.
        compileall.compile_dir(source / "plefka_sym", quiet=1)
    print(f"{'plefka …':42}{'seconds':>9}{'GB':>7}{RELEASE:>9}{'GB':>7}{'ratio':>7}")
    for job in JOBS:
        runs = [[timed(job, folder / "output", x) for x in (ROOT, folder)] for _ in range(3)]
        new, old = map(min, zip(*runs, strict=True))
        figures = "".join(f"{seconds:9.2f}{memory:7.2f}" for seconds, memory in (new, old))
        print(f"{job:42}{figures}{old[0] / new[0]:7.1f}", flush=True)
    for order in (12, 14, 15):
        if floor := nauty(order):
            print(f"nauty, {floor[0]:,} diagrams to order {order}, no weights: {floor[1]:.2f} s")


def order17(folder):
    """Both commands share a checkpoint, so the series comes from the weights that were written."""
    shared, output = f"17 --spins ising --checkpoint {folder / 'pieces'}", folder / "output.json"
    print("expand: {:.0f} s, {:.2f} GB".format(*timed(f"expand {shared}", output)), flush=True)
    with output.open("rb") as lines:
        terms = sum(x.startswith(b'{"edges"') and x.count(b"[") == 18 for x in lines)
    print(f"{terms:,} terms of order 17, in {output.stat().st_size / 1e9:.1f} GB", flush=True)
    print("series: {:.0f} s, {:.2f} GB".format(*timed(f"series square {shared} --tanh", output)))
    chi = int(json.loads(output.read_bytes())["susceptibility"][17])
    print(f"The susceptibility's coefficient is {chi:,}")
    if (terms, chi) != (TERMS_AT_17, SUSCEPTIBILITY_AT_17):
        raise SystemExit(f"Published: {TERMS_AT_17:,} and {SUSCEPTIBILITY_AT_17:,}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (order17 if "--order17" in sys.argv else compare)(Path(name))
