"""Numbers in text, plain or as spreadsheets show them: `1,234.50`, `1 234,50 €`, `(12)`, `7%`, `25 EUR`."""

from typing import NamedTuple

import numpy as np

from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import STACK_BYTES, byte_at, low_bytes, stack_bytes, word_at
from stream_logreg.native.numbers import COMMA, LETTER_E, MINUS, NINE, PLUS, POINT, ZERO, parse_number
from stream_logreg.native.spans import SPACE, find_any, is_digit, word_of
from stream_logreg.native.utf8 import read_character
from stream_logreg.records.cells import NUMERAL

_CURRENCIES = tuple(map(ord, "$€£¥₹"))
_CURRENCY_CODES = tuple(map(word_of, b"USD EUR GBP JPY INR CNY CHF CAD AUD NZD SEK NOK DKK PLN BRL MXN".split()))
_GAPS = tuple(map(ord, " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"))
_APOSTROPHES = tuple(map(ord, "'\N{RIGHT SINGLE QUOTATION MARK}"))
_MINUSES = tuple(map(ord, "-(\N{MINUS SIGN}"))
_CLOSE, _PERCENT = b")%"
_WIDE_ZERO, _WIDE_POINT = map(ord, "\N{FULLWIDTH DIGIT ZERO}\N{FULLWIDTH FULL STOP}")
SHORT_POWER = 4  # as in 25e3
NO_MARK = -2


class Marks(NamedTuple):
    point: int
    thousands: int


PLAIN_MARKS = Marks(POINT, NO_MARK)
MARKS_BY_DECIMAL = {".": Marks(POINT, COMMA), ",": Marks(COMMA, POINT)}


def numbers_in(data: Bytes, cells: Table, marks: Marks) -> Table:
    """The same cells, in which those that are numbers, and not codes, have become NUMERAL."""
    cells = cells.copy()
    _read_cells(data, cells, marks.point, marks.thousands)
    return cells


@kernel
def _read_cells(data: Bytes, cells: Table, point: int, thousands: int) -> None:
    for at in range(len(cells)):
        cell = cells[at]
        number, is_number = parse_written(data, cell.start, cell.start + cell.length, point, thousands)
        if is_number and not is_code(data, cell.start, cell.start + cell.length):
            cell.type, cell.number = NUMERAL, number


@rare
def is_code(data: Bytes, start: int, end: int) -> bool:
    """Whether text that reads as a number is more likely something else, as `02134`, `4417e052` and `inf` do."""
    at = start
    while at < end and ZERO <= data[at] <= NINE:
        at += 1
    if at == end:
        return end - start > 1 and data[start] == ZERO
    if at > start and data[at] | 0x20 == LETTER_E:
        return end - start > SHORT_POWER and ZERO <= data[at + 1] <= NINE
    return data[end - 1] > NINE and data[end - 1] < 0x80 and not _ends_in_currency(data, start, end)


@rare
def parse_value(data: Bytes, start: int, end: int, point: int, thousands: int) -> tuple[float, bool]:
    """By its source's marks or, failing that, by those that it shows itself."""
    number, is_number = parse_written(data, start, end, point, thousands)
    if is_number or (point == POINT and thousands == NO_MARK):
        return number, is_number
    return parse_written(data, start, end, POINT, NO_MARK)


@rare
def parse_written(data: Bytes, start: int, end: int, point: int, thousands: int) -> tuple[float, bool]:
    """A span's value, and whether it is a number at all."""
    number, is_number = parse_number(data, start, end, point)
    if is_number:
        return number, True
    if _ends_in_currency(data, start, end):
        end -= 4
    elif end - start > 4 and byte_at(data, start + 3) == SPACE and _is_currency(data, start):
        start += 4
    if thousands == NO_MARK and end - start <= STACK_BYTES // 2:
        point, thousands = _own_marks(data, start, end, point)
    return _parse_dressed(data, start, end, point, thousands)


@inline
def _ends_in_currency(data: Bytes, start: int, end: int) -> bool:
    return end - start > 4 and byte_at(data, end - 4) == SPACE and _is_currency(data, end - 3)


@inline
def _is_currency(data: Bytes, at: int) -> bool:
    return low_bytes(word_at(data, at), 3) in _CURRENCY_CODES


@inline
def _own_marks(data: Bytes, start: int, end: int, point: int) -> tuple[int, int]:
    """`1,234.5`, `1.234,5`, `1,234,567` and `1,5` show their marks. `1,234` does not."""
    comma = find_any(data, start, end, COMMA, COMMA, COMMA)
    if comma < end and find_any(data, comma + 1, end, POINT, COMMA, COMMA) < end:
        return POINT, COMMA
    if comma < end and find_any(data, start, comma, POINT, POINT, POINT) < comma:
        return COMMA, POINT
    is_between_digits = start < comma < end - 1 and is_digit(data[comma - 1]) and is_digit(data[comma + 1])
    if is_between_digits and not _parse_dressed(data, start, end, POINT, COMMA)[1]:
        return COMMA, NO_MARK
    return point, NO_MARK


@rare
def _read_narrow(data: Bytes, at: int, end: int, point: int) -> tuple[int, int]:
    """A character, with the full-width digits and point of East Asian keyboards as ASCII's. And its end."""
    character, after = read_character(data, at, end)
    if 0 <= character - _WIDE_ZERO <= 9:
        return character - _WIDE_ZERO + ZERO, after
    return point if character == _WIDE_POINT else character, after


@rare
def _parse_dressed(data: Bytes, at: int, end: int, point: int, separator: int) -> tuple[float, bool]:
    """The value of a cell whose thousands may be set apart by `separator`, and whether it is a number at all."""
    if end - at > STACK_BYTES // 2:
        return np.nan, False
    text = stack_bytes()
    text[0], length = PLUS, 1
    run = brackets = 0  # the digits since the last separator; the brackets that are open
    grouped = in_decimals = ended = percent = False
    while at < end:
        character, at = _read_narrow(data, at, end, point)
        digit_follows = at < end and is_digit(_read_narrow(data, at, end, point)[0])
        sets_apart = character == separator or character in _GAPS or character in _APOSTROPHES
        if ZERO <= character <= NINE and not ended:
            text[length], length, run = character, length + 1, run + (not in_decimals)
        elif character == point and not (in_decimals or ended):
            text[length], length, in_decimals = POINT, length + 1, True
        elif sets_apart and length > 1 and digit_follows and not (in_decimals or ended):
            if run != 3 if grouped else run > 3 or text[1] == ZERO:
                return np.nan, False
            run, grouped = 0, True
        elif character in _MINUSES and length == 1 and text[0] == PLUS:
            text[0], brackets = MINUS, character == _MINUSES[1]
        elif (
            character in _CURRENCIES
            or character in _GAPS
            or character == _PERCENT
            or (character == _CLOSE and length > 1)
        ):
            ended = length > 1
            percent |= character == _PERCENT and ended
            brackets -= character == _CLOSE
        elif character != PLUS or length > 1:
            return np.nan, False
    if brackets or (grouped and run != 3):
        return np.nan, False
    if percent:
        text[length], text[length + 1], text[length + 2], length = LETTER_E, MINUS, ZERO + 2, length + 3
    return parse_number(text, 0, length, POINT)
