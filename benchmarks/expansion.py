"""Time whole commands that write every term as JSON, beside nauty's bare enumeration.

Usage: python benchmarks/expansion.py [--long]. ``--long`` adds Ising order 16, which needs about
3 GB of disk. Peak memory is read with ``os.wait4``, so this runs on Linux and macOS.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The arguments of `plefka`, and the seconds of the plain recursion with dictionaries on one core.
JOBS = [
    ("expand 6", None),
    ("expand 12 --spins ising --format json", 13),
    ("expand 14 --spins ising --format json", 425),
    ("expand 11 --format json", 30),
    ("expand 12 --format json", 180),
    ("derive 6", None),
    ("derive 8", None),
]
LONG = [("expand 16 --spins ising --format json", None)]


def timed(arguments):
    """Return the seconds and the peak gigabytes of one command."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "plefka_sym", *arguments.split()]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "-o", Path(folder, "output")])
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"`plefka {arguments}` failed")
    return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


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


if __name__ == "__main__":
    print(f"{'plefka …':42}{'seconds':>9}{'GB':>7}{'baseline':>10}{'ratio':>7}")
    for arguments, baseline in JOBS + LONG * ("--long" in sys.argv):
        seconds, memory = timed(arguments)
        versus = f"{baseline:10}{baseline / seconds:7.1f}" if baseline else ""
        print(f"{arguments:42}{seconds:9.2f}{memory:7.2f}{versus}", flush=True)
    for order in (12, 14):
        if floor := nauty(order):
            print(f"nauty, {floor[0]:,} diagrams to order {order}, no weights: {floor[1]:.2f} s")
