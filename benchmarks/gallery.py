"""Time whole galleries: python benchmarks/gallery.py [--long]. ``--long`` adds Ising order 10.

Each runs in a process of its own, so imports count. CPU time is read with ``os.times``.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

JOBS = ["6", "8 --spins ising", "8", "6 --all"]
LONG = ["10 --spins ising"]


def measured(arguments):
    """Return the cards, the CPU seconds, and the megabytes of the page and of the contact sheet."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "plefka_sym", "gallery", *arguments.split(), "-o", folder]
        before = sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True)
        seconds = sum(os.times()[2:4]) - before
        sizes = (Path(folder, x).stat().st_size / 1e6 for x in ("index.html", "contact-sheet.pdf"))
        return len(list(Path(folder, "svg").iterdir())), seconds, *sizes


if __name__ == "__main__":
    print(f"{'plefka gallery':20}{'cards':>7}{'CPU s':>8}{'page MB':>9}{'PDF MB':>8}")
    for job in JOBS + LONG * ("--long" in sys.argv):
        print("{:20}{:7}{:8.1f}{:9.1f}{:8.1f}".format(job, *measured(job)), flush=True)
