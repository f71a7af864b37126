"""Reading a time, however it is written: its date's numbers and names are gathered, and then put in order."""

import numpy as np

from stream_logreg.features.fields import DAY_FIRST, EITHER_ORDER, MONTH_FIRST
from stream_logreg.features.missing import trimmed
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.calendar import DAY_SECONDS, NO_TIME, days_of
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at, low_bytes, stack_array, word_at
from stream_logreg.native.numbers import COMMA, MINUS, PLUS, POINT, ZERO, parse_number
from stream_logreg.native.spans import LOWER_CASE, SPACE, is_digit, is_letter, peek, word_of
from stream_logreg.records.cells import NUMERAL

# What the text showed. The first two are DAY_FIRST and MONTH_FIRST, which a date such as 25/12/2026 proves.
NO_DATE, UNCLEAR_DATE, UNKNOWN_ZONE = 4, 8, 16

_PARTS = np.dtype(
    [
        *((name, "i8") for name in ("count", "month", "joint", "seconds", "nanoseconds", "zone", "shown")),
        ("numbers", "i8", 3),
        ("digits", "i8", 3),
    ]
)
_new_parts = stack_array(_PARTS, 1)

_LONGEST = 64
_COLON, _SLASH, _BRACKET, _T = b":/[T"
_MONTHS = b"january february march april may june july august september october november december".split()
_WEEKDAYS = b"monday tuesday wednesday thursday friday saturday sunday".split()
_NAMES = np.array([word_of(name[:8]) for name in _MONTHS + _WEEKDAYS])
_IDLE_WORDS = tuple(map(word_of, b"t z utc gmt at st nd rd th".split()))
# Hours east of UTC. CST, IST and BST are left out, since each is in wide use for several zones.
_ZONES = {
    **{b"hst": -10, b"akst": -9, b"akdt": -8, b"pst": -8, b"pdt": -7, b"mst": -7, b"mdt": -6, b"est": -5, b"edt": -4},
    **{b"wet": 0, b"west": 1, b"cet": 1, b"cest": 2, b"eet": 2, b"eest": 3, b"wat": 1, b"sast": 2, b"eat": 3},
    **{b"hkt": 8, b"sgt": 8, b"jst": 9, b"kst": 9, b"aest": 10, b"aedt": 11, b"nzst": 12, b"nzdt": 13},
}
_ZONE_ROWS = np.array([(word_of(name), 3600 * hours) for name, hours in _ZONES.items()])
_AM, _PM = word_of(b"am"), word_of(b"pm")
_LATEST_SHORT_YEAR = 68  # as in POSIX
_USUAL_EPOCHS = 6e8, 2.5e9  # from 1989 to 2049


@rare
def milliseconds_of(data: Bytes, cell: np.record) -> int:
    """Since 1970, from text that leaves no doubt or from a number. Negative if it is neither."""
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    number, is_number = (cell.number, True) if cell.type == NUMERAL else parse_number(data, start, end, POINT)
    if is_number:
        return round(1000 * _epoch_seconds(number)) if 0 <= number < 1e20 else -1
    seconds, nanoseconds, shown = read_time(data, start, end, EITHER_ORDER)
    return seconds * 1000 + nanoseconds // 1_000_000 if seconds >= 0 and shown < NO_DATE else -1


