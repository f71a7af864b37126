"""Pointing to a file's records without reading them, and moving its cursor as their readers report."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.records.positions import Moves
from stream_logreg.records.turns import Turn
from stream_logreg.sources.files import text_stretches
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.known import FileCursor
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.stretches import END, Stretch, signs_of
from stream_logreg.sources.source import Needs

MOST_READINGS = 8  # of what can only be read from its start, such as an archive: one for each of its stretches
LEAST_MIXED = 20_000  # records in one stretch of each queue. For fewer, opening the files costs more than sending
# How much of its length a stretch may gain or lose, to end at a file's or a group's end.
LEEWAY, _MIXED_LEEWAY = 0.5, 0.1

# Is given the place that a stretch's reader reached, if it read anything.
# Returns the moves, and how many lines came before the one that the reader counted from.
Settle = Callable[[FilePosition | None], tuple[Moves, int]]

_NO_RECORDS: dict[str, Any] = vars(Chunk.of([], "", JsonLines()))


class Approach(Enum):
    """How a reader gets to its stretch."""

    BY_ROW = auto()
    FROM_THE_START = auto()  # of text, so that it has the exact digest and lines
    BY_LEAP = auto()


@dataclass
class Extent:
    """Of some of a file's records, in the units of a position."""

    approach: Approach
    length: float  # of the whole file
    record_length: float = 1.0
    edges: Sequence[int] = ()  # where each of its row groups ends. Without any, it is all the rest, and is estimated


@dataclass(kw_only=True)
class Pointer(Chunk):
    """In place of the chunks from `start` up to `stop`. A file's pointers must be dealt and settled in order."""

    start: int
    stop: int
    extent: Extent
    maker: Pointers

    @property
    def records(self) -> int:
        """About so many."""
        return math.ceil((self._end - self.start) / self.extent.record_length)

    @property
    def fraction(self) -> float:
        """Of the file."""
        return (self._end - self.start) / self.extent.length

    def split(self, records: int) -> tuple[Pointer, Pointer | None]:
        """About so many records, and any others."""
        step, edges = math.ceil(records * self.extent.record_length), self.extent.edges or [self._end]
        if self.extent.approach is Approach.BY_LEAP and not self.turn:
            step = min(step, text_stretches.MOST_BYTES)
        at, leeway = self.start + step, step * (_MIXED_LEEWAY if self.turn else LEEWAY)
        near = edges[bisect_left(edges, at - leeway) : bisect_right(edges, at + leeway)]
        if (at := min(near, key=lambda edge: abs(edge - self.start - step), default=at)) >= self._end:
            return self, None
        first, rest = with_fields(self, stop=at), with_fields(self, start=at)
        if self.turn:
            rank = np.interp(at, [self.start, self._end], self.turn.ranks)
            rest.turn = self.turn._replace(ranks=np.array([rank, self.turn.ranks[-1]]))
        return first, rest

    @property
    def _end(self) -> int:
        return min(self.stop, math.ceil(self.extent.length))


class Wait(Chunk):
    """It comes again and again, until the pointers before it have been settled."""

    def __init__(self) -> None:
        super().__init__(**_NO_RECORDS)


class Pointers:
    """Those of one file."""

    def __init__(
        self, content: Content, cursor: FileCursor, needs: Needs, weight: float, dealt: Callable[[int], None]
    ) -> None:
        """`weight` is its queue's part of the bytes that are read in turns. `dealt` is told each stretch's bytes."""
        self._cursor, self._needs, self._weight, self._dealt = cursor, needs, weight, dealt
        # Not the content itself, whose buffers would then be kept until a round is over.
        self._file, self._signs = content.file if content.etag else content.path, signs_of(content)
        self._size, self._is_object, self._is_mixed = content.size, bool(content.etag), content.share < 1

    def records(self) -> int:
        """About how many a stretch will have. 0 unless others are to read it."""
        records = self._needs.stretch_records() if self._cursor.key else 0
        return math.ceil(records * self._weight) if records >= LEAST_MIXED or not self._is_mixed else 0

    def can_cut(self, records: float) -> bool:
        """Whether others should have so many records, though each must read through those before its own."""
        return bool(wanted := self.records()) and records <= MOST_READINGS * wanted

    def to(self, extent: Extent) -> Pointer:
        """From the cursor on."""
        cursor, start = self._cursor, self._cursor.place.offset
        stop = extent.edges[-1] if extent.edges else END
        if extent.edges:
            cursor.move(replace(cursor.place, offset=stop))
        else:  # only its readers can say where it ends
            cursor.await_others(True)
        pointer = Pointer(**_NO_RECORDS, start=start, stop=stop, extent=extent, maker=self)
        pointer.turn = Turn(np.minimum(np.array([start, stop]) / extent.length, 1)) if self._is_mixed else None
        return pointer

    def deal(self, pointer: Pointer) -> tuple[Stretch, Settle]:
        """What its reader is sent, and what settles it."""
        cursor, approach = self._cursor, pointer.extent.approach
        place, leaps = cursor.place, approach is Approach.BY_LEAP
        if not leaps:
            place = replace(
                place, offset=pointer.start if approach is Approach.BY_ROW else 0, line=0, is_finished=False
            )
        stretch = Stretch(
            self._file, self._signs, place, pointer.start, pointer.stop, pointer.records, cursor.is_new, leaps
        )
        self._dealt(int(pointer.fraction * self._size))
        if pointer.extent.edges:
            return stretch, lambda _: (cursor.position(replace(place, offset=stretch.stop)), 0)
        return stretch, partial(self._settle, stretch)

    def _settle(self, stretch: Stretch, reached: FilePosition | None) -> tuple[Moves, int]:
        cursor, is_last, lines = self._cursor, stretch.stop == END, self._cursor.place.line * stretch.leaps
        place = text_stretches.after_leap(cursor, reached) if reached and stretch.leaps else reached or cursor.place
        cursor.move(replace(place, is_finished=is_last and self._is_object))
        cursor.await_others(not is_last)
        return cursor.position(cursor.place), lines
