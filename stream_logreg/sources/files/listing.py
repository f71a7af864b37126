"""The files that are followed, as they are at one moment, and whether each can be taken to be whole."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from stream_logreg.formats.choice import ARCHIVE_SUFFIX
from stream_logreg.records.causes import MAX_RECORD_BYTES
from stream_logreg.sources.files.paths import list_files, rotated_copies
from stream_logreg.sources.files.rotation import FollowedLog
from stream_logreg.sources.files.skipped import SkippedFiles

# Seconds without a write, after which a file is taken to be whole. The first is for a rotated copy, an archive and a
# complete JSON object. The others are for any other last line without its end: in a folder's older file, and anywhere.
SETTLED, _LEFT_BEHIND, _ABANDONED = 2.0, 5.0, 600.0

Inode = tuple[int, int]


class ListedFile(NamedTuple):
    path: str
    inode: Inode
    size: int
    written_at: int
    log: FollowedLog | None  # unless it is in a folder
    is_settled: bool = False
    is_abandoned: bool = False

    @property
    def version(self) -> tuple:
        return self.path, self.inode, self.size, self.written_at

    @property
    def is_rotated(self) -> bool:
        return bool(self.log and self.path != self.log.name)

    @property
    def grows(self) -> bool:
        return not (self.is_rotated or ARCHIVE_SUFFIX.search(self.path) or self.path.endswith((".parquet", ".avro")))


class Listing:
    def __init__(self, sources: list[FollowedLog | str], checkpoint: Path | None, skipped: SkippedFiles) -> None:
        self._sources, self._checkpoint, self._skipped = sources, checkpoint, skipped
        self._first_seen: dict[tuple, float] = {}

    def files(self) -> list[ListedFile] | None:
        """None if one went while we looked."""
        try:
            files = [file for source in self._sources for file in self._files_of(source)]
        except FileNotFoundError:
            return None
        now, newest = time.monotonic(), max((file.written_at for file in files), default=0)
        # A file's own time may be in the future, or from another machine's clock.
        self._first_seen = {file.version: self._first_seen.get(file.version, now) for file in files}
        for place, file in enumerate(files):
            age = max(time.time() - file.written_at / 1e9, now - self._first_seen[file.version])
            has_later = not file.log and (file.written_at < newest or place < len(files) - 1)
            limit = _LEFT_BEHIND if has_later else _ABANDONED
            files[place] = file._replace(is_settled=age > SETTLED, is_abandoned=file.grows and age > limit)
        return files

    def _files_of(self, source: FollowedLog | str) -> list[ListedFile]:
        if isinstance(source, str):
            log, paths = None, list_files(source, self._checkpoint, self._skipped) if Path(source).exists() else []
        else:
            log, paths = source, [*rotated_copies(source.name), *[source.name] * Path(source.name).exists()]
        statuses = {path: Path(path).stat() for path in paths}
        return [ListedFile(path, inode_of(s), s.st_size, s.st_mtime_ns, log) for path, s in statuses.items()]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def unended_line(descriptor: int, size: int) -> bytes:
    """What follows a file's last line end."""
    if not size or os.pread(descriptor, 1, size - 1) == b"\n":
        return b""
    return os.pread(descriptor, MAX_RECORD_BYTES, max(size - MAX_RECORD_BYTES, 0)).rpartition(b"\n")[2]


def is_json_object(line: bytes) -> bool:
    with suppress(orjson.JSONDecodeError):
        return isinstance(orjson.loads(line), dict)
    return False
