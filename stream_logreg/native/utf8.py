"""Reading, checking and writing UTF-8 inside kernels."""

from stream_logreg.native.blocks import BLOCK, below_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, put_word, trailing_zeros, word_at
from stream_logreg.records.chunk import Bytes


@inline
def read_character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at`, or -1 if the bytes are not UTF-8, and where the next one starts."""
    lead, word = byte_at(data, at), word_at(data, at)
    if lead < 0x80:
        return lead, at + 1
    tail = (word >> 8 & 0x3F) << 12 | (word >> 16 & 0x3F) << 6 | word >> 24 & 0x3F
    if word & 0xC0E0 == 0x80C0:
        point, length, least = (lead & 0x1F) << 6 | tail >> 12, 2, 0x80
    elif word & 0xC0C0F0 == 0x8080E0:
        point, length, least = (lead & 0x0F) << 12 | tail >> 6, 3, 0x800
    elif word & 0xC0C0C0F8 == 0x808080F0:
        point, length, least = (lead & 0x07) << 18 | tail, 4, 0x10000
    else:
        return -1, at + 1
    if at + length > end or not least <= point <= 0x10FFFF or 0xD800 <= point < 0xE000:
        return -1, at + 1
    return point, at + length


@inline
def write_character(data: Bytes, at: int, point: int) -> int:
    """Returns the end of the character. It writes a whole word, with no branch on the width."""
    length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    spread = point >> 18 | (point >> 12 & 0x3F) << 8 | (point >> 6 & 0x3F) << 16 | (point & 0x3F) << 24
    encoded = (spread | 0x80808080) >> 32 - 8 * length | 0xF00 >> length & 0xFF
    put_word(data, at, point if point < 0x80 else encoded)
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
