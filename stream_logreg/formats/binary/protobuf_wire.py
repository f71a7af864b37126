"""Protobuf's kinds of field, and where each one's bytes start and end."""

import numpy as np

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.varints import read_varint

# Kinds of field, as descriptors number them.
DOUBLE, FLOAT, INT64, UINT64, INT32, FIXED64, FIXED32, BOOL, STRING, GROUP, MESSAGE = range(1, 12)
BYTES, UINT32, ENUM, SFIXED32, SFIXED64, SINT32, SINT64 = range(12, 19)
# Kinds of node. A WRAPPER's fields have its own name, and a NULL is an enum that stands for no value.
OBJECT, WRAPPER, MAP_ENTRY, TIMESTAMP, DURATION, DECIMAL, SYMBOLS, NULL = range(8)
# Whether a field that is left out has its default, or no value.
IMPLICIT, OPTIONAL, REPEATED, MAPPED = range(4)

VARINT, EIGHT, SIZED, OPEN, CLOSE, FOUR = range(6)
WIRES = np.array([0, 1, 5, 0, 0, 0, 1, 5, 0, 2, 3, 2, 2, 0, 0, 5, 1, 0, 0])  # by kind of field


def usual_tag(number: int, kind: int) -> int:
    """The bytes before a single value, as a word, or 0 if the short cut does not take such a field."""
    tag = number << 3 | int(WIRES[kind])
    return 0 if kind in (MESSAGE, GROUP) or tag >> 14 else tag if tag < 0x80 else tag & 0x7F | 0x80 | tag >> 7 << 8


@inline
def read_field(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Its tag, its value's start and end, and its own end, which is past `end` if it is not whole."""
    tag, start = read_varint(data, at, end)
    if tag & 7 == OPEN:
        stop, after = _group_end(data, start, end, tag)
        return tag, start, stop, after
    start, stop = value_span(data, tag & 7, start, end)
    return tag, start, stop, stop if 8 <= tag < 1 << 32 else end + 1


@inline
def value_span(data: Bytes, wire: int, at: int, end: int) -> tuple[int, int]:
    if wire == SIZED:
        length, at = read_varint(data, at, end)
        return at, at + length if 0 <= length <= end - at else end + 1
    if wire == VARINT:
        return at, read_varint(data, at, end)[1]
    return at, at + 8 if wire == EIGHT else at + 4 if wire == FOUR else end + 1


@rare
def _group_end(data: Bytes, at: int, end: int, opening: int) -> tuple[int, int]:
    depth = 1
    while at < end and 8 <= opening < 1 << 32:
        tag, after = read_varint(data, at, end)
        depth += (tag & 7 == OPEN) - (tag & 7 == CLOSE)
        if not depth:
            return at, after if tag == opening + 1 else end + 1
        at = after if tag & 7 in (OPEN, CLOSE) else value_span(data, tag & 7, after, end)[1]
    return end, end + 1
