"""JSON strings. Most are plain ASCII and are used where they lie; the rest are checked and unescaped."""

import numpy as np

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, equal_mask, outside_mask
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, byte_at, item, low_bytes, put_word, trailing_zeros, word_at
from stream_logreg.native.spans import QUOTE, SPACE, copy_words, peek, word_of
from stream_logreg.native.utf8 import is_utf8, write_character
from stream_logreg.records.causes import BROKEN, NOT_UTF8

_BACKSLASH, _U = b"\\u"
_ESCAPE_U = word_of(b"\\u")
_REPLACEMENT = 0xFFFD

_ESCAPES = np.full(256, -1)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1 << 20)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@inline
def read_string(data: Bytes, opening: int, end: int, top: int) -> tuple[int, int, int]:
    """The start and end of a string's text, which is at `top` if it had escapes, and what follows its closing quote.

    In place of the last, a bad string gives minus its cause.
    """
    at = plain_end(data, opening + 1, end)
    if peek(data, at, end) == QUOTE:
        return opening + 1, at, at + 1
    return _read_unusual(data, opening + 1, end, top)


@inline
def plain_end(data: Bytes, at: int, end: int) -> int:
    """The next quote, backslash, control character or byte that is not ASCII, or `end`."""
    return _next_mark(data, at, end, 0x7F)


@rare
def _read_unusual(data: Bytes, start: int, end: int, top: int) -> tuple[int, int, int]:
    at, written = start, top
    while True:
        stop = _next_mark(data, at, end, 0xFF)
        if not is_utf8(data, at, stop):
            return 0, 0, -NOT_UTF8
        mark = peek(data, stop, end)
        if mark == QUOTE and at == start:
            return start, stop, stop + 1
        written = copy_words(data, at, stop - at, data, written)
        if mark != _BACKSLASH:
            return (top, written, stop + 1) if mark == QUOTE else (0, 0, -BROKEN)
        at, written = _read_letters(data, stop, end, written)
        if at == stop:
            point, at = _read_escape(data, at + 1, end)
            if point < 0 or at > end:
                return 0, 0, -BROKEN
            written = write_character(data, written, point)


@inline
def _next_mark(data: Bytes, at: int, end: int, greatest: int) -> int:
    """The next quote, backslash, control character or byte above `greatest`, or `end`."""
    while True:
        hits = equal_mask(data, at, QUOTE) | equal_mask(data, at, _BACKSLASH) | outside_mask(data, at, SPACE, greatest)
        if hits:
            return min(at + trailing_zeros(hits), end)
        at += BLOCK
        if at >= end:
            return end


@inline
def _read_letters(data: Bytes, at: int, end: int, written: int) -> tuple[int, int]:
    """A run of escapes for characters of two or three bytes, and single spaces. Returns where both texts end."""
    while at + 6 < end and low_bytes(word_at(data, at), 2) == _ESCAPE_U:
        point = _read_hex(data, at + 2)
        if not 0x80 <= point < 0xD800:
            break
        # No branch on the width or on the space, since neither can be foreseen.
        is_wide, is_spaced = as_word(point >= 0x800), as_word(byte_at(data, at + 6) == SPACE)
        spread = point >> 12 | point << 2 & 0x3F00 | point << 16 & 0x3F0000
        put_word(data, written, (spread | 0x2080C0E0 ^ is_wide << 14) >> 8 - 8 * is_wide)
        at, written = at + 6 + is_spaced, written + 2 + is_wide + is_spaced
    return at, written


@inline
def _read_escape(data: Bytes, at: int, end: int) -> tuple[int, int]:
    if peek(data, at, end) != _U:
        return _ESCAPES[byte_at(data, at)], at + 1
    point, at = _read_hex(data, at + 1), at + 5
    if 0xD800 <= point < 0xDC00 and peek(data, at, end) == _BACKSLASH and peek(data, at + 1, end) == _U:
        low = _read_hex(data, at + 2)
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + (point - 0xD800 << 10) + low - 0xDC00, at + 6
    return _REPLACEMENT if 0xD800 <= point < 0xE000 else point, at


@inline
def _read_hex(data: Bytes, at: int) -> int:
    """Negative if any of the four is no hex digit."""
    point = 0
    for index in range(4):
        point = point * 16 + item(_HEX, byte_at(data, at + index))
    return point
