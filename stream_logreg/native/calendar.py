"""The calendar, in kernels."""

import numpy as np

from stream_logreg.native.arrays import Bytes
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at
from stream_logreg.native.numbers import MINUS, POINT, ZERO
from stream_logreg.native.spans import write_digits

NO_TIME = -(1 << 60)
DAY_SECONDS = 86_400
_COLON, _T = b":t"
_DAYS_BEFORE = np.cumsum(np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]))


@rare
def write_time(data: Bytes, at: int, seconds: int, nanoseconds: int) -> int:
    """As ISO 8601 in UTC, with no zone and no idle zeros. Midnight is just its date. Returns the text's end."""
    (year, month, day), second = date_of(seconds // DAY_SECONDS), seconds % DAY_SECONDS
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
def days_of(year: int, month: int, day: int) -> int:
    """Since 1970, or NO_TIME if there is no such date."""
    if year < 1 or not 1 <= month <= 12 or day < 1:
        return NO_TIME
    days = _days_before(year, month) + day - 1
    return days if day <= 28 or days < _days_before(year, month + 1) else NO_TIME


@rare
def _days_before(year: int, month: int) -> int:
    last = year - (month <= 2)  # the last year whose leap day has passed
    return 365 * (year - 1970) + last // 4 - last // 100 + last // 400 - 477 + _DAYS_BEFORE[month - 1]
