"""A cell read as its field's kind: as a number, or as a category."""

import numpy as np

from stream_logreg.features.labels import is_missing
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import MINUS, NINE, POINT, ZERO, parse_number
from stream_logreg.native.spans import LOWER_CASE, SPACE, skip_spaces, trim_end, word_of
from stream_logreg.records.causes import (
    ACCEPTED,
    INFINITE,
    NOT_A_NUMBER,
)
from stream_logreg.records.cells import NUMERAL
from stream_logreg.records.chunk import Bytes
from stream_logreg.records.limits import MAX_NAME_BYTES

_TRUE, _FALSE, _POINT_ZERO = word_of(b"true"), word_of(b"false"), word_of(b".0")


@inline
def number_of(data: Bytes, cell: np.record) -> tuple[float, int]:
    """NaN if the value is missing, and a cause if it is bad."""
    number, cause = (cell.number, ACCEPTED) if cell.type == NUMERAL else _number_in_text(data, cell.start, cell.length)
    return number, INFINITE if np.isinf(number) else cause


@rare
def _number_in_text(data: Bytes, start: int, length: int) -> tuple[float, int]:
    end = trim_end(data, start, start + length)
    number, is_number = parse_number(data, skip_spaces(data, start, end), end, POINT)
    if is_number:
        return number, ACCEPTED
    return np.nan, ACCEPTED if is_missing(data, start, end) else NOT_A_NUMBER


@inline
def is_spelled_plainly(data: Bytes, start: int, length: int) -> bool:
    """Whether a category is surely its own `spelling`, and is not too long."""
    if not 0 < length <= MAX_NAME_BYTES or byte_at(data, start) <= SPACE or byte_at(data, start + length - 1) <= SPACE:
        return False
    opening = low_bytes(word_at(data, start) | LOWER_CASE, 4)
    may_be_boolean = opening == _TRUE or opening == _FALSE & 0xFFFFFFFF
    return not may_be_boolean and byte_at(data, start + max(length - 2, 0)) != POINT


@inline
def spelling(data: Bytes, top: int, cell: np.record) -> tuple[int, int, int]:
    """A category's start and length, and the new top. It is trimmed; `TRUE` is `true`, and `41.0` is `41`."""
    start = skip_spaces(data, cell.start, cell.start + cell.length)
    length = trim_end(data, start, cell.start + cell.length) - start
    word = low_bytes(word_at(data, start) | LOWER_CASE, min(length, 8))
    if word == _TRUE or word == _FALSE:  # noqa: SIM109
        for index in range(length):
            data[top + index] = byte_at(data, start + index) | 0x20
        return top, length, top + length
    if (length > 2) & (low_bytes(word_at(data, start + max(length - 2, 0)), 2) == _POINT_ZERO):
        length -= 2 * _is_integer(data, start, start + length - 2)
    return start, length, top


@rare
def _is_integer(data: Bytes, start: int, end: int) -> bool:
    for at in range(start + (byte_at(data, start) == MINUS), end):  # noqa: SIM110
        if not ZERO <= byte_at(data, at) <= NINE:
            return False
    return True
