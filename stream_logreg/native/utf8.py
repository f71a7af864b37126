"""Reading, checking and writing UTF-8 inside kernels."""

from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import BLOCK, below_mask, byte_at, trailing_zeros
from stream_logreg.records.chunk import Bytes


@inline
def read_character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at`, or -1 if the bytes are not UTF-8, and where the next one starts."""
    lead = byte_at(data, at)
    if lead < 0x80:
        return lead, at + 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or at + length > end:
        return -1, at + 1
    point = lead & (0x7F >> length)
    for index in range(1, length):
        byte = byte_at(data, at + index)
        if byte & 0xC0 != 0x80:
            return -1, at + 1
        point = point << 6 | byte & 0x3F
    if _width(point) != length or point > 0x10FFFF or 0xD800 <= point < 0xE000:
        return -1, at + 1
    return point, at + length


@inline
def write_character(data: Bytes, at: int, point: int) -> int:
    """Returns the end of what it wrote."""
    if point < 0x80:
        data[at] = point
        return at + 1
    length = _width(point)
    for index in range(length - 1, 0, -1):
        data[at + index] = 0x80 | point & 0x3F
        point >>= 6
    data[at] = (0xF00 >> length) & 0xFF | point
    return at + length


@rare
def is_utf8(data: Bytes, at: int, end: int) -> bool:
    while at < end:
        high = below_mask(data, at, 0)
        at += trailing_zeros(high) if high else BLOCK
        if high and at < end:
            point, at = read_character(data, at, end)
            if point < 0:
                return False
    return True


@inline
def _width(point: int) -> int:
    return 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
