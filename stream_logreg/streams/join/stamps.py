"""Each record's id as a hash, and its time in milliseconds since 1970."""

import time
from collections.abc import Iterator

import numpy as np

from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import as_word
from stream_logreg.native.numbers import COMMA, MINUS, NINE, PLUS, POINT, ZERO, read_number
from stream_logreg.native.spans import SPACE, hash_bytes, peek, skip_spaces, trim_end
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import BAD_TIME, BAD_WEIGHT, NO_ID
from stream_logreg.records.chunk import Bytes, Integers, Table
from stream_logreg.records.limits import MAX_WEIGHT

NEVER, FOREVER = -(1 << 60), 1 << 60
_DAY = 86_400_000
_COLON, _T, _Z = b":tz"
_DAYS_BEFORE = np.cumsum(np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]))


def now() -> int:
    return int(time.time() * 1000)


def checked(batches: Iterator[Batch], time_field: str | None) -> Iterator[Batch]:
    """Reject the records that can't be joined."""
    for batch in batches:
        if len(batch):
            _reject(batch.records, times_of(batch, time_field), now() + _DAY)
        yield batch


def times_of(batch: Batch, time_field: str | None) -> Integers:
    """Negative where there is none."""
    if time_field is None and batch.envelopes:
        return batch.envelopes.times
    times = np.empty(len(batch), np.int64)
    _read_times(batch.records, batch.data, times)
    return times


def ids_of(batch: Batch) -> Integers:
    ids = np.empty(len(batch), np.int64)
    _hash_ids(batch.records, batch.data, ids)
    return ids


@kernel
def _reject(records: Table, times: Integers, latest: int) -> None:
    for row in range(len(records)):
        record = records[row]
        if record.cause:
            continue
        if not record.id_length:
            record.cause, record.noted_length = NO_ID, 0
        elif not 0 <= times[row] <= latest:
            record.cause, record.noted_start, record.noted_length = BAD_TIME, record.time_start, record.time_length
        elif not 0 <= record.weight <= MAX_WEIGHT:  # the decoder checks only the weights of labelled records
            record.cause, record.noted_length = BAD_WEIGHT, 0
        if record.cause:
            record.stop, record.noted_field = record.first, 0


@kernel
def _hash_ids(records: Table, data: Bytes, ids: Integers) -> None:
    for row in range(len(records)):
        ids[row] = hash_bytes(data, records[row].id_start, records[row].id_length, 0)


@kernel
def _read_times(records: Table, data: Bytes, times: Integers) -> None:
    for row in range(len(records)):
        start = as_word(records[row].time_start)
        end = trim_end(data, start, start + records[row].time_length)
        start = skip_spaces(data, start, end)
        if peek(data, start + 4, end) == MINUS:
            times[row] = _iso_time(data, start, end)
        else:
            number, at, _ = read_number(data, start, end, POINT)
            times[row] = _epoch_time(number) if start < at == end else -1


@inline
def _epoch_time(number: float) -> int:
    """Its size tells seconds from milli-, micro- and nanoseconds, for any date after March 1973."""
    if not 0 <= number < 1e20:
        return -1
    return round(number * (1e3 if number < 1e11 else 1.0 if number < 1e14 else 1e-3 if number < 1e17 else 1e-6))


@rare
def _iso_time(data: Bytes, at: int, end: int) -> int:
    """`2026-03-01`, then maybe `T12:30`, `:05`, `.250` and a zone. With no zone it is UTC."""
    days = _days(_digits(data, at, 4, end), _digits(data, at + 5, 2, end), _digits(data, at + 8, 2, end))
    if days < 0 or peek(data, at + 7, end) != MINUS:
        return -1
    if at + 10 == end:
        return days * _DAY
    hour, minute, second = _digits(data, at + 11, 2, end), _digits(data, at + 14, 2, end), 0
    mark = peek(data, at + 10, end)
    if (mark != SPACE and mark | 0x20 != _T) or peek(data, at + 13, end) != _COLON:
        return -1
    at, milliseconds = at + 16, 0
    if peek(data, at, end) == _COLON:
        second, at = _digits(data, at + 1, 2, end), at + 3
    if peek(data, at, end) in (POINT, COMMA):
        at, worth = at + 1, 100
        while ZERO <= peek(data, at, end) <= NINE:
            milliseconds, worth, at = milliseconds + worth * (peek(data, at, end) - ZERO), worth // 10, at + 1
    zone = _zone_minutes(data, skip_spaces(data, at, end), end)
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60) or zone == NEVER:
        return -1
    return days * _DAY + ((hour * 60 + minute - zone) * 60 + second) * 1000 + milliseconds


@rare
def _days(year: int, month: int, day: int) -> int:
    """Since 1970, or -1 if there is no such date."""
    if year < 1970 or not 1 <= month <= 12:
        return -1
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap and month == 2):
        return -1
    leap_days = (year - 1969) // 4 - (year - 1901) // 100 + (year - 1601) // 400 + (leap and month > 2)
    return 365 * (year - 1970) + leap_days + _DAYS_BEFORE[month - 1] + day - 1


@rare
def _zone_minutes(data: Bytes, at: int, end: int) -> int:
    """Nothing, `Z`, `+02`, `+0200` or `+02:00`. Anything else gives NEVER."""
    sign, length = peek(data, at, end), end - at
    if length == 0 or (length == 1 and sign | 0x20 == _Z):
        return 0
    hours, minutes = _digits(data, at + 1, 2, end), 0 if length == 3 else _digits(data, end - 2, 2, end)
    shaped = length in (3, 5) or (length == 6 and peek(data, at + 3, end) == _COLON)
    if sign not in (PLUS, MINUS) or not (shaped and 0 <= hours < 24 and 0 <= minutes < 60):
        return NEVER
    return (hours * 60 + minutes) * (1 if sign == PLUS else -1)


@inline
def _digits(data: Bytes, at: int, count: int, end: int) -> int:
    number = 0
    for place in range(at, at + count):
        digit = peek(data, place, end) - ZERO
        if not 0 <= digit <= 9:
            return -1
        number = 10 * number + digit
    return number
