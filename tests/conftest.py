import os
import re
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from plefka_sym.cli import main

os.environ["MPLBACKEND"] = "agg"
# The tests' matrices are small, and BLAS threads would only wait for one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def plefka(tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        words = line.split() if isinstance(line, str) else line
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def pdflatex(tmp_path):
    """Compile a LaTeX document, and check that no line runs into the margin."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")

    def run(source):
        (tmp_path / "page.tex").write_text(source, "utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
        log = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert log.returncode == 0, log.stdout[-1500:]
        assert (
            max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", log.stdout)), default=0) < 10
        )
        return tmp_path / "page.pdf"

    return run
