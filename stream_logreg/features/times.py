"""Reading and writing dates and times, in kernels."""

import numpy as np

from stream_logreg.features.missing import trimmed
from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import COMMA, MINUS, PLUS, POINT, ZERO, parse_number
from stream_logreg.native.spans import SPACE, is_digit, peek, skip_spaces, word_of, write_digits
from stream_logreg.records.cells import NUMERAL

NO_TIME = -(1 << 60)
_DAY = 86_400
_COLON, _T, _Z = b":tz"
_UTC = word_of(b"UTC")
_DAYS_BEFORE = np.cumsum(np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]))


@rare
def milliseconds_of(data: Bytes, cell: np.record) -> int:
    """Since 1970, from ISO 8601 or a number. Negative if it is neither."""
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    if cell.type != NUMERAL and peek(data, start + 4, end) == MINUS:
        seconds, nanoseconds = read_time(data, start, end)
        return seconds * 1000 + nanoseconds // 1_000_000 if seconds >= 0 else -1
    number, is_number = (cell.number, True) if cell.type == NUMERAL else parse_number(data, start, end, POINT)
    if not (is_number and 0 <= number < 1e20):
        return -1
    # Its size tells seconds from milli-, micro- and nanoseconds, for any date after March 1973.
    return round(number * (1e3 if number < 1e11 else 1.0 if number < 1e14 else 1e-3 if number < 1e17 else 1e-6))


@rare
def read_time(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Seconds since 1970, or NO_TIME, and nanoseconds.

    It is `2026-03-01`, then maybe `T12:30`, `:05`, `.250` and a zone. With no zone it is UTC.
    """
    days = _days(_digits(data, at, 4, end), _digits(data, at + 5, 2, end), _digits(data, at + 8, 2, end))
    if days == NO_TIME or peek(data, at + 7, end) != MINUS:
        return NO_TIME, 0
    if at + 10 == end:
        return days * _DAY, 0
    hour, minute, second = _digits(data, at + 11, 2, end), _digits(data, at + 14, 2, end), 0
    mark = peek(data, at + 10, end)
    if (mark != SPACE and mark | 0x20 != _T) or peek(data, at + 13, end) != _COLON:
        return NO_TIME, 0
    at, nanoseconds = at + 16, 0
    if peek(data, at, end) == _COLON:
        second, at = _digits(data, at + 1, 2, end), at + 3
    if peek(data, at, end) in (POINT, COMMA):
        at, worth = at + 1, 100_000_000
        while is_digit(peek(data, at, end)):
            nanoseconds, worth, at = nanoseconds + worth * (byte_at(data, at) - ZERO), worth // 10, at + 1
    zone = _zone_minutes(data, skip_spaces(data, at, end), end)
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60) or zone == NO_TIME:
        return NO_TIME, 0
    return days * _DAY + (hour * 60 + minute - zone) * 60 + second, nanoseconds


@rare
def write_time(data: Bytes, at: int, seconds: int, nanoseconds: int) -> int:
    """As ISO 8601 in UTC, with no zone and no idle zeros. Midnight is just its date. Returns the text's end."""
    (year, month, day), second = date_of(seconds // _DAY), seconds % _DAY
    at = write_digits(data, at, year, 4)
    parts = (
        (MINUS, month),
        (MINUS, day),
        (_T ^ 0x20, second // 3600),
        (_COLON, second // 60 % 60),
        (_COLON, second % 60),
    )
    for place in range(5 if second or nanoseconds else 2):
        data[at] = parts[place][0]
        at = write_digits(data, at + 1, parts[place][1], 2)
    if nanoseconds:
        data[at] = POINT
        at = write_digits(data, at + 1, nanoseconds, 9)
        while byte_at(data, at - 1) == ZERO:
            at -= 1
    return at


@rare
def date_of(days: int) -> tuple[int, int, int]:
    """The year, month and day."""
    year = 1971 + days * 400 // 146_097  # or a little later
    while _days_before(year, 1) > days:
        year -= 1
    month = min((days - _days_before(year, 1)) // 31 + 2, 12)
    month -= _days_before(year, month) > days
    return year, month, days - _days_before(year, month) + 1


@inline
def _days(year: int, month: int, day: int) -> int:
    """Since 1970, or NO_TIME if there is no such date."""
    if year < 1 or not 1 <= month <= 12 or day < 1:
        return NO_TIME
    days = _days_before(year, month) + day - 1
    return days if day <= 28 or days < _days_before(year, month + 1) else NO_TIME


@rare
def _days_before(year: int, month: int) -> int:
    last = year - (month <= 2)  # the last year whose leap day has passed
    return 365 * (year - 1970) + last // 4 - last // 100 + last // 400 - 477 + _DAYS_BEFORE[month - 1]


@inline
def _zone_minutes(data: Bytes, at: int, end: int) -> int:
    """Nothing, `Z`, `UTC`, `+02`, `+0200` or `+02:00`. Anything else gives NO_TIME."""
    sign, length = peek(data, at, end), end - at
    if length == 0 or (length == 1 and sign | 0x20 == _Z) or (length == 3 and low_bytes(word_at(data, at), 3) == _UTC):
        return 0
    hours, minutes = _digits(data, at + 1, 2, end), 0 if length == 3 else _digits(data, end - 2, 2, end)
    shaped = length in (3, 5) or (length == 6 and peek(data, at + 3, end) == _COLON)
    if sign not in (PLUS, MINUS) or not (shaped and 0 <= hours < 24 and 0 <= minutes < 60):
        return NO_TIME
    return (hours * 60 + minutes) * (1 if sign == PLUS else -1)


@inline
def _digits(data: Bytes, at: int, count: int, end: int) -> int:
    number = 0
    for place in range(at, at + count):
        if not is_digit(peek(data, place, end)):
            return -1
        number = 10 * number + byte_at(data, place) - ZERO
    return number
