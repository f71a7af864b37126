"""One file, read from where its cursor is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.records.positions import Moves
from stream_logreg.settings import Settings
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.position import FilePosition


class OpenFile(ABC):
    unit: str  # what `seek` counts in

    def __init__(self, content: Content, cursor: FileCursor, settings: Settings) -> None:
        self.content, self.cursor, self._settings = content, cursor, settings
        self.bytes_read = 0

    @abstractmethod
    def chunks(self, whole: bool) -> Iterator[Chunk]:
        """What there is after the cursor. A file that is not yet `whole` can be asked again when it has grown."""

    @abstractmethod
    def position_before(self, number: int) -> FilePosition:
        """Of a line or row, counted from 1. The cursor must be at the start."""

    @abstractmethod
    def count_before(self, position: FilePosition) -> int:
        """How many lines or rows."""

    def byte_offset(self, chunk: Chunk, row: int) -> int | None:
        """Where a record lies in the file, if it lies there just as it is in the chunk."""
        return None

    def news(self) -> Iterator[Chunk]:
        """A chunk without records, if the cursor has anything to tell."""
        if self.cursor.has_news:
            self.cursor.has_news = False
            yield self.marked(bare_chunk(self.content.name, self.cursor.position(self.cursor.place)), False)

    def marked(self, chunk: Chunk, is_bulk: bool) -> Chunk:
        chunk.pass_number, chunk.is_new, chunk.is_bulk = self.cursor.place.pass_number, self.cursor.is_new, is_bulk
        return chunk


def bare_chunk(origin: str, moves: Moves, caught_up: bool = False, save_now: bool = False) -> Chunk:
    return replace(Chunk.of([], origin, JsonLines()), position=lambda _: moves, caught_up=caught_up, save_now=save_now)
