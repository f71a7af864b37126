"""One file, read from where its cursor is."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.records.positions import Moves, position_of
from stream_logreg.records.turns import Turn
from stream_logreg.settings import Settings
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.partitions import partition_of
from stream_logreg.sources.files.pointers import Pointers
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import END, NotShared, Stretch
from stream_logreg.sources.source import Needs

_NEARLY_ALL = 0.999
_MOST_SURPLUS = 500_000  # records in a stretch, beyond four times the estimate


class OpenFile(ABC):
    unit: str  # what `seek` counts in

    def __init__(
        self, content: Content, cursor: FileCursor, settings: Settings, needs: Needs, pointers: Pointers | None
    ) -> None:
        """With `pointers`, it gives those in place of chunks where other processes are to read."""
        self.content, self.cursor, self._settings, self._needs = content, cursor, settings, needs
        self.bytes_read, self._pointers = 0, pointers
        self._stretch: Stretch | None = None  # if only that is to be read

    @abstractmethod
    def chunks(self, whole: bool) -> Iterator[Chunk]:
        """What there is after the cursor. A file that is not yet `whole` can be asked again when it has grown."""

    @abstractmethod
    def position_before(self, number: int) -> FilePosition:
        """Of a line or row, counted from 1. The cursor must be at the start."""

    @abstractmethod
    def count_before(self, position: FilePosition) -> int:
        """How many lines or rows."""

    @abstractmethod
    def _length(self) -> float:
        """Its last position's offset, or an estimate that is the same on every run."""

    def chunks_of(self, stretch: Stretch) -> Generator[Chunk, None, FilePosition | None]:
        """One that another process pointed to. Returns what that process needs to settle it."""
        self._stretch, reached, room = stretch, None, 4 * stretch.records + _MOST_SURPLUS
        for chunk in self.chunks(whole=True):
            reached = self._position_in(chunk, len(chunk))
            if (room := room - len(chunk)) < 0:  # an archive is packed far more tightly than its head
                raise NotShared
            yield chunk
            if self.cursor.place.offset >= stretch.stop:
                break
        return reached

    def news(self) -> Iterator[Chunk]:
        """A chunk without records, if the cursor has anything to tell."""
        if self.cursor.has_news:
            self.cursor.has_news = False
            yield self.marked(
                bare_chunk(self.content.name, self.cursor.position(self.cursor.place)), False, np.empty(0)
            )

    def marked(self, chunk: Chunk, is_bulk: bool, offsets: Table) -> Chunk:
        """`offsets` are its records' own, in the units of a position. Those outside a stretch are left out."""
        start, stop = (self._stretch.start, self._stretch.stop) if self._stretch else (0, END)
        if self._stretch:
            first, last = offsets.searchsorted([start, stop]).tolist()
            chunk, offsets = chunk.part(first, last), offsets[first:last]
        chunk.partition = partition_of(self.content.name)
        if self.content.share < 1:
            end = self._known_length if stop == END and len(offsets) else stop
            chunk.turn = Turn(_below_one((offsets - start) / max(end - start, 1)))
        chunk.pass_number, chunk.is_new, chunk.is_bulk = self.cursor.place.pass_number, self.cursor.is_new, is_bulk
        return chunk

    def _position_in(self, chunk: Chunk, count: int) -> FilePosition:
        return position_of(FilePosition, chunk.position(count), self.cursor.key) or FilePosition(self.content.name)

    @cached_property
    def _known_length(self) -> float:
        return self._length()


def _below_one(shares: Floats) -> Floats:
    """They still rise where a file is longer than was estimated."""
    over = np.maximum(shares - _NEARLY_ALL, 0)
    return np.minimum(shares, _NEARLY_ALL) + over / (1 + over / (1 - _NEARLY_ALL))


def bare_chunk(origin: str, moves: Moves, caught_up: bool = False, save_now: bool = False) -> Chunk:
    return replace(Chunk.of([], origin, JsonLines()), position=lambda _: moves, caught_up=caught_up, save_now=save_now)
