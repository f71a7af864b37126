"""Files as a Source: each in turn, from where the checkpoint left it, for as many passes as were asked."""

import logging
from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import detect_format
from stream_logreg.formats.format import Chunk
from stream_logreg.settings import Settings
from stream_logreg.sources.files.content import STDIN, Content, File, opened_ahead
from stream_logreg.sources.files.digests import Digest
from stream_logreg.sources.files.known import FileCursor, KnownFiles, beginning_of
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.partitions import LabelPartitions, Order, needed, periods_of
from stream_logreg.sources.files.paths import data_files
from stream_logreg.sources.files.pointers import Pointer, Pointers, Wait
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.text import TextFile
from stream_logreg.sources.files.turns import in_turns
from stream_logreg.sources.source import ALL_OF_IT, Needs, Seek, Source
from stream_logreg.stores.objects import Location

log = logging.getLogger("stream_logreg")


def open_file(
    content: Content, cursor: FileCursor, settings: Settings, needs: Needs, pointers: Pointers | None = None
) -> OpenFile:
    kind = detect_format(content.head(1)[0], content.name, settings.format)
    if kind == "parquet":
        from stream_logreg.sources.files.parquet import ParquetFile  # pyarrow is slow to import

        return ParquetFile(content, cursor, settings, needs, pointers)
    if kind == "avro":
        from stream_logreg.sources.files.avro import AvroFile  # and so are these kernels

        return AvroFile(content, cursor, settings, needs, pointers)
    return TextFile(content, cursor, settings, needs, pointers)


def chunks_or_skip(file: OpenFile, whole: bool, skipped: SkippedFiles) -> Iterator[Chunk]:
    """A file that gives no records is noted, unless it was learned under this very name."""
    cursor, has_records = file.cursor, False
    for chunk in file.chunks(whole):
        has_records |= len(chunk) > 0 or isinstance(chunk, Pointer)
        yield chunk
    if not cursor.is_awaited:
        cursor.note(is_finished=bool(file.content.etag))
        yield from file.news()
    if cursor.was_called and not has_records:
        skipped.note(file.content.name, "learned under another name", cursor.was_called)
    elif whole and not has_records and not cursor.place.known:
        skipped.note(file.content.name, "empty")
    cursor.was_called = None


