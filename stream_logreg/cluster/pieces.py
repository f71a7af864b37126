"""Files cut into pieces for workers. The driver reads, frames and hashes, so a position is always a plain prefix."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import Bytes, new_buffer
from stream_logreg.records.positions import Moves, no_position
from stream_logreg.sources.files.source import FileSource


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
    """A piece as the driver sees it."""

    piece: Piece
    size: int  # in bytes
    end: Callable[[], Moves]


class Cutter:
    def __init__(self, files: FileSource, put: Callable[[Any], Any], shared: bool) -> None:
        """`shared` says that workers are expected to have the files too."""
        self.files, self._put, self._shared = files, lru_cache(maxsize=1)(put), shared
        self.most = 1  # records in a piece; the caller raises it as rounds grow

    def cuts(self) -> Generator[Cut, None, None]:
        with closing(self.files.read()) as chunks:
            for chunk in chunks:
                for first, stop in self._ranges(len(chunk)):
                    piece = Piece(self._put(chunk.format), _alone(chunk.part(first, stop), stop == len(chunk)))
                    size = piece.chunk.table.nbytes if chunk.table else piece.chunk.size
                    if self._shared and stop > first and self.files.current:
                        _point_to(piece, self.files.current.byte_offset(chunk, first))
                    yield Cut(piece, size, partial(chunk.position, stop))

    def _ranges(self, count: int) -> Iterator[tuple[int, int]]:
        """At least one, since a chunk without records still moves the position."""
        first = 0
        while (stop := first + self.most) < count:
            yield first, stop
            first = stop
        yield first, count


def _alone(part: Chunk, is_last: bool) -> Chunk:
    """Some of a chunk's records, with only their own bytes."""
    start, end = (int(part.starts[0]), int(part.ends[-1])) if len(part) else (0, 0)
    # Unlike a slice, `take` leaves the other rows behind.
    table = part.table and (
        part.table if is_last and not part.table[0].offset else part.table.take(np.arange(len(part)))
    )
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
