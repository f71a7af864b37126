"""One writer for each checkpoint. The system frees its locks when the process dies, however it dies."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import xxhash

from stream_logreg.checkpoint.objects import held
from stream_logreg.checkpoint.paths import LOCK, beside
from stream_logreg.errors import PassingRefusal
from stream_logreg.stores.objects import Location, ObjectPath

_RANGE_LOCK = struct.Struct("hhqqi4x")  # C's struct flock


def locked(path: Location) -> AbstractContextManager[None]:
    lock: Any = beside(path, LOCK)
    return held(path, lock) if isinstance(path, ObjectPath) else _locked_file(path, lock)


@contextmanager
def _locked_file(path: Path, file: Path) -> Iterator[None]:
    """Other machines see the lock on a file. But anyone may delete that, so its folder has one too."""
    taken = PassingRefusal(f"{path} is locked: another learner is using it. Stop that, or name another file.")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(file, blocking=False))
        except filelock.Timeout:
            raise taken from None
        with suppress(OSError, AttributeError):  # not every file system or platform has these locks
            folder = os.open(file.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            if _is_held_by_another(folder, xxhash.xxh3_64_intdigest(os.fsencode(file.name)) >> 2):
                raise taken
        yield


def _is_held_by_another(folder: int, byte: int) -> bool:
    """A folder takes only shared locks. So take one on a byte that stands for the name, and ask who else has."""
    fcntl.fcntl(folder, fcntl.F_OFD_SETLK, _RANGE_LOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0))
    other = fcntl.fcntl(folder, fcntl.F_OFD_GETLK, _RANGE_LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0))
    return _RANGE_LOCK.unpack(other)[0] != fcntl.F_UNLCK
