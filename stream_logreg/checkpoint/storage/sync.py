"""Getting what was written on to the disk itself, in each system's own way."""

import errno
import os
from pathlib import Path

_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)


def sync_file(descriptor: int) -> None:
    """It must be open for writing, or Windows refuses."""
    if not _flush_drive(descriptor):
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Where that can be done: Windows can't open a folder, and some network file systems can't sync one."""
    if not hasattr(os, "O_DIRECTORY"):
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        sync_file(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def _flush_drive(descriptor: int) -> bool:
    """On macOS, fsync leaves the data in the drive's own cache. False if the system or file system lacks this call."""
    try:
        from fcntl import F_FULLFSYNC, fcntl  # type: ignore[attr-defined,unused-ignore]

        fcntl(descriptor, F_FULLFSYNC)
    except ImportError:
        return False
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True
