"""The Chunk that a source gives, and the Format that finds its Cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from stream_logreg.formats.numbers import PLAIN_MARKS, Marks
from stream_logreg.native.arrays import Bytes, Integers, Table, doubled, texts_of
from stream_logreg.records.batch import RECORD, Envelopes
from stream_logreg.records.causes import ACCEPTED, NO_ROOM
from stream_logreg.records.cells import CELL
from stream_logreg.records.names import NameTable
from stream_logreg.records.positions import Moves, PositionAfter, no_position
from stream_logreg.records.turns import Turn


class Frames(NamedTuple):
    """The whole records in some bytes. Lines are counted from the first byte, from zero."""

    starts: Integers
    ends: Integers
    lines: Integers
    used: int  # where the unfinished record starts
    line_count: int  # the line ends before that


# frame(data, size, final) finds records; `final` says that no more bytes will follow.
Framer = Callable[[Bytes, int, bool], Frames]

# What the reader wants of each name's values, where a format has to convert them: nothing, numbers alone if they
# are numbers, or their text too.
NOTHING, NUMBERS, EVERYTHING = range(3)
Wants = Callable[[tuple[str, ...]], list[int]]

Partition = tuple[tuple[str, str], ...]  # the fields that a file's folders give its records. A null is empty


@dataclass
class Chunk:
    """Record `i` is `data[starts[i]:ends[i]]`, or a row of `table`. A chunk without records can move the position."""

    data: Bytes  # from `new_buffer`, and never reused by the source
    size: int  # the bytes of `data` that are in use
    starts: Integers
    ends: Integers
    places: Integers  # line numbers in a file, offsets in a topic
    origin: str  # the source's name, for messages
    format: Format
    position: PositionAfter = no_position  # where to resume once that many records are learned
    envelopes: Envelopes | None = None
    table: Any = None  # Arrow's RecordBatch
    partition: Partition = field(default=(), kw_only=True)
    turn: Turn | None = field(default=None, kw_only=True)  # if its file is one of several that are read in turns
    pass_number: int = field(default=0, kw_only=True)
    is_new: bool = field(default=False, kw_only=True)  # the checkpoint has had nothing from its file
    is_alone: bool = field(default=False, kw_only=True)  # its file is the whole source
    is_bulk: bool = field(default=False, kw_only=True)  # many more like it are ready
    caught_up: bool = field(default=False, kw_only=True)  # nothing more has arrived for now
    save_now: bool = field(default=False, kw_only=True)  # its position must be saved before anything else
    # Set if the last record has no line end, and so may be half written: the position to take if it is rejected.
    if_unfinished: Moves | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, records: Sequence[bytes], origin: str, format: Format, before: int = 0) -> Chunk:
        """Records that are already in memory. `before` is how many came before them."""
        data, starts, ends = texts_of(records)
        places = np.arange(len(records)) + before + 1
        return cls(data, int(ends.max(initial=0)), starts, ends, places, origin, format)

    def __len__(self) -> int:
        return len(self.starts)

    def part(self, first: int, stop: int) -> Chunk:
        """Some consecutive records, in the same data."""
        rows, position = slice(first, stop), self.position
        return replace(
            self,
            starts=self.starts[rows],
            ends=self.ends[rows],
            places=self.places[rows],
            position=lambda count: position(first + count),
            envelopes=self.envelopes and self.envelopes.part(first, stop),
            table=self.table and self.table[rows],
            turn=self.turn and self.turn.part(first, stop),
            if_unfinished=self.if_unfinished if stop == len(self) else None,
        )

    def new_records(self) -> Table:
        """Before they are scanned."""
        records = np.zeros(len(self), RECORD)
        records["text_start"], records["text_length"] = self.starts, self.ends - self.starts
        records["place"] = self.places
        if self.envelopes:
            records["time"] = self.envelopes.times
        return records


@dataclass
class Scanned:
    """A chunk's cells. Each record has its verdict so far, and its range of them."""

    chunk: Chunk
    names: NameTable
    data: Bytes
    top: int  # where the data's text ends
    records: Table
    cells: Table
    columns: Integers | None = None  # the names that had values, if some were not wanted and have no cells

    def __post_init__(self) -> None:
        self.name_count = len(self.names)  # a scanner may be adding more by the time that these cells are read
        self._ranges = self.records["first"].copy(), self.records["stop"].copy()
        self.cells = self.cells[: self._ranges[1].max(initial=0)]

    def cells_of_accepted(self) -> Table:
        """Of the records that still are, even once they have been extracted."""
        firsts, stops = (each[self.records["cause"] == ACCEPTED] for each in self._ranges)
        size = len(self.cells) + 1
        return self.cells[(np.bincount(firsts, minlength=size) - np.bincount(stops, minlength=size)).cumsum()[:-1] > 0]

    def names_met(self) -> Integers:
        return np.flatnonzero(np.bincount(self.cells["name"] if self.columns is None else self.columns))


