"""Reading, checking and writing UTF-8 inside kernels."""

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, below_mask, equal_mask
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import byte_at, put_word, word_at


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


@inline
def is_utf8(data: Bytes, at: int, end: int) -> bool:
    owed = 0  # the bytes of this block that must continue the last one's character
    while at < end:
        high = below_mask(data, at, 0) & (1 << min(end - at, BLOCK)) - 1
        if high | owed:
            owed = _check_block(data, at, high, owed)
            if owed < 0:
                return False
        at += BLOCK
    return not owed


@inline
def _check_block(data: Bytes, at: int, high: int, owed: int) -> int:
    """Returns what the next block owes, or -1 at a fault. To `below_mask`, ASCII comes after 0xFF."""
    continuing = high & below_mask(data, at, 0xC0)
    two = high & ~continuing  # those that start a character of two bytes or more
    three, four = two & ~below_mask(data, at, 0xE0), two & ~below_mask(data, at, 0xF0)
    owed |= two << 1 | three << 2 | four << 3
    under_a0, under_90 = below_mask(data, at + 1, 0xA0), below_mask(data, at + 1, 0x90)
    overlong = (
        below_mask(data, at, 0xC2) | equal_mask(data, at, 0xE0) & under_a0 | equal_mask(data, at, 0xF0) & under_90
    )
    surrogate = equal_mask(data, at, 0xED) & ~under_a0
    too_high = equal_mask(data, at, 0xF4) & ~under_90 | ~below_mask(data, at, 0xF5)
    is_sound = owed & (1 << BLOCK) - 1 == continuing and not two & (overlong | surrogate | too_high)
    return owed >> BLOCK if is_sound else -1
