"""Files cut into pieces for workers. The driver reads, frames and hashes, so a position is always a plain prefix."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import Bytes, new_buffer
from stream_logreg.records.positions import Moves, no_position
from stream_logreg.records.turns import Turns
from stream_logreg.sources.files.partitions import MOST_QUEUES
from stream_logreg.sources.files.source import FileSource

FORMATS_AT_ONCE = 2 * MOST_QUEUES
_MOST_MIXED = 10_000  # records


class NotShared(Exception):
    """A worker's node does not have the driver's file, so the driver must send the bytes."""


@dataclass
class Extent:
    """Where a worker may find a piece's bytes for itself."""

    path: Path
    offset: int
    digest: int

    def read_into(self, data: Bytes) -> None:
        with suppress(OSError), self.path.open("rb", buffering=0) as file:
            file.seek(self.offset)
            if file.readinto(data.data) == len(data) and xxhash.xxh3_64_intdigest(data.data) == self.digest:
                return
        raise NotShared


@dataclass
class Piece:
    format: Any  # a reference to it, which all the file's pieces share
    chunk: Chunk  # without its format, its position or any room after its data
    extent: Extent | None = None  # in place of the chunk's data

    def whole(self, format: Format) -> Chunk:
        data = new_buffer(self.chunk.size)
        if self.extent:
            self.extent.read_into(data[: self.chunk.size])
        else:
            data[: self.chunk.size] = self.chunk.data
        return replace(self.chunk, data=data, format=format)


@dataclass
class Cut:
    """What one worker learns as a whole, as the driver sees it: a piece, or one of each partition, to be mixed."""

    pieces: list[Piece]
    ends: list[Callable[[], Moves]]

    def __len__(self) -> int:
        return sum(len(piece.chunk) for piece in self.pieces)

    @property
    def size(self) -> int:
        return sum(piece.chunk.table.nbytes if piece.chunk.table else piece.chunk.size for piece in self.pieces)

    @property
    def is_sent(self) -> bool:
        return not all(piece.extent for piece in self.pieces)


class Cutter:
    def __init__(self, files: FileSource, put: Callable[[Any], Any], shared: bool) -> None:
        """`shared` says that workers are expected to have the files too."""
        self.files, self._put, self._shared = files, lru_cache(maxsize=FORMATS_AT_ONCE)(put), shared
        self.most = 1  # records in a cut; the caller raises it as rounds grow

    def cuts(self) -> Generator[Cut, None, None]:
        with closing(self.files.read()) as all_chunks:
            for has_turns, chunks in groupby(all_chunks, lambda chunk: chunk.turn is not None):
                yield from (self._by_rank if has_turns else self._in_order)(chunks)

    def _in_order(self, chunks: Iterator[Chunk]) -> Iterator[Cut]:
        for chunk in chunks:
            for first, stop in self._ranges(len(chunk)):
                cut = self._cut([chunk.part(first, stop)])
                if self._shared and stop > first and self.files.current:
                    _point_to(cut.pieces[0], self.files.current.byte_offset(chunk, first))
                yield cut

    def _by_rank(self, chunks: Iterator[Chunk]) -> Iterator[Cut]:
        turns = Turns[Chunk]()
        for chunk in chunks:
            turns.add(chunk)
            while (bound := turns.rank_after(min(self.most, _MOST_MIXED))) < turns.bound:
                yield self._cut(turns.take(bound))
        while parts := turns.take(turns.rank_after(min(self.most, _MOST_MIXED))):
            yield self._cut(parts)

    def _cut(self, parts: list[Chunk]) -> Cut:
        pieces = [Piece(self._put(part.format), _alone(part)) for part in parts]
        return Cut(pieces, [partial(part.position, len(part)) for part in parts])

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


def _point_to(piece: Piece, offset: int | None) -> None:
    if offset is not None:
        digest = xxhash.xxh3_64_intdigest(piece.chunk.data.data)
        piece.extent, piece.chunk.data = (
            Extent(Path(piece.chunk.origin).absolute(), offset, digest),
            np.empty(0, np.uint8),
        )
