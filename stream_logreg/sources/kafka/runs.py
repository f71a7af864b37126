"""A partition's fetched bytes as runs of records, decompressed only as they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import igzip
from kafka import codec

from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.sources.kafka.batches import CODEC, WHOLE, read_batches
from stream_logreg.sources.kafka.position import NO_EPOCH, Cursor
from stream_logreg.sources.kafka.records import MIN_RECORD_BYTES, RECORD, read_records

_RUN_BYTES = 2 << 20
_DECOMPRESS: dict[int, Callable[[Any], bytes]] = {
    0: bytes,
    1: igzip.decompress,
    2: codec.snappy_decode,
    3: codec.lz4_decode,
    4: codec.zstd_decode,
}


@dataclass(frozen=True)
class Run:
    data: Bytes
    records: Table
    after: Cursor  # past the records, and past any gap that follows them


@dataclass
class Unreadable(Exception):
    state: int
    offset: int


def cursor_after(record: Table) -> Cursor:
    return Cursor(int(record["offset"]) + 1, int(record["epoch"]), int(record["tombstones"]))


def read_runs(fetched: bytes, aborted: list[tuple[int, int]], cursor: Cursor, stop: int | None) -> Iterator[Run]:
    """The committed records from `cursor` up to offset `stop`. All that precede a fault come before its exception."""
    batches, state = read_batches(fetched, aborted)
    batches = batches[np.searchsorted(batches["last_offset"], cursor.offset) :]
    wanted = batches if stop is None else batches[: np.searchsorted(batches["first_offset"], stop)]
    for data, part in _decompressed(fetched, wanted):
        # The counts are not trusted either. The kernel reads into one spare record.
        records = np.empty(min(part["count"].sum(), len(data) // MIN_RECORD_BYTES) + 1, RECORD)
        count, tombstones, fault, offset = read_records(data, part, cursor.offset, cursor.tombstones, records)
        if fault != WHOLE:
            if count:
                yield Run(data, records[:count], cursor_after(records[count - 1]))
            raise Unreadable(fault, max(offset, cursor.offset))
        cursor = Cursor(int(part["last_offset"][-1]) + 1, int(part["epoch"][-1]), tombstones)
        yield Run(data, records[:count], cursor)
    if stop is not None and cursor.offset < stop and len(wanted) < len(batches):
        # Compaction has removed the last offsets before the stop.
        yield Run(np.frombuffer(b"", np.uint8), np.empty(0, RECORD), Cursor(stop, NO_EPOCH, cursor.tombstones))
    elif state != WHOLE and (stop is None or cursor.offset < stop):
        raise Unreadable(state, cursor.offset)


def _decompressed(fetched: bytes, batches: Table) -> Iterator[tuple[Bytes, Table]]:
    """Groups of batches, each with the plain bytes that its `start` and `end` now point into."""
    if not (batches["attributes"] & CODEC).any():
        if len(batches):
            yield np.frombuffer(fetched, np.uint8), batches
        return
    view = memoryview(fetched)
    bodies: list[bytes] = []
    size = 0
    for index, (start, end, attributes, count) in enumerate(batches[["start", "end", "attributes", "count"]].tolist()):
        body = _decompress(attributes & CODEC, view[start:end]) if count else b""
        bodies.append(body)
        size += len(body)
        if size >= _RUN_BYTES or index + 1 == len(batches):
            part = batches[index + 1 - len(bodies) : index + 1]
            sizes = np.fromiter(map(len, bodies), np.int64)
            part["end"] = sizes.cumsum()
            part["start"] = part["end"] - sizes
            data, bodies, size = np.frombuffer(b"".join(bodies), np.uint8), [], 0
            yield data, part


def _decompress(codec_id: int, body: memoryview) -> bytes:
    try:
        return _DECOMPRESS[codec_id](body)
    except Exception:  # each library has its own
        return b""  # which `read_records` reports as damage, at the right offset
