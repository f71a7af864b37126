"""A partition's fetched bytes as runs of records, decompressed only as they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.sources.kafka.position import NO_EPOCH, PartitionPosition
from stream_logreg.sources.kafka.wire.batches import CODEC, WHOLE, read_batches
from stream_logreg.sources.kafka.wire.compression import TooLarge, unpack
from stream_logreg.sources.kafka.wire.records import MIN_RECORD_BYTES, RECORD, read_records

_RUN_BYTES = 2 << 20


@dataclass(frozen=True)
class Run:
    data: Bytes
    records: Table
    times: Integers  # These two are apart from the records, since the merge goes through them again and again.
    sizes: Integers
    after: PartitionPosition  # past the records, and past any gap that follows them

    def first(self, count: int) -> Run:
        after = position_after(self.records[count - 1])
        return Run(self.data, self.records[:count], self.times[:count], self.sizes[:count], after)

    def without_first(self, count: int) -> Run:
        return Run(self.data, self.records[count:], self.times[count:], self.sizes[count:], self.after)


@dataclass
class Unreadable(Exception):
    state: int
    offset: int


@dataclass
class Oversized(Exception):
    first_offset: int
    last_offset: int


def position_after(record: Table) -> PartitionPosition:
    return PartitionPosition(int(record["offset"]) + 1, int(record["epoch"]), int(record["tombstones"]))


def read_runs(
    fetched: bytes | memoryview, aborted: list[tuple[int, int]], position: PartitionPosition, stop: int | None
) -> Iterator[Run]:
    """The committed records from `position` up to offset `stop`. All that precede a fault come before its exception."""
    batches, state = read_batches(fetched, aborted)
    batches = batches[np.searchsorted(batches["last_offset"], position.offset) :]
    wanted = batches if stop is None else batches[: np.searchsorted(batches["first_offset"], stop)]
    for data, part in _decompressed(fetched, wanted):
        # The counts are not trusted either. The kernel reads into one spare record.
        records = np.empty(min(part["count"].sum(), len(data) // MIN_RECORD_BYTES) + 1, RECORD)
        times, sizes = np.empty((2, len(records)), np.int64)
        count, tombstones, fault, offset = read_records(
            data, part, position.offset, position.tombstones, records, times, sizes
        )
        after = PartitionPosition(int(part["last_offset"][-1]) + 1, int(part["epoch"][-1]), tombstones)
        run = Run(data, records[:count], times[:count], sizes[:count], after)
        if fault != WHOLE:
            if count:
                yield run.first(count)
            raise Unreadable(fault, max(offset, position.offset))
        position = after
        yield run
    if stop is not None and position.offset < stop and len(wanted) < len(batches):
        # Compaction has removed the last offsets before the stop.
        none, after = np.empty(0, np.int64), PartitionPosition(stop, NO_EPOCH, position.tombstones)
        yield Run(np.frombuffer(b"", np.uint8), np.empty(0, RECORD), none, none, after)
    elif state != WHOLE and (stop is None or position.offset < stop):
        raise Unreadable(state, position.offset)


def _decompressed(fetched: bytes | memoryview, batches: Table) -> Iterator[tuple[Bytes, Table]]:
    """Groups of batches, each with the plain bytes that its `start` and `end` now point into."""
    if not (batches["attributes"] & CODEC).any():
        if len(batches):
            yield np.frombuffer(fetched, np.uint8), batches
        return
    view = memoryview(fetched)
    bodies: list[bytes] = []
    first = size = 0
    for index, (start, end, attributes, count) in enumerate(batches[["start", "end", "attributes", "count"]].tolist()):
        try:
            bodies.append(unpack(attributes & CODEC, view[start:end], count) if count else b"")
        except TooLarge:
            if bodies:
                yield _joined(bodies, batches[first:index])
            raise Oversized(int(batches["first_offset"][index]), int(batches["last_offset"][index])) from None
        size += len(bodies[-1])
        if size >= _RUN_BYTES or index + 1 == len(batches):
            group, bodies = _joined(bodies, batches[first : index + 1]), []
            first, size = index + 1, 0
            yield group


def _joined(bodies: list[bytes], batches: Table) -> tuple[Bytes, Table]:
    sizes = np.fromiter(map(len, bodies), np.int64)
    batches["end"] = sizes.cumsum()
    batches["start"] = batches["end"] - sizes
    return np.frombuffer(b"".join(bodies), np.uint8), batches
