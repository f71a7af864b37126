"""The headers of the record batches in one partition's answer to a fetch."""

import numpy as np
from crc32c import crc32c

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel

_FIELDS = "start end first_offset last_offset epoch crc attributes first_time last_time producer count"
BATCH = np.dtype([(name, np.int64) for name in _FIELDS.split()])  # `start` and `end` enclose its records

CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20  # in `attributes`
WHOLE, OLD_FORMAT, DAMAGED = range(3)

_HEADER_BYTES = 61
_MAGIC_AT = 16
_CHECKED_FROM = 21
_SMALL_BATCH_BYTES = 8 << 10
_MAX_OFFSET = 1 << 62


def read_batches(fetched: bytes | memoryview, aborted: list[tuple[int, int]]) -> tuple[Table, int]:
    """The sound batches at the start of `fetched`, and why there are no more. A cut-off last batch is no fault.

    `aborted` has each aborted transaction's producer and first offset. Batches without committed data get count 0.
    """
    data = np.frombuffer(fetched, np.uint8)
    batches = np.empty(len(data) // _HEADER_BYTES, BATCH)
    count, state = _read_headers(data, batches)
    batches = batches[:count].copy()
    if (sound := _count_sound(data, batches)) < count:
        batches, state = batches[:sound], DAMAGED
    if aborted:
        producers, first_offsets = np.array(aborted, np.int64).T.copy()
        _drop_aborted(batches, producers, np.searchsorted(batches["last_offset"], first_offsets))
    batches["count"][batches["attributes"] & CONTROL != 0] = 0
    return batches, state


def _count_sound(data: Bytes, batches: Table) -> int:
    """How many batches come before the first with a wrong CRC."""
    if len(batches) * _SMALL_BATCH_BYTES > len(data):
        # For small batches, a copy that one call can check is cheaper than a call for each.
        chained = data[: batches["end"][-1]].copy()
        _chain(chained, batches)
        if crc32c(chained.data, 0xFFFFFFFF) == batches["crc"][-1]:
            return len(batches)
    for index, (start, end, crc) in enumerate(batches[["start", "end", "crc"]].tolist()):
        if crc32c(data.data[start - _HEADER_BYTES + _CHECKED_FROM : end]) != crc:
            return index
    return len(batches)


@kernel
def _chain(data: Bytes, batches: Table) -> None:
    """Rewrite the headers so that a CRC run over all the batches ends at the last one's CRC if all are sound.

    A CRC register that is fed its own value becomes 0, and stays 0 through zeros. Inverting the next four bytes
    then equals starting afresh, from all ones. A damaged batch leaves a remainder that carries to the end.
    """
    register = 0
    for batch in batches:
        header = batch["start"] - _HEADER_BYTES
        for i in range(_CHECKED_FROM):
            data[header + i] = (register >> 8 * i) & 0xFF if i < 4 else 0
        for i in range(_CHECKED_FROM, _CHECKED_FROM + 4):
            data[header + i] ^= 0xFF
        register = ~batch["crc"]


@inline
def _signed(data: Bytes, at: int, size: int) -> int:
    value = np.int64(np.int8(data[at]))
    for i in range(1, size):
        value = value << 8 | np.int64(data[at + i])
    return int(value)


@kernel
def _read_headers(data: Bytes, batches: Table) -> tuple[int, int]:
    at = count = 0
    previous = -1
    while at + _MAGIC_AT < len(data):
        if data[at + _MAGIC_AT] != 2:
            return count, OLD_FORMAT if data[at + _MAGIC_AT] < 2 else DAMAGED
        end = at + 12 + _signed(data, at + 8, 4)
        if end < at + _HEADER_BYTES:
            return count, DAMAGED
        if end > len(data):
            break
        batch = batches[count]
        batch["start"] = at + _HEADER_BYTES
        batch["end"] = end
        batch["first_offset"] = _signed(data, at, 8)
        batch["epoch"] = _signed(data, at + 12, 4)
        batch["crc"] = _signed(data, at + 17, 4) & 0xFFFFFFFF
        batch["attributes"] = _signed(data, at + 21, 2)
        batch["last_offset"] = batch["first_offset"] + _signed(data, at + 23, 4)
        batch["first_time"] = _signed(data, at + 27, 8)
        batch["last_time"] = _signed(data, at + 35, 8)
        batch["producer"] = _signed(data, at + 43, 8)
        batch["count"] = _signed(data, at + 57, 4)
        if not previous < batch["first_offset"] <= batch["last_offset"] < _MAX_OFFSET or batch["count"] < 0:
            return count, DAMAGED
        previous = batch["last_offset"]
        at = end
        count += 1
    return count, WHOLE


@kernel
def _drop_aborted(batches: Table, producers: Integers, first_batches: Integers) -> None:
    """A producer has one transaction open at a time, so its next control batch ends the aborted one."""
    for transaction in range(len(producers)):
        for index in range(first_batches[transaction], len(batches)):
            batch = batches[index]
            if batch["producer"] == producers[transaction] and batch["attributes"] & TRANSACTIONAL:
                if batch["attributes"] & CONTROL:
                    break
                batch["count"] = 0
