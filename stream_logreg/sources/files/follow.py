"""`--follow`: files that grow, are rotated, or appear in a folder."""

import logging
import os
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from stream_logreg.formats.format import Chunk
from stream_logreg.records.positions import Moves
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import OPENING_LINES, KnownFiles
from stream_logreg.sources.files.listing import (
    SETTLED,
    Inode,
    ListedFile,
    Listing,
    inode_of,
    is_json_object,
    unended_line,
)
from stream_logreg.sources.files.open_file import OpenFile, bare_chunk
from stream_logreg.sources.files.partitions import LabelPartitions, Order, needed, periods_of
from stream_logreg.sources.files.paths import check_exists
from stream_logreg.sources.files.rotation import FollowedLog, gone_unread
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.source import chunks_or_skip, open_file
from stream_logreg.sources.files.table_logs import refuse_tables_around
from stream_logreg.sources.files.turns import in_turns
from stream_logreg.sources.source import ALL_OF_IT, Needs, Source

log = logging.getLogger("stream_logreg")

_POLL = 0.2  # seconds
_MOST_OPEN = 64


class FollowedFiles(Source):
    """Files are known by content, so a rotated copy simply resumes where the live file was left."""

    live = True
    skipped: SkippedFiles

    def __init__(
        self, names: list[str], settings: Settings, known: KnownFiles, positions: Moves, run: RunOptions, order: Order
    ) -> None:
        self.name, self._settings, self._known, self.skipped = names[-1], settings, known, SkippedFiles()
        self._takes_turns, self._label_partitions = order is Order.IN_TURNS, LabelPartitions(settings)
        for name in names:
            check_exists(name)
        refuse_tables_around([name for name in names if Path(name).is_dir()])
        logs = {n: FollowedLog(n, settings.encoding, known, positions, run) for n in names if not Path(n).is_dir()}
        self._logs = list(logs.values())
        self._listing = Listing([logs.get(name, name) for name in names], run.checkpoint, self.skipped)
        self._readers: dict[Inode, OpenFile] = {}
        self._last_read: dict[Inode, ListedFile] = {}
        self._done: set[tuple] = set()  # versions that no more time can change
        self._open_at: dict[str, float] = {}  # when each unfinished file was last open, and read to its end
        self._missing_since: float | None = None

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        self._needs = needs
        # Which copies are from before must be on disk before the next rotation can add one.
        if start := {key: position for each in self._logs for key, position in each.start.items()}:
            yield bare_chunk(self.name, start, save_now=True)
        try:
            while True:
                if (files := self._listing.files()) is not None:
                    with suppress(FileNotFoundError):
                        yield from self._poll(files)
                yield bare_chunk(self.name, {}, caught_up=True)
                time.sleep(_POLL)
        finally:
            for reader in self._readers.values():
                reader.content.close()

    def _poll(self, files: list[ListedFile]) -> Iterator[Chunk]:
        present = {file.inode for file in files}
        for inode in self._readers.keys() - present:
            yield from self._finish(inode)
        self._last_read = {inode: file for inode, file in self._last_read.items() if inode in present}
        self._done &= {file.version for file in files}
        # A copy or an archive that is still being made would be a part match, or cut short. What follows it waits too.
        ready = list(takewhile(lambda file: file.grows or file.is_settled or file.inode in self._readers, files))
        news = [file for file in ready if self._last_read.get(file.inode) != file and file.version not in self._done]
        if self._takes_turns:
            self._label_partitions.refuse_to_follow(news)
        for queues in periods_of(needed(news, self._needs, self.skipped), self._takes_turns):
            yield from (chunk for _, chunk in in_turns(queues, lambda file: file.size, self._read_queue))
        if len(ready) == len(files):
            yield from self._account_for_unfinished()

    def _read_queue(self, files: list[ListedFile], share: float) -> Generator[tuple[ListedFile, Chunk]]:
        for file in files:
            yield from ((file, chunk) for chunk in self._read(file, share))
            self._last_read[file.inode] = file

    def _finish(self, inode: Inode) -> Iterator[Chunk]:
        """A file that was deleted, or moved out of sight."""
        reader = self._readers[inode]
        is_settled = abs(time.time() - os.fstat(reader.content.raw.fileno()).st_mtime) > SETTLED
        if self._is_unbroken(reader):
            yield from reader.chunks(whole=is_settled)
            reader.cursor.note(is_growing=reader.cursor.place.is_growing and not is_settled)
            yield from reader.news()
        if is_settled:
            self._readers.pop(inode).content.close()

    def _read(self, file: ListedFile, share: float) -> Iterator[Chunk]:
        if not (reader := self._reader_of(file)):
            return
        reader.content.share = share
        cursor, is_finished = reader.cursor, not file.grows and file.is_settled
        line = unended_line(reader.content.raw.fileno(), file.size) if file.grows else b""
        is_cut = bool(line) and file.is_abandoned and not line.lstrip().startswith(b"{")
        is_complete = file.is_settled and is_json_object(line)
        cursor.note(path=os.path.realpath(file.path), written_at=file.written_at)
        if file.log and not is_finished:
            cursor.note(is_growing=True)
        if file.is_rotated:
            cursor.was_called = None
        yield from chunks_or_skip(reader, is_finished or is_cut or is_complete, self.skipped)
        if is_finished:
            cursor.note(is_growing=False)
            yield from reader.news()
        if is_finished or (file.grows and not line):
            self._done.add(file.version)
        self._readers[file.inode], reader.content.share = reader, 1.0
        # Should a line go on after all, opening the file again will notice.
        if is_cut or len(self._readers) > _MOST_OPEN:
            self._readers.pop(file.inode if is_cut else next(iter(self._readers))).content.close()

    def _reader_of(self, file: ListedFile) -> OpenFile | None:
        """It is taken out of those that may be closed, until it has been read."""
        reader = self._readers.pop(file.inode, None)
        if reader and not (reader.cursor.place.known and self._is_unbroken(reader)):
            reader.content.close()
            reader = None
        if reader is None:
            content = Content(file.path, self._settings.encoding)
            if inode_of(os.fstat(content.raw.fileno())) != file.inode:
                content.close()
                raise FileNotFoundError  # it has been rotated since it was listed
            if file.log and file.is_rotated and file.log.is_earlier(content):
                content.close()
                self.skipped.note(file.path, "rotated before it was first followed")
                return None
            cursor = self._known.open(content, last_pass=True)
            assert cursor
            reader = open_file(content, cursor, self._settings, self._needs)
        return reader

    def _is_unbroken(self, reader: OpenFile) -> bool:
        """Whether the file has only grown, and no copy of it has been read further."""
        content, cursor = reader.content, reader.cursor
        content.rewind()
        old_head, cursor.head = cursor.head, content.head(OPENING_LINES)[0]
        long_enough = os.fstat(content.raw.fileno()).st_size >= content.size
        content.size = os.fstat(content.raw.fileno()).st_size
        return long_enough and cursor.head.startswith(old_head) and self._known.is_at(cursor)

    def _account_for_unfinished(self) -> Iterator[Chunk]:
        """Once every file has been read, each that could still grow must be open."""
        now, open_keys = time.monotonic(), {reader.cursor.key for reader in self._readers.values()}
        unfinished = {key: place for each in self._logs for key, place in each.unfinished().items()}
        self._open_at = {key: now if key in open_keys else self._open_at.get(key, 0.0) for key in unfinished}
        missing = {key: replace(place, is_growing=False) for key, place in unfinished.items() if key not in open_keys}
        self._missing_since = (self._missing_since or now) if missing else None
        if not self._missing_since or now < self._missing_since + SETTLED:  # its copy may be about to appear
            return
        lost = [place for key, place in missing.items() if self._open_at[key] < self._missing_since - 2 * SETTLED]
        for key, place in missing.items():
            self._known.record(key, place)
        yield bare_chunk(self.name, missing, caught_up=True, save_now=True)
        if lost:
            raise gone_unread(lost[0])
        log.warning("%s was emptied with no copy made, just after it had been read to its end.", self.name)
