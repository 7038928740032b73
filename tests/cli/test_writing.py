import pytest

import plefka_sym as ps
from plefka_sym.cli.writing import landmarks, writing_bar
from plefka_sym.files.expansions import json_lines


def test_the_bar_ends_with_the_json_and_changes_no_line(tmp_path):
    phi = ps.expand(8, "ising").select("eulerian")
    lines = list(json_lines(phi))
    mark, total = landmarks(phi, "json")
    assert total == pytest.approx("".join(lines).count(mark), rel=0.1)
    with writing_bar(phi, "json", tmp_path / "phi.json", shown=True) as watched:
        assert list(watched(lines)) == lines