class Format(ABC):
    """One file's syntax, or a topic's."""

    columns: Sequence[str | None] | None = None  # where it declares them; None is one without a name
    is_headless: bool = False  # its columns have only their numbers for names
    shows_cuts: bool = False  # a record that is cut short is always broken
    marks: Marks = PLAIN_MARKS  # how its text writes numbers
    sample: Chunk | None = None  # the leading rows, if its cells are UNTYPED

    def may_have(self, name: str) -> bool:
        """Though it is not among the `columns`: a list's places are not declared."""
        return "[" in name

    @property
    def problem(self) -> str | None:
        """Why scanning is waiting, if it is."""
        return None

    def may_wait(self, chunk: Chunk) -> bool:
        """Whether scanning it might. Such a chunk is scanned in its turn, and not ahead of it."""
        return False

    def close(self) -> None:  # noqa: B027
        """Stop any such wait."""

    @abstractmethod
    def scan(self, chunk: Chunk, names: NameTable, wants: Wants) -> Iterable[Scanned] | None:
        """Its records, in one part or several. None if there is no room for its names.

        Several threads may scan one file at once, each with its own names.
        """


class TextFormat(Format):
    frame: Framer
    header = b""  # what comes before the first record
    header_lines = 0
    between_records: bytes | None = None  # what may be, where a line end does not end a record
    _bytes_per_cell = 8.0

    @abstractmethod
    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        """Fill in the cells, and each record's verdict and range of them.

        It may write text into `data` from `size` on. Returns that text's end, or minus NO_ROOM or NO_ROOM_FOR_NAMES.
        """

    def cells_wanted(self, chunk: Chunk) -> int:
        """A first guess."""
        return int(chunk.size / self._bytes_per_cell) + 64

    def scan(self, chunk: Chunk, names: NameTable, wants: Wants) -> Iterable[Scanned] | None:
        data, room = chunk.data, self.cells_wanted(chunk)
        while True:
            records, cells = chunk.new_records(), np.empty(room, CELL)
            top = self.fill(data, chunk.size, records, cells, names)
            if top != -NO_ROOM:
                return [Scanned(chunk, names, data, top, records, cells)] if top >= 0 else None
            data, room = doubled(data, chunk.size), 2 * room
            self._bytes_per_cell = max(self._bytes_per_cell / 2, 1)


def told_apart[Name: str | None](names: Sequence[Name]) -> list[Name]:
    """A repeated column's name gets a number, as in pandas: `a`, `a.1`, `a.2`."""
    taken, last, found = set(names), dict[Name, int](), list(names)
    for place, name in enumerate(names):
        while name and name in last and found[place] in taken:
            last[name] += 1
            found[place] = cast(Name, f"{name}.{last[name]}")
        taken.add(found[place])
        last.setdefault(name, 0)
    return found
