"""Gathering chunks and pointers into cuts of about so many records, each for one process to learn.

`add` takes the next one. `next_cut` gives a cut's parts, or none until more have come. `before_a_gap` gives those that
are in order even if no more can be read.
"""

import math
from itertools import chain

import numpy as np

from stream_logreg.formats.format import Chunk
from stream_logreg.native.arrays import Floats
from stream_logreg.records.turns import Turns
from stream_logreg.sources.files.pointers import Pointer

_MOST_SENT_BYTES = 32 << 20  # in a cut, roughly
_LEAST_BYTES = 1 << 16  # that a chunk counts for, since each holds a buffer
_UNMIXED_CUTS = 4  # to a share, at most, so that shares can be evened out


class InOrder:
    """Splits what is long, and gathers what is short."""

    def __init__(self) -> None:
        self._gathered, self._records, self._bytes = list[Chunk](), 0, 0
        self._next: Chunk | None = None

    def add(self, chunk: Chunk) -> None:
        self._next = chunk

    def next_cut(self, most: int, is_last: bool) -> list[Chunk]:
        while self._next is not None:
            part, self._next = _first_of(self._next, most)
            self._gathered.append(part)
            records, size = load_of([part])
            self._records, self._bytes = self._records + records, self._bytes + size
            if self._records * _UNMIXED_CUTS >= most or self._bytes >= _MOST_SENT_BYTES:
                return self.before_a_gap()
        return self.before_a_gap() if is_last else []

    def before_a_gap(self) -> list[Chunk]:
        parts, self._gathered, self._records, self._bytes = self._gathered, [], 0, 0
        return parts


class InTurns(Turns[Chunk]):
    """Each cut has the same range of ranks from every queue, and so has the partitions in their proportions."""

    def __init__(self) -> None:
        super().__init__()
        self._gathered, self._gathered_records = list[Chunk](), 0  # which are surely in the next cut
        self._records = self._bytes = 0  # of those, and of all that are held

    def add(self, part: Chunk) -> None:
        super().add(part)
        records, size = load_of([part])
        self._records, self._bytes = self._records + records, self._bytes + size

    def next_cut(self, most: int, is_last: bool) -> list[Chunk]:
        most = min(most, self._records * _MOST_SENT_BYTES // self._bytes + 1) if self._bytes else most
        if self._records < 1.5 * most:  # a short last cut would show the error of each file's estimate
            return self._up_to(math.inf) if is_last else []
        if (rank := self._rank_after(max(most - self._gathered_records, 1))) < self.bound or is_last:
            return self._up_to(rank)
        self._gathered += (whole := self.take(self.bound, splits=False))
        self._gathered_records += load_of(whole)[0]
        return []

    def before_a_gap(self) -> list[Chunk]:
        return self._up_to(self.bound)

    def _up_to(self, rank: float) -> list[Chunk]:
        parts, self._gathered, self._gathered_records = self._gathered + self.take(rank), [], 0
        self._records, self._bytes = load_of(list(chain(*self._queues.values())))
        return parts

    def _rank_after(self, count: int) -> float:
        """That about so many records are below, if each part's are spread evenly. At least one is."""
        queues = [[part for part in parts if _records_of(part)] for parts in self._queues.values()]
        lines = [_counts_by_rank(parts) for parts in queues if parts]
        ranks = np.sort(np.concatenate([[], *(ranks for ranks, _ in lines)]))
        counts = sum((np.interp(ranks, *line, left=0) for line in lines), np.zeros(len(ranks)))
        return math.nextafter(np.interp(count, counts, ranks, right=math.inf), math.inf) if lines else math.inf

    def _split(self, part: Chunk, bound: float) -> tuple[Chunk, Chunk | None]:
        if isinstance(part, Pointer) and part.turn:
            return part.split(math.ceil(np.interp(bound, part.turn.ranks, [0, part.records])) or 1)
        return super()._split(part, bound)


def _counts_by_rank(parts: list[Chunk]) -> tuple[Floats, Floats]:
    """The first and last rank of each of a queue's parts, and how many records come before each of those."""
    ranks = np.array([part.turn.ranks[end] for part in parts if part.turn for end in (0, -1)])
    return np.maximum.accumulate(ranks), np.cumsum([0.0, *map(_records_of, parts)]).repeat(2)[1:-1]


def _first_of(chunk: Chunk, records: int) -> tuple[Chunk, Chunk | None]:
    """Its first so many records, and any others."""
    if isinstance(chunk, Pointer):
        return chunk.split(records)
    return (chunk.part(0, records), chunk.part(records, len(chunk))) if len(chunk) > records else (chunk, None)


def _records_of(part: Chunk) -> int:
    return part.records if isinstance(part, Pointer) else len(part)


def load_of(parts: list[Chunk]) -> tuple[int, int]:
    """Their records, and the bytes that would be sent."""
    sizes = (part.table.nbytes if part.table else int(part.ends[-1] - part.starts[0]) for part in parts if len(part))
    return sum(map(_records_of, parts)), sum(max(size, _LEAST_BYTES) for size in sizes)
