"""`--follow`: files that grow, are rotated, or appear in a folder."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.settings import Settings
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import OPENING_LINES, KnownFiles
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.paths import list_files, rotated_copies
from stream_logreg.sources.files.source import open_file
from stream_logreg.sources.source import Source

_POLL = 0.2  # seconds
_SETTLED = 2.0  # seconds without a write, after which a rotated file is taken to be whole
_MOST_OPEN = 64
_WRITTEN_WHOLE = (".gz", ".zst", ".parquet")

Inode = tuple[int, int]


class FollowedFiles(Source):
    """Files are known by content, so a rotated copy simply resumes where the live file was left."""

    live = True

    def __init__(self, sources: list[str], settings: Settings, known: KnownFiles, checkpoint: Path | None) -> None:
        self.name, self._sources, self._settings = sources[-1], sources, settings
        self._known, self._checkpoint = known, checkpoint
        self._readers: dict[Inode, OpenFile] = {}
        self._last_read: dict[Inode, tuple[int, int, bool]] = {}
        self._history: set[tuple[int, int]] = set()  # rotated before we began, by size and time

    def read(self) -> Generator[Chunk, None, None]:
        for source in self._sources:
            self._pass_over_history(source)
        try:
            while True:
                yield from self._poll()
                yield replace(Chunk.of([], self.name, JsonLines()), caught_up=True)
                time.sleep(_POLL)
        finally:
            for reader in self._readers.values():
                reader.content.close()

    def _pass_over_history(self, source: str) -> None:
        """Copies older than any that the checkpoint knows were never ours to read."""
        for path in rotated_copies(source, self._checkpoint):
            with closing(Content(path, self._settings.encoding)) as content:
                if self._known.recognises(content):
                    return
            self._history.add(_stamp(Path(path).stat()))

    def _poll(self) -> Iterator[Chunk]:
        files = list(self._files())
        present = {_inode(status) for _, status, _ in files}
        for inode in self._readers.keys() - present:  # deleted, or moved out of sight
            reader = self._readers[inode]
            settled = time.time() - os.fstat(reader.content.raw.fileno()).st_mtime > _SETTLED
            if self._known.is_at(reader.cursor):
                yield from reader.chunks(whole=settled)
            if settled:
                self._readers.pop(inode).content.close()
        self._last_read = {inode: state for inode, state in self._last_read.items() if inode in present}
        for path, status, rotated in files:
            inode, settled = _inode(status), time.time() - status.st_mtime > _SETTLED
            state = (*_stamp(status), rotated and settled)
            # A copy or an archive that is still being made would be a part match, or cut short.
            unread = inode not in self._readers and _stamp(status) not in self._history
            if unread and not settled and (rotated or path.endswith(_WRITTEN_WHOLE)):
                return  # and what follows it must wait its turn
            if self._last_read.get(inode) != state and _stamp(status) not in self._history:
                self._last_read[inode] = state
                with suppress(FileNotFoundError):
                    yield from self._read(path, inode, (rotated and settled) or path.endswith(_WRITTEN_WHOLE))

    def _files(self) -> Iterator[tuple[str, os.stat_result, bool]]:
        """Each file, its status, and whether it is a rotated copy. Any may vanish while we look."""
        for source in self._sources:
            with suppress(FileNotFoundError):
                current = list_files(source, self._checkpoint) if Path(source).exists() else []
                copies = [] if Path(source).is_dir() else rotated_copies(source, self._checkpoint)
                yield from [(path, Path(path).stat(), path in copies) for path in [*copies, *current]]

    def _read(self, path: str, inode: Inode, whole: bool) -> Iterator[Chunk]:
        reader = self._readers.pop(inode, None)
        if reader and not (reader.cursor.place.known and self._is_unbroken(reader)):
            reader.content.close()
            reader = None
        if reader is None:
            content = Content(path, self._settings.encoding)
            cursor = self._known.open(content, last_pass=True)
            assert cursor
            reader = open_file(content, cursor, self._settings)
        self._readers[inode] = reader
        yield from reader.chunks(whole)
        if len(self._readers) > _MOST_OPEN:
            self._readers.pop(next(iter(self._readers))).content.close()

    def _is_unbroken(self, reader: OpenFile) -> bool:
        """Whether the file has only grown, and no copy of it has been read further."""
        content, cursor = reader.content, reader.cursor
        content.rewind()
        old_head, cursor.head = cursor.head, content.head(OPENING_LINES)[0]
        long_enough = os.fstat(content.raw.fileno()).st_size >= content.size
        content.size = os.fstat(content.raw.fileno()).st_size
        return long_enough and cursor.head.startswith(old_head) and self._known.is_at(cursor)


def _inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
