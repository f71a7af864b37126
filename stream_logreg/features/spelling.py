"""One spelling for each value, whichever program wrote it. `description` says what each Spelling takes as one."""

import numpy as np

from stream_logreg.features.fields import EITHER_ORDER, FOLDED, LITERAL, VERBATIM
from stream_logreg.features.missing import BOOLEAN, NO_VALUE, ORDINARY, SELDOM_A_VALUE, class_of_word, trimmed
from stream_logreg.features.times import read_time
from stream_logreg.formats.numbers import SHORT_POWER
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.blocks import BLOCK, equal_mask, outside_mask
from stream_logreg.native.calendar import NO_TIME, write_time
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word, byte_at, put_word, trailing_zeros, word_at
from stream_logreg.native.numbers import LETTER_E, MINUS, NINE, POINT, ZERO, read_exponent
from stream_logreg.native.spans import LOWER_CASE, SPACE, copy_bytes, hash_ascii, is_digit, peek
from stream_logreg.records.causes import MAX_NAME_BYTES
from stream_logreg.records.cells import NUMERAL

_FURTHEST_POINT = 40  # digits from the first one; past that, a number keeps its exponent
_COLON, _A, _Z, _F, _T = b":AzfT"


@inline
def plain_key(data: Bytes, cell: np.record, seed: int, spelling: int) -> tuple[int, bool]:
    """A category's key, and whether it is right, which it is for text that surely needs no more than lower case."""
    start, length = as_word(cell.start), as_word(cell.length)
    if not 0 < length <= MAX_NAME_BYTES:
        return 0, False
    key, is_ascii = ascii_key(data, cell, seed, spelling)
    first, last = byte_at(data, start), byte_at(data, start + length - 1)
    marks = outside_mask(data, start, ZERO, NINE if cell.type == NUMERAL else 0xFF) | -1 << BLOCK
    may_be_number = (first <= NINE) & (trailing_zeros(marks) < length)
    is_word = class_of_word(data, start, length) != ORDINARY
    return key, is_ascii & (min(first, last) > SPACE) & (not may_be_number | is_word)


@inline
def ascii_key(data: Bytes, cell: np.record, seed: int, spelling: int) -> tuple[int, bool]:
    return hash_ascii(data, cell.start, cell.length, seed, LOWER_CASE * (spelling == FOLDED))


@inline
def is_plain_word(data: Bytes, start: int, length: int) -> bool:
    """One word, or a code such as 02134, that needs no spelling but lower case and is surely a category."""
    (own, letters, digits), end = _masks(data, start, length), start + length
    if letters | digits != own:
        return letters & 1 != 0 and is_one_word(data, start, length)
    if not letters:
        return own > 1 and byte_at(data, start) == ZERO
    if not digits:
        return class_of_word(data, start, length) == ORDINARY
    if digits & digits + 1 == 0 and max(byte_at(data, end - 1) | 0x20, byte_at(data, end - 2) | 0x20) > _F:
        return False  # it may end in a unit, as 1250ms does. Hex digits don't
    return not (digits & 1 & (length <= SHORT_POWER)) | (digits & 0x1FF == 0xFF)  # as in 25e3, or 20260131T0930


@inline
def is_one_word(data: Bytes, start: int, length: int) -> bool:
    """Letters and digits, with one hyphen at most, that are not to be taken for a number, a time or an address."""
    own, letters, digits = _masks(data, start, length)
    hyphens = own & equal_mask(data, start, MINUS)
    is_whole = (letters | digits | hyphens == own) & (hyphens & hyphens - 1 == 0) & (length <= BLOCK)
    may_be_number = (letters == 0) | ((digits & 1 != 0) & (length <= SHORT_POWER))
    may_be_time = (digits & 0xFF == 0xFF) & (byte_at(data, start + 8) == _T)
    return is_whole & (not may_be_number | may_be_time)


@inline
def _masks(data: Bytes, start: int, length: int) -> tuple[int, int, int]:
    """Of a word's bytes, its letters and its digits. All are empty if it is longer than a block."""
    own = (1 << length) - 1 if length <= BLOCK else 0
    return own, own & ~outside_mask(data, start, _A, _Z), own & ~outside_mask(data, start, ZERO, NINE)


