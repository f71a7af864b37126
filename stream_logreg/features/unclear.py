"""Values that could be read in two ways, such as `2,500` among numbers. None is guessed at."""

import numpy as np

from stream_logreg.formats.numbers import NO_MARK, parse_written
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import COMMA, POINT
from stream_logreg.native.spans import LOWER_CASE, SPACE, find, is_digit, is_letter, word_of

_LONGEST_UNIT = 8  # bytes
# These need no space before them. Other letters may well make a code, such as 221B or 15056BL.
_UNITS = np.array(
    [word_of(unit) for unit in b"kg mg lb lbs oz km cm mm mi ft ms sec min hr hrs kb mb gb tb ml px mph kwh".split()]
)


@rare
def is_unclear_number(data: Bytes, start: int, end: int) -> bool:
    """Of text that could not be read as a number: whether it is one with a lone comma, or with a unit after it."""
    unit = end
    while unit > start and byte_at(data, unit - 1) != SPACE:
        unit -= 1
    has_unit = unit > start and end - unit <= _LONGEST_UNIT and (is_letter(data[unit]) or data[unit] >= 0x80)
    amount_end = unit - 1 if has_unit else _before_known_unit(data, start, end)
    return may_be_number(data, start, end) or (amount_end < end and may_be_number(data, start, amount_end))


@inline
def _before_known_unit(data: Bytes, start: int, end: int) -> int:
    """Where a last word such as the `kg` of `12kg` starts, or `end`."""
    at = end
    while at > start and is_letter(byte_at(data, at - 1)):
        at -= 1
    word, found = low_bytes(word_at(data, at) | LOWER_CASE, min(end - at, 8)), end
    for unit in _UNITS:
        found = at if unit == word else found
    return found


@rare
def mentions_number(data: Bytes, start: int, end: int) -> bool:
    """As `12kg`, `<5` and `about 3` do. A code such as `A12` does not."""
    has_digit = False
    for at in range(start, end):
        has_digit |= is_digit(byte_at(data, at))
    return has_digit and (not is_letter(byte_at(data, start)) or find(data, start, end, SPACE) < end)


@rare
def may_be_number(data: Bytes, start: int, end: int) -> bool:
    """By the marks that it shows, or with a comma for thousands."""
    for thousands in (NO_MARK, COMMA):
        number, is_number = parse_written(data, start, end, POINT, thousands)
        if is_number and np.isfinite(number):
            return True
    return False