@rare
def time_in_number(number: float, is_sure: bool) -> int:
    """Seconds since 1970, from such a count or a date like 20260301. Unless it `is_sure` to be a time, a usual one."""
    if 19_000_000 < number < 21_000_000 and number == np.floor(number):
        days = days_of(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
        if days != NO_TIME:
            return days * DAY_SECONDS
    seconds = _epoch_seconds(number)
    is_time = abs(seconds) < 1e11 if is_sure else _USUAL_EPOCHS[0] <= seconds <= _USUAL_EPOCHS[1]
    return int(np.floor(seconds)) if is_time else NO_TIME


@inline
def _epoch_seconds(number: float) -> float:
    """Its size tells seconds from milli-, micro- and nanoseconds, for any date after March 1973."""
    size = abs(number)
    return number / (1.0 if size < 1e11 else 1e3 if size < 1e14 else 1e6 if size < 1e17 else 1e9)


@rare
def read_time(data: Bytes, at: int, end: int, order: int) -> tuple[int, int, int]:
    """Seconds since 1970 or NO_TIME, nanoseconds, and what the text showed. With no zone, a time is in UTC."""
    parts = _new_parts()[0]
    parts.count = parts.month = parts.joint = parts.nanoseconds = parts.zone = parts.shown = 0
    parts.seconds = -1
    while 0 <= at < end <= at + _LONGEST:
        byte = byte_at(data, at)
        if is_digit(byte):
            at = _read_number(data, at, end, parts)
        elif is_letter(byte):
            at = _read_word(data, at, end, parts)
        elif byte in (PLUS, MINUS) and parts.seconds >= 0:
            at = _read_zone(data, at, end, parts)
        elif byte == _BRACKET and parts.seconds >= 0:  # Java adds the zone's name
            at = end
        else:
            at = at + 1 if byte in (SPACE, COMMA, MINUS, POINT, _SLASH, _COLON) else -1
    days = _days(parts, order) if at == end else NO_TIME
    if days == NO_TIME:
        return NO_TIME, 0, 0
    return days * DAY_SECONDS + max(parts.seconds, 0) - parts.zone, parts.nanoseconds, parts.shown


# Each of these takes one piece of the text, and returns its end or -1.


@inline
def _read_number(data: Bytes, at: int, end: int, parts: np.record) -> int:
    number, stop = _digits(data, at, end)
    digits, after = stop - at, peek(data, stop, end)
    if parts.seconds < 0 and digits <= 2 and (after == _COLON or parts.count + (parts.month > 0) == 3):
        return _read_clock(data, number, stop, end, parts)
    if digits == 8 and not parts.count and after == _T:
        return _read_compact(data, number, stop + 1, end, parts)
    if parts.count == 3 or digits not in (1, 2, 4):
        return -1
    parts.numbers[parts.count], parts.digits[parts.count] = number, digits
    if parts.count == 0 or (parts.count == 1 and after != parts.joint):
        parts.joint = 0 if parts.count else after
    parts.count += 1
    return stop


@inline
def _read_clock(data: Bytes, hour: int, at: int, end: int, parts: np.record) -> int:
    minute = second = 0
    for place in range(2):
        if peek(data, at, end) == _COLON:
            number, stop = _digits(data, at + 1, end)
            if stop != at + 3:
                return -1
            minute, second, at = minute if place else number, number if place else 0, stop
    return _end_clock(data, hour, minute, second, at, end, parts)


@inline
def _read_compact(data: Bytes, date: int, at: int, end: int, parts: np.record) -> int:
    """As in 20260301T123005."""
    parts.count, parts.joint, parts.digits[0], parts.digits[1], parts.digits[2] = 3, MINUS, 4, 2, 2
    parts.numbers[0], parts.numbers[1], parts.numbers[2] = date // 10_000, date // 100 % 100, date % 100
    clock, stop = _digits(data, at, end)
    clock *= 100 if stop == at + 4 else 1
    return (
        _end_clock(data, clock // 10_000, clock // 100 % 100, clock % 100, stop, end, parts)
        if stop - at in (4, 6)
        else -1
    )


@rare
def _end_clock(data: Bytes, hour: int, minute: int, second: int, at: int, end: int, parts: np.record) -> int:
    if peek(data, at, end) in (POINT, COMMA) and is_digit(peek(data, at + 1, end)):
        at, worth = at + 1, 100_000_000
        while is_digit(peek(data, at, end)):
            parts.nanoseconds += worth * (byte_at(data, at) - ZERO)
            worth, at = worth // 10, at + 1
    parts.seconds = (hour * 60 + minute) * 60 + second
    return at if (hour < 24 and minute < 60 and second <= 60) or parts.seconds == DAY_SECONDS else -1


@inline
def _read_word(data: Bytes, at: int, end: int, parts: np.record) -> int:
    stop = at
    while is_letter(peek(data, stop, end)):
        stop += 1
    length = min(stop - at, 8)
    word = low_bytes(word_at(data, at) | LOWER_CASE, length)
    if word in _IDLE_WORDS:
        return stop
    if word in (_AM, _PM) and 3600 <= parts.seconds < 13 * 3600:
        parts.seconds = parts.seconds % (DAY_SECONDS // 2) + DAY_SECONDS // 2 * (word == _PM)
        return stop
    for number in range(len(_NAMES) if length >= 3 else 0):
        if low_bytes(_NAMES[number], length) == word and (number >= 12 or not parts.month):
            parts.month = number + 1 if number < 12 else parts.month
            return stop
    if parts.seconds < 0 or length not in (3, 4) or byte_at(data, stop - 1) != _T:
        return -1
    for row in range(len(_ZONE_ROWS)):
        if _ZONE_ROWS[row, 0] == word:
            parts.zone = parts.zone or _ZONE_ROWS[row, 1]  # an offset before it is surer
            return stop
    parts.shown |= UNKNOWN_ZONE
    return stop


@inline
def _read_zone(data: Bytes, at: int, end: int, parts: np.record) -> int:
    """`+02`, `+0200` or `+02:00`."""
    number, stop = _digits(data, at + 1, end)
    hours, minutes, is_whole = number, 0, stop - at in (2, 3)
    if stop - at == 5:
        hours, minutes, is_whole = number // 100, number % 100, True
    elif peek(data, stop, end) == _COLON:
        minutes, after = _digits(data, stop + 1, end)
        is_whole, stop = is_whole and after == stop + 3, after
    parts.zone = (hours * 60 + minutes) * (60 if byte_at(data, at) == PLUS else -60)
    return stop if is_whole and hours < 24 and minutes < 60 else -1


@rare
def _digits(data: Bytes, at: int, end: int) -> tuple[int, int]:
    number, end = 0, min(end, at + 9)
    while is_digit(peek(data, at, end)):
        number, at = 10 * number + byte_at(data, at) - ZERO, at + 1
    return number, at


@inline
def _days(parts: np.record, order: int) -> int:
    """Since 1970, or NO_TIME. It is 0 for a time of day alone, and where the day and the month can't be told apart."""
    numbers, digits, has_clock = parts.numbers, parts.digits, parts.seconds >= 0
    if has_clock and not (parts.count or parts.month):
        parts.shown |= NO_DATE
        return 0
    if parts.month and parts.count == 2:
        year = 0 if digits[0] == 4 else 1
        return days_of(_year(numbers[year], digits[year]), parts.month, numbers[1 - year])
    if parts.month or parts.count < 3 or parts.joint not in (MINUS, POINT, _SLASH):
        return NO_TIME
    if digits[0] == 4:
        return days_of(numbers[0], numbers[1], numbers[2])
    if digits[2] == 2 and not (
        has_clock or parts.joint == _SLASH or (parts.joint == POINT and digits[0] + digits[1] == 4)
    ):
        return NO_TIME  # more likely a version or a code
    year = _year(numbers[2], digits[2])
    day_first, month_first = days_of(year, numbers[1], numbers[0]), days_of(year, numbers[0], numbers[1])
    if (day_first == NO_TIME) != (month_first == NO_TIME):
        parts.shown |= DAY_FIRST if month_first == NO_TIME else MONTH_FIRST
        return max(day_first, month_first)
    if day_first != month_first and order == EITHER_ORDER and parts.joint != POINT:
        parts.shown |= UNCLEAR_DATE
        return 0
    return month_first if order == MONTH_FIRST else day_first


@inline
def _year(number: int, digits: int) -> int:
    if digits != 2:
        return number if digits == 4 else 0
    return number + (2000 if number <= _LATEST_SHORT_YEAR else 1900)


@kernel
def note_date_orders(data: Bytes, cells: Table, orders: Integers) -> None:
    """Add to each name's entry the orders that these cells prove."""
    for at in range(len(cells)):
        start, end = trimmed(data, cells[at].start, cells[at].start + cells[at].length, True)
        orders[cells[at].name] |= read_time(data, start, end, EITHER_ORDER)[2] & (DAY_FIRST | MONTH_FIRST)
