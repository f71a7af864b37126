"""Files cut into pieces for workers. The driver reads, frames and hashes, so a position is always a plain prefix."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.formats.tables.sample import SAMPLE_ROWS
from stream_logreg.records.chunk import Bytes, Chunk, Positions
from stream_logreg.sources.ledger import Cursor, Place
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.files import FileReader, FileStream


@dataclass
class Opening:
    """What a worker needs of a file in order to read its pieces as the file's own format would."""

    name: str
    format: str
    is_new: bool
    pass_number: int
    leading: tuple[bytes, bool] = (b"", False)  # of a table, and whether that is all of it

    def head(self, lines: int) -> tuple[bytes, bool]:
        return self.leading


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
    opening: Any  # a reference to it, which all the file's pieces share
    rows: Any  # a Chunk, or a Parquet file's RecordBatch
    first_row: int = 0  # in a Parquet file
    extent: Extent | None = None  # in place of a Chunk's data


@dataclass
class Cut:
    """A piece as the driver sees it."""

    piece: Piece
    records: int
    size: int  # in bytes
    end: Callable[[], Positions]


class Cutter:
    def __init__(self, paths: list[str], checkpoint: Checkpoint, put: Callable[[Any], Any], shared: bool) -> None:
        """`shared` says that workers are expected to have the files too."""
        self._shared, self._put, self._settings = shared, put, checkpoint.settings
        self.files = FileStream(paths, Decoder(checkpoint), checkpoint.positions, checkpoint.settings.passes)
        self.most = 1  # records in a piece; the caller raises it as rounds grow

    def cuts(self) -> Generator[Cut, None, None]:
        with closing(self.files.readers()) as readers:
            for reader in readers:
                content, cursor = reader.content, reader.cursor
                opening = Opening(content.name, reader.format_name(), cursor.is_new, cursor.place.pass_number)
                if opening.format == "csv":
                    opening.leading = content.head(SAMPLE_ROWS + 100)
                yield from (self._parquet if opening.format == "parquet" else self._text)(reader, opening)

    def _text(self, reader: FileReader, opening: Opening) -> Iterator[Cut]:
        reference, head = self._put(opening), reader.content.head(1)[0]
        is_plain = self._settings.encoding == "utf-8" and os.pread(reader.content.raw.fileno(), len(head), 0) == head
        for chunk in reader.chunks(whole=True):
            for first, stop in self._ranges(len(chunk)):
                part = _part(chunk, first, stop)
                piece = Piece(reference, part)
                if self._shared and is_plain and len(part):
                    offset = chunk.position(first).get(reader.cursor.key, {"offset": 0})["offset"]
                    piece.extent = Extent(
                        Path(opening.name).absolute(), offset, xxhash.xxh3_64_intdigest(part.data.data)
                    )
                    part.data = np.empty(0, np.uint8)
                yield Cut(piece, len(part), part.size, partial(chunk.position, stop))

    def _parquet(self, reader: FileReader, opening: Opening) -> Iterator[Cut]:
        from stream_logreg.streams.columns import open_parquet, parquet_tables  # pyarrow is slow to import

        cursor, reference = reader.cursor, self._put(opening)
        file = open_parquet(reader.content, cursor)
        for table in parquet_tables(file, cursor.place.offset, opening.name):
            for first, stop in self._ranges(len(table)):
                # Unlike `slice`, `take` leaves the other rows behind.
                part = table if stop - first == len(table) else table.take(np.arange(first, stop))
                piece = Piece(reference, part, cursor.place.offset)
                end = _moved(cursor, len(part))
                reader.bytes_read = reader.content.size * end.offset // file.metadata.num_rows
                yield Cut(piece, len(part), part.nbytes, partial(cursor.position, end))

    def _ranges(self, count: int) -> Iterator[tuple[int, int]]:
        """At least one, since a chunk without records still moves the position."""
        first = 0
        while (stop := first + self.most) < count:
            yield first, stop
            first = stop
        yield first, count


def _moved(cursor: Cursor, rows: int) -> Place:
    cursor.move(replace(cursor.place, offset=cursor.place.offset + rows))
    return cursor.place


def _part(chunk: Chunk, first: int, stop: int) -> Chunk:
    """Some records, with only their own bytes and no room after them."""
    start = int(chunk.starts[first]) if len(chunk) else 0
    end = int(chunk.starts[stop]) if stop < len(chunk) else chunk.size
    spans = chunk.starts[first:stop] - start, chunk.ends[first:stop] - start
    return Chunk(chunk.data[start:end], end - start, *spans, chunk.places[first:stop], chunk.origin)