@rare
def spell(data: Bytes, top: int, cell: np.record, spelling: int) -> tuple[int, int, int]:
    """The span of a value's one spelling, but for folding, and the new top. A missing value's is empty."""
    start, end = trimmed(data, cell.start, cell.start + cell.length, spelling != VERBATIM)
    word = class_of_word(data, start, end - start)
    if word == BOOLEAN:
        put_word(data, top, word_at(data, start) | LOWER_CASE)
        return top, top + end - start, top + end - start
    if spelling != VERBATIM and (word == NO_VALUE or (word == SELDOM_A_VALUE and spelling != LITERAL)):
        return start, start, top
    if spelling == VERBATIM:
        point = _end_of_digits(data, start + (peek(data, start, end) == MINUS), end)
        is_whole = start < point == end - 2 and byte_at(data, point) == POINT and byte_at(data, end - 1) == ZERO
        return start, point if is_whole else end, top
    if peek(data, start + 4, end) == MINUS:
        seconds, nanoseconds, shown = read_time(data, start, end, EITHER_ORDER)
        if seconds != NO_TIME and not shown:
            stop = write_time(data, top, seconds, nanoseconds)
            return top, stop, stop
    if _is_time_of_day(data, start, end):
        return start, _without_zeros(data, start + 8, end), top
    return _spell_number(data, start, end, top, cell.type == NUMERAL)


@inline
def _spell_number(data: Bytes, start: int, end: int, top: int, is_numeral: bool) -> tuple[int, int, int]:
    """Without an exponent or idle zeros. In text, `1.10` may be a version and `12e3` a code, so those stay."""
    first = start + (peek(data, start, end) == MINUS)
    point = _end_of_digits(data, first, end)
    last = _end_of_digits(data, point + 1, end) if peek(data, point, end) == POINT else point
    if point == first or last == point + 1:
        return start, end, top
    if last == end:
        stop = _without_zeros(data, point, end)
        is_zero = stop == first + 1 and byte_at(data, first) == ZERO
        return first if is_zero and is_numeral else start, stop if is_numeral or stop == point else end, top
    exponent, after = read_exponent(data, last, end)
    is_marked = is_numeral or last > point or not is_digit(byte_at(data, last + 1))
    if byte_at(data, last) | 0x20 != LETTER_E or after < end or not is_marked or byte_at(data, first) == ZERO:
        return start, end, top
    if max(abs(exponent), last - first) > _FURTHEST_POINT:
        return start, end, top
    stop = _write_shifted(data, first, point, last, exponent, copy_bytes(data, start, first - start, data, top))
    return top, stop, stop


@inline
def _write_shifted(data: Bytes, first: int, point: int, last: int, exponent: int, at: int) -> int:
    """Write the digits from `first` to `last`, times a power of ten, in full."""
    count, units, written_point = last - first - (last > point), point - first - 1 + exponent, 0
    for place in range(min(units, 0), max(count, units + 1)):
        data[at] = byte_at(data, first + place + (first + place >= point)) if 0 <= place < count else ZERO
        at += 1
        if place == units:
            data[at], written_point, at = POINT, at, at + 1
    return _without_zeros(data, written_point, at)


@inline
def _is_time_of_day(data: Bytes, start: int, end: int) -> bool:
    """With a fraction of a second."""
    has_colons = peek(data, start + 2, end) == _COLON == peek(data, start + 5, end)
    return has_colons and peek(data, start + 8, end) == POINT and _end_of_digits(data, start + 9, end) == end


@rare
def _end_of_digits(data: Bytes, at: int, end: int) -> int:
    while is_digit(peek(data, at, end)):
        at += 1
    return at


@rare
def _without_zeros(data: Bytes, point: int, end: int) -> int:
    """Where a fraction ends without its last zeros, or without its point if it has nothing else."""
    while end > point and byte_at(data, end - 1) == ZERO:
        end -= 1
    return point if end == point + 1 else end
