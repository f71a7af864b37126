"""An Avro container file as Chunks of whole records."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, cast

import numpy as np

from stream_logreg.errors import Refusal, needing
from stream_logreg.formats.binary.avro import find_ends, new_stack
from stream_logreg.formats.binary.messages import AvroRecords
from stream_logreg.formats.binary.values import new_writer
from stream_logreg.formats.format import Chunk
from stream_logreg.native.arrays import Integers, buffer_of, doubled
from stream_logreg.records.causes import MAX_RECORD_FEATURES, NAMES, NO_ROOM, NO_ROOM_FOR_NAMES
from stream_logreg.records.cells import CELL
from stream_logreg.records.names import NameTable
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.pointers import Approach, Extent, Pointer
from stream_logreg.sources.files.rows import RowFile

_CHUNK_BYTES, _GLANCE_BYTES = 1 << 20, 1 << 16
_MOST_NAMES = 1 << 21


class AvroFile(RowFile):
    kind = "Avro"

    def chunks(self, whole: bool) -> Iterator[Chunk]:
        blocks, content, cursor = self._blocks(), self.content, self.cursor
        if not cursor.place.offset and (pointer := self._pointer_to_the_rest()) is not None:
            yield pointer
            return
        format = AvroRecords(blocks.metadata["avro.schema"], content.name)
        framer = _Framer(blocks.metadata["avro.schema"], content.name)
        for body, before, count in self._groups(blocks, cursor.place.offset):
            ends, places = framer.ends(body, before, count), np.arange(before, before + count) + 1
            chunk = Chunk(buffer_of(body), len(body), np.append(0, ends[:-1]), ends, places, content.name, format)
            yield self._placed(chunk.part(cursor.place.offset - before, count), content.size > 8 * _CHUNK_BYTES)
            if (pointer := self._pointer_to_the_rest()) is not None:  # stretches grow, so the rest may now fit
                yield pointer
                return

    def _pointer_to_the_rest(self) -> Pointer | None:
        if self._pointers and self._pointers.records() and self.cursor.place.offset < (rows := self._rough_rows) - 1:
            return self._pointers.to(Extent(Approach.BY_ROW, rows)) if self._pointers.can_cut(rows) else None
        return None

    def _row_count(self) -> int:
        return sum(count for _, _, count in self._groups(self._blocks(), 0))

    def _length(self) -> float:
        return self._rows_judging_by(4 * _CHUNK_BYTES)

    @cached_property
    def _rough_rows(self) -> float:
        return self._rows_judging_by(_GLANCE_BYTES)

    def _rows_judging_by(self, first_bytes: int) -> float:
        rows = end = 0
        with self._explained():
            for block in self._blocks():
                rows, end = rows + block.num_records, block.offset + block.size
                if end >= first_bytes:
                    break
        return rows * self.content.size / max(end, 1)

    def _blocks(self) -> Any:
        with needing("avro", "Avro"):
            import fastavro
        self._check_is_a_file()
        self._identify(is_distinctive=True)  # by the random marker between its blocks
        with self._explained():
            return fastavro.block_reader(cast(IO[bytes], _Bytes(self.content)))

    def _groups(self, blocks: Any, skip: int) -> Iterator[tuple[bytes, int, int]]:
        """Of the blocks from the one with that row on: their bytes, the rows before them, and their own."""
        bodies, size, before, count = list[bytes](), 0, 0, 0
        with self._explained():
            for block in blocks:
                if before + block.num_records <= skip and not bodies:
                    before += block.num_records
                    continue
                bodies.append(block.bytes_.getvalue())
                size, count, self.bytes_read = size + len(bodies[-1]), count + block.num_records, block.offset
                if size >= _CHUNK_BYTES:
                    yield b"".join(bodies), before, count
                    bodies, size, before, count = [], 0, before + count, 0
        if bodies:
            yield b"".join(bodies), before, count

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MemoryError, Refusal:
            raise
        except Exception as error:  # each codec has its own
            raise Refusal(f"{self.content.name} is not a whole Avro file: {str(error)[:200]}") from error


class _Bytes:
    """Content as the file that fastavro takes. Each has its own offset, so several can be read at once."""

    def __init__(self, content: Content) -> None:
        self._content, self._offset = content, 0

    def read(self, count: int) -> bytes:
        buffer = memoryview(bytearray(min(count, self._content.size - self._offset)))
        self._content.seek(self._offset)
        self._offset += (count := self._content.read_into(buffer))
        return buffer[:count].tobytes()

    def tell(self) -> int:
        return self._offset


class _Framer:
    """It has a plan and names of its own, since it runs ahead of the scanner."""

    def __init__(self, schema: str, origin: str) -> None:
        self._format, self._origin = AvroRecords(schema, origin), origin
        self._names, self._cells = NameTable(), np.empty(MAX_RECORD_FEATURES + 2, CELL)

    def ends(self, body: bytes, before: int, count: int) -> Integers:
        data, ends = buffer_of(body), np.empty(min(max(count, 0), len(body) + _CHUNK_BYTES), np.int64)
        while True:
            out, plan = new_writer(data, len(body), self._cells, self._names), self._format.plan.arrays(self._names)
            cause = find_ends(out, plan, new_stack(), self._format.root, ends)
            if cause == NO_ROOM:
                data = doubled(data, len(body))
            elif cause == NO_ROOM_FOR_NAMES and self._names.capacity < _MOST_NAMES:
                self._names = NameTable(8 * self._names.capacity)
            elif cause or len(ends) != count:
                raise Refusal(
                    f"{self._origin} can't be read after row {before:,} ({NAMES.get(cause, 'too large')}), "
                    "since a record is found only by reading the one before."
                )
            else:
                self._names = (
                    NameTable(self._names.capacity) if len(self._names) > self._names.capacity // 4 else self._names
                )
                return ends
