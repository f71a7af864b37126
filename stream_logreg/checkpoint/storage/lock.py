"""One writer for each local checkpoint. The system frees its locks when the process dies, however it dies."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
import xxhash

from stream_logreg.errors import PassingRefusal

_RANGE_LOCK = struct.Struct("hhqqi4x")  # Linux's struct flock


@contextmanager
def locked(path: Path, lock: Path) -> Iterator[None]:
    """Other machines see the lock on a file. But anyone may delete that, so on Linux its folder has one too."""
    taken = PassingRefusal(f"{path} is locked: another learner is using it. Stop that, or name another file.")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(lock, blocking=False))
        except filelock.Timeout:
            raise taken from None
        with suppress(OSError, ImportError):  # not every file system has these locks
            if _is_held_in_folder(lock, stack):
                raise taken
        yield


def _is_held_in_folder(lock: Path, stack: ExitStack) -> bool:
    """A folder takes only shared locks. So take one on a byte that stands for the name, and ask who else has."""
    if sys.platform != "linux":
        return False
    from fcntl import F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, fcntl

    folder, byte = os.open(lock.parent, os.O_RDONLY), xxhash.xxh3_64_intdigest(os.fsencode(lock.name)) >> 2
    stack.callback(os.close, folder)
    fcntl(folder, F_OFD_SETLK, _RANGE_LOCK.pack(F_RDLCK, os.SEEK_SET, byte, 1, 0))
    other = fcntl(folder, F_OFD_GETLK, _RANGE_LOCK.pack(F_WRLCK, os.SEEK_SET, byte, 1, 0))
    return _RANGE_LOCK.unpack(other)[0] != F_UNLCK
