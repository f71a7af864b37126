"""Messages as one record batch, in the layout that `batches` and `records` read."""

import struct
import time

import numpy as np
from crc32c import crc32c

from stream_logreg.native.arrays import PADDING, Bytes, Integers, Texts
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import leading_zeros
from stream_logreg.native.spans import copy_words
from stream_logreg.sources.kafka.wire.batches import TRANSACTIONAL

_MOST_OVERHEAD = 23  # bytes

# The first offset, the length of what follows it, the leader's epoch, the format's version, and the CRC of the rest.
_FRONT = struct.Struct(">qiibI")
# Attributes, the last offset, the first and last time, the producer, its epoch, the first sequence number, the count.
_HEADER = struct.Struct(">hiqqqhii")
_NO_KEY = -1


def record_batch(values: Texts, keys: Texts, producer: tuple[int, int], sequence: int, in_transaction: bool) -> bytes:
    """`producer` is an id and its epoch. An empty key is written as none."""
    count, now = len(values.starts), int(time.time() * 1000)
    records = np.empty(int(record_sizes(values, keys).sum()) + PADDING, np.uint8)
    body = records.data[: _write_records(values, keys, records)]
    header = _HEADER.pack(TRANSACTIONAL * in_transaction, count - 1, now, now, *producer, sequence, count)
    length = _FRONT.size - 12 + len(header) + len(body)
    return b"".join([_FRONT.pack(0, length, -1, 2, crc32c(body, crc32c(header))), header, body])


def record_sizes(values: Texts, keys: Texts) -> Integers:
    """The most bytes that each can take in a batch."""
    return values.ends - values.starts + keys.ends - keys.starts + _MOST_OVERHEAD


@kernel
def _write_records(values: Texts, keys: Texts, records: Bytes) -> int:
    at = 0
    for index in range(len(values.starts)):
        size, key_size = values.ends[index] - values.starts[index], keys.ends[index] - keys.starts[index]
        length = 3 + _varint_size(index) + _varint_size(key_size) + key_size + _varint_size(size) + size
        for number in (length, 0, 0, index, key_size or _NO_KEY):  # the zeros are its attributes and its time
            at = _put_varint(records, at, number)
        at = _put_varint(records, copy_words(keys.data, keys.starts[index], key_size, records, at), size)
        at = _put_varint(records, copy_words(values.data, values.starts[index], size, records, at), 0)  # no headers
    return at


@inline
def _varint_size(number: int) -> int:
    """Of one that is not negative."""
    return (64 - leading_zeros(number)) // 7 + 1


@inline
def _put_varint(records: Bytes, at: int, number: int) -> int:
    rest = number << 1 ^ number >> 63
    while rest >= 0x80:
        records[at], at, rest = rest & 0x7F | 0x80, at + 1, rest >> 7
    records[at] = rest
    return at + 1
