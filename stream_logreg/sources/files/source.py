"""Files as a Source: each in turn, from where the checkpoint left it, for as many passes as were asked."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import xxhash
from msgspec.structs import replace

from stream_logreg.errors import Refusal
from stream_logreg.formats.choice import detect_format
from stream_logreg.formats.format import Chunk
from stream_logreg.settings import Settings
from stream_logreg.sources.files.content import STDIN, Content
from stream_logreg.sources.files.known import FileCursor, KnownFiles
from stream_logreg.sources.files.open_file import OpenFile
from stream_logreg.sources.files.paths import data_files
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.text import TextFile
from stream_logreg.sources.source import Seek, Source


def open_file(content: Content, cursor: FileCursor, settings: Settings) -> OpenFile:
    kind = detect_format(content.head(1)[0], content.name, settings.format)
    if kind == "parquet":
        from stream_logreg.sources.files.parquet import ParquetFile  # pyarrow is slow to import

        return ParquetFile(content, cursor, settings)
    if kind == "avro":
        from stream_logreg.sources.files.avro import AvroFile  # and so are these kernels

        return AvroFile(content, cursor, settings)
    return TextFile(content, cursor, settings)


def chunks_or_skip(file: OpenFile, whole: bool, skipped: SkippedFiles) -> Iterator[Chunk]:
    """A file that gives no records is noted, unless it was learned under this very name."""
    cursor, has_records = file.cursor, False
    for chunk in file.chunks(whole):
        has_records |= len(chunk) > 0
        yield chunk
    yield from file.news()
    if cursor.was_called and not has_records:
        skipped.note(file.content.name, "learned under another name", cursor.was_called)
    elif whole and not has_records and not cursor.place.known:
        skipped.note(file.content.name, "empty")
    cursor.was_called = None


class FileSource(Source):
    skipped: SkippedFiles

    def __init__(
        self, names: list[str], settings: Settings, known: KnownFiles | None, checkpoint: Path | None, passes: int = 1
    ) -> None:
        """`names` are of files or folders. Without `known`, no position is kept."""
        self.skipped = SkippedFiles()
        paths = data_files(names, checkpoint, self.skipped)
        self.name, self._paths, self._settings, self._known, self._passes = paths[-1], paths, settings, known, passes
        self.replayable = all(path != STDIN and Path(path).is_file() for path in paths)
        self._total = passes * sum(Path(path).stat().st_size for path in paths) if self.replayable else 0
        self._done = 0
        self.current: OpenFile | None = None
        if passes > 1 and not self.replayable:
            raise Refusal("--passes and --full-batch read their input again, which a pipe does not allow. Name a file.")

    def read(self) -> Generator[Chunk, None, None]:
        for pass_number, path in ((number, path) for number in range(self._passes) for path in self._paths):
            with closing(Content(path, self._settings.encoding)) as content:
                if cursor := self._cursor(content, pass_number):
                    self.current = open_file(content, cursor, self._settings)
                    for chunk in chunks_or_skip(self.current, True, self.skipped):
                        chunk.is_alone = len(self._paths) == 1
                        yield chunk
                self._done, self.current = self._done + content.size, None

    def seek(self, to: str) -> list[Seek]:
        if to not in ("earliest", "latest") and not to.isdecimal():
            raise Refusal(f"In a file, --to takes earliest, latest or the number of the next line to read, not {to!r}.")
        number = int(to) if to.isdecimal() else {"earliest": 0, "latest": 1 << 62}[to]
        return [self._seek_file(path, number) for path in self._paths]

    def knows(self) -> bool:
        for path in self._paths if self.replayable and self._known else ():
            with closing(Content(path, self._settings.encoding)) as content:
                if self._known and (self._known.recognises(content) or self._known.at_path(path)):
                    return True
        return False

    def fraction(self) -> float | None:
        file = self.current
        return (self._done + (file.bytes_read if file else 0)) / self._total if self._total else None

    def _cursor(self, content: Content, pass_number: int) -> FileCursor | None:
        if self._known is None:
            return FileCursor.untracked(content)
        return self._known.open(content, pass_number, last_pass=pass_number == self._passes - 1)

    def _seek_file(self, path: str, number: int) -> Seek:
        with closing(Content(path, self._settings.encoding)) as content:
            if not content.resumable or self._known is None:
                raise Refusal(f"{content.name} has no position to move.")
            was = self._known.open(content, last_pass=True, strict=False)
            assert was
            beginning = FilePosition(path, path=content.path, written_at=content.written_at)
            start = FileCursor(KnownFiles({}), was.key, beginning, was.head, xxhash.xxh3_128())
            file = open_file(content, start, self._settings)
            place = replace(file.position_before(number), pass_number=was.place.pass_number)
        self._known.record(was.key, place)
        after, gain = file.count_before(place), file.count_before(place) - file.count_before(was.place)
        change = f"{abs(gain):,} {file.unit}s {'are skipped' if gain >= 0 else 'will be read again'}"
        return Seek(was.position(place), f"{path} goes on after {file.unit} {after:,}: {change}.")
