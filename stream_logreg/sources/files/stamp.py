"""Noticing that a file or a folder has changed, without reading it."""

from pathlib import Path

Stamp = tuple[int, int, int]  # its inode, its size, and when it was written in nanoseconds


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
