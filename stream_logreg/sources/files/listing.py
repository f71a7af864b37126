"""The files that are followed, as they are at one moment, and whether each can be taken to be whole."""

import heapq
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from stream_logreg.formats.choice import ARCHIVE_SUFFIX
from stream_logreg.records.causes import MAX_RECORD_BYTES
from stream_logreg.sources.files.paths import list_local
from stream_logreg.sources.files.rotated_names import rotated_copies
from stream_logreg.sources.files.rotation import FollowedLog
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.stamp import Stamp, stamp_of
from stream_logreg.stores.objects import Location

# Seconds without a write, after which a file is taken to be whole. The first is for a rotated copy, an archive and a
# complete JSON object. The others are for any other last line without its end: in a folder's older file, and anywhere.
SETTLED, _LEFT_BEHIND, _ABANDONED = 2.0, 5.0, 600.0

IDLE_SHARE = 0.005  # of a core, at most, that each way of looking for news takes
_NEWEST_WATCHED = 64

Inode = tuple[int, int]


class ListedFile(NamedTuple):
    path: str
    inode: Inode
    size: int
    written_at: int
    log: FollowedLog | None  # unless it is in a folder
    is_settled: bool = False
    is_abandoned: bool = False

    def __str__(self) -> str:
        return self.path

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
    def __init__(self, sources: list[FollowedLog | str], checkpoint: Location | None, skipped: SkippedFiles) -> None:
        self._sources, self._checkpoint, self._skipped = sources, checkpoint, skipped
        self._first_seen: dict[tuple, float] = {}
        self._folders: set[Path] = set()
        self._stamps: dict[Path, Stamp | None] = {}  # of the folders and the newest files
        self._list_at = self._glance_at = 0.0

    def files(self) -> list[ListedFile] | None:
        """None if there is no sign of a change, or one went while we looked.

        A long listing is costly. So between listings, only the folders and the newest files are glanced at.
        """
        if time.monotonic() < self._list_at and not self._has_changed():
            return None
        began, self._folders = time.thread_time(), {Path(each.name).parent for each in self._logs()}
        if (files := self._files()) is None:
            return None
        newest = heapq.nlargest(_NEWEST_WATCHED, files, lambda file: file.written_at)
        self._stamps = {folder: stamp_of(folder) for folder in self._folders}
        self._stamps |= {Path(file.path): (file.inode[1], file.size, file.written_at) for file in newest}
        # A folder's time is coarse, and a file that has just been written is yet to settle.
        is_calm = all(file.is_settled for file in files) and not any(
            stamp and abs(time.time() - stamp[-1] / 1e9) < SETTLED for stamp in self._stamps.values()
        )
        self._list_at = time.monotonic() + (time.thread_time() - began) / IDLE_SHARE * is_calm
        return files

    def _logs(self) -> list[FollowedLog]:
        return [source for source in self._sources if isinstance(source, FollowedLog)]

    def _has_changed(self) -> bool:
        if time.monotonic() < self._glance_at:
            return False
        began = time.thread_time()
        has_changed = any(stamp_of(path) != stamp for path, stamp in self._stamps.items())
        self._glance_at = time.monotonic() + (time.thread_time() - began) / IDLE_SHARE
        return has_changed

    def _files(self) -> list[ListedFile] | None:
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
        log, paths = None, list[str]()
        if isinstance(source, FollowedLog):
            log, paths = source, [*rotated_copies(source.name), *[source.name] * Path(source.name).exists()]
        elif Path(source).exists():
            paths = list_local(source, self._checkpoint, self._skipped, self._folders)
        statuses = {path: Path(path).stat() for path in paths}
        return [ListedFile(path, inode_of(s), s.st_size, s.st_mtime_ns, log) for path, s in statuses.items()]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def unended_line(descriptor: int, size: int) -> bytes:
    """What follows a file's last line end."""
    if not size or _read_at(descriptor, size - 1, 1) == b"\n":
        return b""
    return _read_at(descriptor, max(size - MAX_RECORD_BYTES, 0), MAX_RECORD_BYTES).rpartition(b"\n")[2]


def _read_at(descriptor: int, offset: int, size: int) -> bytes:
    """As `os.pread`, which Windows lacks."""
    was_at = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, size)
    finally:
        os.lseek(descriptor, was_at, os.SEEK_SET)


def is_json_object(line: bytes) -> bool:
    with suppress(orjson.JSONDecodeError):
        return isinstance(orjson.loads(line), dict)
    return False
