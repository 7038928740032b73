"""The one way that a file is written: whole, or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the name ``path`` only once it is complete and on disk.

    After Ctrl-C, an error or a full disk, an earlier file of that name is untouched. A read-only
    file is refused, a link is followed, and a device or a pipe is written in place.
    """
    is_stream = Path(os.path.abspath(path)).parent in (Path("/dev"), Path("/dev/fd"))
    if is_stream or (Path(path).exists() and not Path(path).is_file()):
        with open(path, "ab") as device:
            yield device
        return
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):  # A rename would not ask.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    partial = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: str | os.PathLike[str], lines: Iterable[str]) -> None:
    """Write lines of text as UTF-8, atomically."""
    with atomic_write(path) as file:
        for line in lines:  # A line may be megabytes long, so it is not copied to add its end.
            file.write(line.encode())
            file.write(b"\n")
