"""Whole numbers of seven bits a byte, as Kafka, Avro and Protobuf write them."""

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import as_word, item, shift_right, trailing_zeros, word_at


@inline
def read_varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Its 64 bits, and the place after it, which is past `end` if it is not whole."""
    value = shift = 0
    while at < end and shift < 64:
        byte = as_word(item(data, at))
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, end + 1


@inline
def read_short(data: Bytes, at: int) -> tuple[int, int]:
    """One of up to three bytes, with no branch on how many, from a buffer that has padding. Any longer is negative."""
    word = word_at(data, at) & 0xFFFFFF
    ends = ~word & 0x808080
    word &= ends ^ ends - 1
    value = word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000
    return value if ends else -1, at + 1 + (trailing_zeros(ends | 1 << 23) >> 3)


@inline
def read_signed(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value, at = read_varint(data, at, end)
    return unzigzag(value), at


@inline
def unzigzag(value: int) -> int:
    return shift_right(value, 1) ^ -(value & 1)


@inline
def read_span(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The start and end of bytes that follow their signed length. The end is past `end` if they are not whole."""
    length, at = read_signed(data, at, end)
    return at, at + length if 0 <= length <= end - at else end + 1
