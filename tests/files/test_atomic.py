import os

import pytest

from plefka_sym.files.atomic import write_lines


def test_a_read_only_file_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "final.json"
    path.write_text("mine")
    path.chmod(0o444)
    if os.access(path, os.W_OK):  # The superuser may write anything, so ask as its owner would.
        monkeypatch.setattr(os, "access", lambda x, mode: bool(os.stat(x).st_mode & 0o200))
    with pytest.raises(PermissionError, match=r"final\.json"):
        write_lines(path, ["new"])
    assert [x.read_text() for x in tmp_path.iterdir()] == ["mine"]


def test_a_name_near_the_longest_can_be_written(tmp_path):
    path = tmp_path / ("図" * 83 + ".svg")
    write_lines(path, ["new"])
    assert path.read_text() == "new\n"
