"""Replacing a file so that a crash at any step leaves the old one or the new one, whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. Its name is fixed, so crashes leave one stray file at most; hold the lock."""
    temporary = path.with_name(path.name + ".tmp")
    try:
        # 1. Write a temporary file.
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        # 2. Get it on to the disk before it takes the name.
        _sync(temporary)
        # 3. Rename.
        temporary.replace(path)
        # 4. Get the rename on to the disk.
        _sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
