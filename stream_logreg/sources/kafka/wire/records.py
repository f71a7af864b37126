"""The records inside uncompressed batches. No length in them is trusted."""

from typing import Any

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import prefetch
from stream_logreg.native.varints import read_signed
from stream_logreg.sources.kafka.wire.batches import APPEND_TIME, DAMAGED, WHOLE

# `tombstones` counts those that came before the record in its partition.
_FIELDS = "offset epoch tombstones key_start key_size value_start value_size header_size"
RECORD = np.dtype([(name, np.int64) for name in _FIELDS.split()])

MIN_RECORD_BYTES = 7
_AHEAD = 4  # records


@kernel
def read_records(
    data: Bytes, batches: Table, offset: int, tombstones: int, records: Table, times: Integers, sizes: Integers
) -> tuple[int, int, int, int]:
    """Fill `records` with those from `offset` on that have a value, and give each its time and size.

    Returns how many, the tombstones so far, a state, and the offset of the record at fault if that is not WHOLE.
    """
    count = 0
    for batch in batches:
        at = batch["start"]
        previous = batch["first_offset"] - 1
        for _ in range(batch["count"]):
            if count == len(records):
                return count, tombstones, DAMAGED, previous + 1
            record = records[count]
            at, times[count] = _read_record(data, at, batch, record)
            if at < 0 or not previous < record["offset"] <= batch["last_offset"]:
                return count, tombstones, DAMAGED, previous + 1
            previous = record["offset"]
            if previous < offset:
                continue
            if record["value_size"] < 0:
                tombstones += 1
                continue
            record["tombstones"] = tombstones
            sizes[count] = record["key_size"] + record["value_size"] + record["header_size"]
            count += 1
        if batch["count"] and at != batch["end"]:
            return count, tombstones, DAMAGED, previous + 1
    return count, tombstones, WHOLE, 0


@inline
def _read_record(data: Bytes, at: int, batch: Any, record: Any) -> tuple[int, int]:
    """Returns where the next record starts, or -1, and this one's time."""
    size, at = read_signed(data, at, batch["end"])
    if not 0 < size <= batch["end"] - at:
        return -1, 0
    end = at + size
    prefetch(data, end + _AHEAD * size)  # where a later one starts, if they are of a size
    time, at = read_signed(data, at + 1, end)
    offset, at = read_signed(data, at, end)
    key_size, at = read_signed(data, at, end)
    if not -1 <= key_size <= end - at:
        return -1, 0
    record["key_start"] = at
    record["key_size"] = max(key_size, 0)
    value_size, at = read_signed(data, at + max(key_size, 0), end)
    if at >= end or not -1 <= value_size < end - at:
        return -1, 0
    record["value_start"] = at
    record["value_size"] = value_size
    record["header_size"] = end - at - max(value_size, 0)
    record["offset"] = batch["first_offset"] + offset
    record["epoch"] = batch["epoch"]
    return end, batch["last_time"] if batch["attributes"] & APPEND_TIME else batch["first_time"] + time
