"""Where a checkpoint and the files that belong with it are, and how any of them is replaced."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_logreg.errors import Refusal
from stream_logreg.settings import URL

# The suffixes of the files that belong with a checkpoint.
LOCK, HISTORY, REJECTS, LIVE, DAMAGED = "lock", "history", "rejects.jsonl", "live.json", "damaged"


def check_is_local(path: Path) -> None:
    """The refusal does not repeat a URL, which may hold a password."""
    if url := URL.match(str(path)):
        raise Refusal(f"A checkpoint is a local file, and {url[1]}:// is not supported. Name a path on this machine.")


def beside(path: Path, suffix: str) -> Path:
    """Such as `model.ckpt.lock`."""
    path = path.resolve()
    return path.with_name(f"{path.name}.{suffix}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. A crash at any step leaves the old file or the new one, whole.

    The name is fixed, so crashes leave one stray file at most; hold the lock.
    """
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


def link(new: Path, existing: Path) -> None:
    new.unlink(missing_ok=True)
    try:
        new.hardlink_to(existing)
    except OSError:  # a file system without hard links
        with replacing(new) as temporary:
            shutil.copy(existing, temporary)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