class FileSource(Source):
    skipped: SkippedFiles

    def __init__(
        self,
        files: Sequence[File],
        settings: Settings,
        known: KnownFiles | None,
        skipped: SkippedFiles,
        passes: int = 1,
        order: Order = Order.BY_NAME,
    ) -> None:
        """Without `known`, no position is kept."""
        self.name, self._files = str(files[-1]), files
        self._settings, self._known, self._passes = settings, known, passes
        self.replayable = all(not isinstance(file, str) or (file != STDIN and Path(file).is_file()) for file in files)
        self._sizes = {file: _size_of(file) if self.replayable else 0 for file in files}
        self._total, self._done, self.skipped = passes * self._bytes_in(files), 0, skipped
        self._marks = [(0, 0)]  # the records and bytes after each chunk
        self.is_split_by_label = LabelPartitions(settings).are_among(files)
        self._has_told_of_ending = False
        takes_turns = self.replayable and not self.is_split_by_label
        self._order = Order.BY_TIME if order is Order.IN_TURNS and not takes_turns else order
        if passes > 1 and not self.replayable:
            raise Refusal("--passes and --full-batch read their input again, which a pipe does not allow. Name a file.")

    @classmethod
    def of(
        cls,
        names: list[str],
        settings: Settings,
        known: KnownFiles | None,
        checkpoint: Location | None,
        passes: int = 1,
        order: Order = Order.BY_NAME,
    ) -> Self:
        """`names` are of files, folders or objects."""
        skipped = SkippedFiles()
        return cls(data_files(names, checkpoint, skipped), settings, known, skipped, passes, order)

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        files = needed(self._files, needs, self.skipped)
        self._total = self._passes * self._bytes_in(files)
        periods = [[files]] if self._order is Order.BY_NAME else list(periods_of(files, self._order is Order.IN_TURNS))
        for pass_number, queues in product(range(self._passes), periods):
            read = partial(self._read_queue, needs, pass_number, sum(map(self._bytes_in, queues)))
            for _, chunk in in_turns(queues, self._sizes.__getitem__, read):
                if self._total:  # a pipe has none, and its marks would pile up for as long as it runs
                    self._marks.append((self._marks[-1][0] + len(chunk), self._done))
                yield chunk
        self._marks.append((self._marks[-1][0], self._done))

    def seek(self, to: str) -> list[Seek]:
        if to not in ("earliest", "latest") and not to.isdecimal():
            raise Refusal(f"In a file, --to takes earliest, latest or the number of the next line to read, not {to!r}.")
        number = int(to) if to.isdecimal() else {"earliest": 0, "latest": 1 << 62}[to]
        return [self._seek_file(file, number) for file in self._files]

    def knows(self) -> bool:
        if not (self.replayable and self._known):
            return False
        for file in self._files:
            with closing(Content(file, self._settings.encoding)) as content:
                if self._known.recognises(content) or self._known.at_path(str(file)):
                    return True
        return False

    def fraction(self) -> float | None:
        return self._done / self._total if self._total else None

    def fraction_after(self, records: int) -> float | None:
        last = bisect_right(self._marks, records, key=lambda mark: mark[0]) - 1
        return self._marks[last][1] / self._total if self._total else None

    def _bytes_in(self, files: Sequence[File]) -> int:
        return sum(map(self._sizes.__getitem__, files))

    def _read_queue(
        self, needs: Needs, pass_number: int, period_bytes: int, files: list[File], share: float
    ) -> Generator[tuple[File, Chunk]]:
        unfinished = [file for file in files if not (self._known and self._known.has_finished(file, pass_number))]
        self._count_as_done(self._bytes_in(files) - self._bytes_in(unfinished))
        weight = self._bytes_in(files) / period_bytes if period_bytes else 1.0
        for file, opened in zip(unfinished, opened_ahead(unfinished, share), strict=True):
            with closing(Content(opened, self._settings.encoding, share)) as content:
                yield from ((file, chunk) for chunk in self._read_file(content, needs, pass_number, weight))

    def _read_file(self, content: Content, needs: Needs, pass_number: int, weight: float) -> Iterator[Chunk]:
        counted = 0
        while self._known is not None and self._known.may_be_awaited(content):
            yield Wait()
        if cursor := self._cursor(content, pass_number):
            pointers = Pointers(content, cursor, needs, weight, self._count_as_done)
            file = open_file(content, cursor, self._settings, needs, pointers)
            for chunk in chunks_or_skip(file, True, self.skipped):
                chunk.is_alone = len(self._files) == 1
                if chunk.if_unfinished and not (chunk.format.shows_cuts or self._has_told_of_ending):
                    self._has_told_of_ending = True
                    log.info("The last line of %s has no line end. It is taken to be whole.", content.name)
                self._count_as_done(more := max(file.bytes_read - counted, 0))
                counted += more + (int(chunk.fraction * content.size) if isinstance(chunk, Pointer) else 0)
                yield chunk
        self._count_as_done(content.size - counted)

    def _count_as_done(self, size: int) -> None:
        self._done += size

    def _cursor(self, content: Content, pass_number: int) -> FileCursor | None:
        if self._known is None:
            return FileCursor.untracked(content)
        return self._known.open(content, pass_number, last_pass=pass_number == self._passes - 1)

    def _seek_file(self, path: File, number: int) -> Seek:
        with closing(Content(path, self._settings.encoding)) as content:
            if not content.resumable or self._known is None:
                raise Refusal(f"{content.name} has no position to move.")
            was = self._known.open(content, last_pass=True, strict=False)
            assert was
            start = FileCursor(KnownFiles({}), was.key, beginning_of(content), was.head, Digest())
            file = open_file(content, start, self._settings, ALL_OF_IT)
            place = replace(file.position_before(number), pass_number=was.place.pass_number)
        self._known.record(was.key, place)
        after, gain = file.count_before(place), file.count_before(place) - file.count_before(was.place)
        change = f"{abs(gain):,} {file.unit}s {'are skipped' if gain >= 0 else 'will be read again'}"
        return Seek(was.position(place), f"{path} goes on after {file.unit} {after:,}: {change}.")


def _size_of(file: File) -> int:
    return Path(file).stat().st_size if isinstance(file, str) else file.size
