"""Files cut up for workers: into stretches that they read for themselves where they can, and else pieces to be sent."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import new_buffer
from stream_logreg.pipeline.needs import DecoderNeeds
from stream_logreg.records.positions import no_position
from stream_logreg.records.turns import Turns
from stream_logreg.sources.files.partitions import MOST_QUEUES
from stream_logreg.sources.files.source import FileSource
from stream_logreg.sources.files.stretches import Pointer, Settle

FORMATS_AT_ONCE = 2 * MOST_QUEUES
_MOST_MIXED = 10_000  # records


@dataclass
class Piece:
    format: Any  # a reference to it, which all the file's pieces share
    chunk: Chunk  # without its format, its position or any room after its data

    def whole(self, format: Format) -> Chunk:
        data = new_buffer(self.chunk.size)
        data[: self.chunk.size] = self.chunk.data
        return replace(self.chunk, data=data, format=format)


@dataclass
class Cut:
    """What one worker learns as a whole."""

    work: Any  # a Stretch, or a reference to Pieces: one, or one of each partition, which are to be mixed
    records: int  # about so many
    sent_bytes: int
    settle: Settle


class Cutter:
    def __init__(self, files: FileSource, needs: DecoderNeeds, put: Callable[[Any], Any], shared: bool) -> None:
        """`shared` says that workers are expected to be able to read stretches."""
        self.files, self._needs, self._shared, files.needs = files, needs, shared, needs
        self._put, self._put_format = put, lru_cache(maxsize=FORMATS_AT_ONCE)(put)
        self.most = 1

    def aim_for(self, records: int) -> None:
        """In a cut."""
        self.most, self._needs.stretch = records, records * self._shared

    def cuts(self) -> Generator[Cut | None, None, None]:
        """None says that no more can be cut until those so far are settled."""
        with closing(self.files.read()) as all_chunks:
            for has_turns, chunks in groupby(all_chunks, lambda chunk: chunk.turn is not None):
                yield from (self._by_rank if has_turns else self._in_order)(chunks)

    def _in_order(self, chunks: Iterator[Chunk]) -> Iterator[Cut | None]:
        for chunk in chunks:
            if not isinstance(chunk, Pointer):
                yield from (self._cut([chunk.part(first, stop)]) for first, stop in self._ranges(len(chunk)))
            elif chunk.stretch and chunk.settle:
                yield Cut(chunk.stretch, chunk.stretch.records, 0, chunk.settle)
            else:
                yield None

    def _by_rank(self, chunks: Iterator[Chunk]) -> Iterator[Cut]:
        turns = Turns[Chunk]()
        for chunk in chunks:
            turns.add(chunk)
            while (bound := turns.rank_after(min(self.most, _MOST_MIXED))) < turns.bound:
                yield self._cut(turns.take(bound))
        while parts := turns.take(turns.rank_after(min(self.most, _MOST_MIXED))):
            yield self._cut(parts)

    def _cut(self, parts: list[Chunk]) -> Cut:
        pieces = [Piece(self._put_format(part.format), _alone(part)) for part in parts]
        size = sum(piece.chunk.table.nbytes if piece.chunk.table else piece.chunk.size for piece in pieces)
        moves = {key: position for part in parts for key, position in part.position(len(part)).items()}
        return Cut(self._put(pieces), sum(map(len, parts)), size, lambda _: (moves, 0))

    def _ranges(self, count: int) -> Iterator[tuple[int, int]]:
        """At least one, since a chunk without records still moves the position."""
        first = 0
        while (stop := first + self.most) < count:
            yield first, stop
            first = stop
        yield first, count


def _alone(part: Chunk) -> Chunk:
    """Some of a chunk's records, with only their own bytes."""
    start, end = (int(part.starts[0]), int(part.ends[-1])) if len(part) else (0, 0)
    is_slice = part.table and part.table.nbytes < 0.9 * part.table.get_total_buffer_size()
    table = part.table.take(np.arange(len(part))) if is_slice else part.table  # which leaves the other rows behind
    spans = {
        "data": part.data[start:end],
        "size": end - start,
        "starts": part.starts - start,
        "ends": part.ends - start,
    }
    return replace(part, **spans, table=table, format=JsonLines(), position=no_position)  # type: ignore[arg-type]
