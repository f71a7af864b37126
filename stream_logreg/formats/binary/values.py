"""Writing the cells of values that have no text of their own, named as JSON's would be.

A value's place is the name of its field and NAMED, or the name of its list and its index there.
"""

from typing import NamedTuple

import numpy as np

from stream_logreg.formats.json.paths import item_path
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.calendar import DAY_SECONDS, write_time
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import (
    as_word,
    byte_at,
    item,
    low_product,
    put_word,
    shift_right,
    trailing_zeros,
    wrapping_sum,
)
from stream_logreg.native.numbers import MINUS, POINT, ZERO, parse_number
from stream_logreg.native.spans import ONES, copy_bytes, word_of, write_integer
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.records.causes import (
    BROKEN,
    LONG_NAME,
    MAX_NAME_BYTES,
    MAX_RECORD_FEATURES,
    NO_ROOM,
    NO_ROOM_FOR_NAMES,
    NOT_UTF8,
    TOO_MANY_FEATURES,
)
from stream_logreg.records.cells import NUMERAL, STRING, VOID, put_cell
from stream_logreg.records.names import ROOT, NameArrays, NameTable, meet_name

NAMED = -1
_ROOM = 3 * MAX_NAME_BYTES  # for a name, and any value's text but that of bytes
_MOST_STEPS = 16 * MAX_RECORD_FEATURES  # since a few bytes can stand for any number of nulls
_LONGEST_DECIMAL, _LARGEST_SCALE = 64, 200  # bytes, and digits
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999
_TRUE, _FALSE = word_of(b"true"), word_of(b"false")
_DOT, _BRACKET, _PADDING = b".[="
_BASE64 = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8).copy()
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8).copy()
_STATE = np.dtype([(name, "i8") for name in ("first", "used", "top", "cause", "steps", "last_item")])


class Writer(NamedTuple):
    data: Bytes
    cells: Table
    names: NameArrays
    state: Table  # the record's first cell, the ends of the cells and the text, and the verdict


def new_writer(data: Bytes, top: int, cells: Table, names: NameTable) -> Writer:
    state = np.zeros(1, _STATE)
    state["top"] = top
    return Writer(data, cells, names.arrays, state)


@inline
def begin_record(out: Writer, cause: int) -> None:
    state = item(out.state, 0)
    state.first, state.cause, state.steps = state.used, cause, 0


@inline
def may_go_on(out: Writer) -> bool:
    """To be asked before each value."""
    state = item(out.state, 0)
    state.steps += 1
    if state.top + _ROOM > len(out.data) or state.used == len(out.cells):
        fail(out, NO_ROOM)
    if state.steps > _MOST_STEPS or state.used - state.first > MAX_RECORD_FEATURES:
        fail(out, TOO_MANY_FEATURES)
    return not state.cause


@inline
def fail(out: Writer, cause: int) -> None:
    state = item(out.state, 0)
    state.cause = state.cause or cause


@inline
def own_name(out: Writer, name: int, place: int) -> int:
    """Of a number, an object or a list. In a list, other values have the list's name."""
    return name if place == NAMED else _item_name(out, name, place)


@rare
def _item_name(out: Writer, name: int, place: int) -> int:
    state = out.state[0]
    found = item_path(out.data, place, state.top, out.names, name, state.last_item if place else 0)
    if found < 0:
        fail(out, NO_ROOM_FOR_NAMES)
    state.last_item = max(found, ROOT)
    return state.last_item


@rare
def member_name(out: Writer, parent: int, text: Bytes, start: int, end: int) -> int:
    row, top = out.names.rows[parent], out.state[0].top
    if row.length + 1 + end - start > MAX_NAME_BYTES:
        fail(out, LONG_NAME)
        return parent
    at = copy_bytes(out.names.text, row.start, row.length, out.data, top)
    out.data[at] = _DOT
    at = copy_bytes(text, start, end - start, out.data, at + (parent != ROOT))
    found = meet_name(out.names, out.data, top, at - top)
    if found < 0:
        fail(out, NO_ROOM_FOR_NAMES)
    return max(found, ROOT)


@inline
def new_serial(out: Writer) -> int:
    """For a map, by which its keys are seen to repeat."""
    out.names.counters[0].cells_seen += 1
    return out.names.counters[0].cells_seen - 1


@rare
def key_name(out: Writer, parent: int, start: int, end: int, serial: int) -> int:
    """Of a map's key. If it repeats, the earlier value is dropped."""
    if not is_utf8(out.data, start, end):
        fail(out, NOT_UTF8)
    name, state = member_name(out, parent, out.data, start, end), out.state[0]
    if out.names.rows[name].met_at == serial and not state.cause:
        state.steps += state.used - state.first
        for at in range(state.first, state.used):
            out.cells[at].type = VOID if _is_within(out.names, out.cells[at].name, name) else out.cells[at].type
    out.names.rows[name].met_at = serial
    return name


@inline
def _is_within(names: NameArrays, inner: int, outer: int) -> bool:
    a, b = names.rows[inner], names.rows[outer]
    if a.length <= b.length or names.text[a.start + b.length] not in (_DOT, _BRACKET):
        return inner == outer
    for at in range(b.length):  # noqa: SIM110
        if names.text[a.start + at] != names.text[b.start + at]:
            return False
    return True


@inline
def _put(out: Writer, name: int, place: int, cell_type: int, start: int, end: int, number: float) -> None:
    state = item(out.state, 0)
    state.used, state.top = put_cell(out.cells, state.used, name, cell_type, start, end, number), max(state.top, end)
    item(out.cells, state.used - 1).listed = place != NAMED


@inline
def put_text(out: Writer, name: int, place: int, start: int, end: int) -> None:
    if end > start:
        _put(out, name, place, STRING, start, end, 1.0)


@inline
def put_string(out: Writer, name: int, place: int, start: int, end: int) -> None:
    if not is_utf8(out.data, start, end):
        fail(out, NOT_UTF8)
    put_text(out, name, place, start, end)


@inline
def put_symbol(out: Writer, name: int, place: int, text: Bytes, start: int, end: int) -> None:
    top = item(out.state, 0).top
    put_text(out, name, place, top, copy_bytes(text, start, min(end - start, MAX_NAME_BYTES), out.data, top))


@inline
def put_boolean(out: Writer, name: int, place: int, value: bool) -> None:
    top = item(out.state, 0).top
    put_word(out.data, top, _TRUE if value else _FALSE)
    put_text(out, name, place, top, top + 5 - value)


@inline
def put_float(out: Writer, name: int, place: int, value: float) -> None:
    if not np.isnan(value):
        name = own_name(out, name, place)
        item(out.names.rows, name).lacks_text = True
        _put(out, name, place, NUMERAL, 0, 0, value)


@inline
def put_integer(out: Writer, name: int, place: int, value: int, is_unsigned: bool) -> None:
    """With its digits, since an id may have more than a float does."""
    name, top = own_name(out, name, place), item(out.state, 0).top
    if value >= 0:
        _put(out, name, place, NUMERAL, top, write_integer(out.data, top, value), float(value))
    else:
        _put_numeral(out, name, place, _write_negative_bits(out.data, top, value, is_unsigned))


@inline
def room_for_plain(out: Writer) -> int:
    """How many values can be written with no more checks, by `put_small` or with no new text."""
    state = item(out.state, 0)
    return min(len(out.cells) - state.used, (len(out.data) - state.top - _ROOM) >> 3)


@inline
def put_small(data: Bytes, cells: Table, used: int, top: int, name: int, value: int) -> tuple[int, int]:
    """From 0 to 99,999,999. Its eight digits are made at once, by halving each group. Returns the new ends."""
    fours = value // 10_000 | value % 10_000 << 32
    hundreds = fours * 10_486 >> 20 & 0x7F0000007F
    twos = hundreds | fours - 100 * hundreds << 16
    tens = twos * 103 >> 10 & 0x000F000F000F000F
    digits = tens | twos - 10 * tens << 8
    put_word(data, top, digits | ZERO * ONES)
    start = top + (trailing_zeros(digits | 1 << 56) >> 3)
    return put_cell(cells, used, name, NUMERAL, start, top + 8, float(value)), top + 8


@rare
def _write_negative_bits(data: Bytes, at: int, value: int, is_unsigned: bool) -> int:
    size = value if is_unsigned else wrapping_sum(~value, 1)
    data[at], at, tens = MINUS, at + (not is_unsigned), shift_right(size, 1) // 5
    at = write_integer(data, at, tens) if tens else at
    data[at] = ZERO + wrapping_sum(size, low_product(tens, -10))
    return at + 1


@rare
def _put_numeral(out: Writer, name: int, place: int, end: int) -> None:
    top = out.state[0].top
    _put(out, name, place, NUMERAL, top, end, parse_number(out.data, top, end, POINT)[0])


@rare
def put_decimal(out: Writer, name: int, place: int, start: int, end: int, scale: int) -> None:
    """From a whole number in two's complement, with its highest byte first."""
    if end - start > _LONGEST_DECIMAL or abs(scale) > _LARGEST_SCALE:
        return fail(out, BROKEN)
    name, data, top, size = own_name(out, name, place), out.data, out.state[0].top, end - start
    is_negative, digits_end = size > 0 and byte_at(data, start) >= 0x80, top + MAX_NAME_BYTES
    carry, at = as_word(is_negative + 0), digits_end
    for index in range(size - 1, -1, -1):  # its magnitude goes after the digits
        carry += byte_at(data, start + index) ^ 0xFF * is_negative
        data[digits_end + index], carry = carry & 0xFF, carry >> 8
    for _ in range(-scale):
        data[at - 1], at = ZERO, at - 1
    count, has_more = 0, True
    while has_more or count <= scale:
        if count == scale > 0:
            data[at - 1], at = POINT, at - 1
        data[at - 1], has_more = _divide_by_ten(data, digits_end, size)
        count, at = count + 1, at - 1
    data[top] = MINUS
    return _put_numeral(out, name, place, copy_bytes(data, at, digits_end - at, data, top + is_negative))


@inline
def _divide_by_ten(data: Bytes, start: int, size: int) -> tuple[int, bool]:
    """Returns the last digit, and whether anything is left."""
    rest = left = 0
    for at in range(start, start + size):
        rest = rest << 8 | byte_at(data, at)
        data[at], left, rest = rest // 10, left | rest // 10, rest % 10
    return ZERO + rest, left != 0


@rare
def put_moment(out: Writer, name: int, place: int, seconds: int, nanoseconds: int) -> None:
    """One that no calendar has, such as the largest number for "never", is missing."""
    if _FIRST_SECOND <= seconds <= _LAST_SECOND and 0 <= nanoseconds < 10**9:
        top = out.state[0].top
        put_text(out, name, place, top, write_time(out.data, top, seconds, nanoseconds))


@rare
def put_time_of_day(out: Writer, name: int, place: int, seconds: int, nanoseconds: int) -> None:
    if 0 <= seconds < DAY_SECONDS:
        top = out.state[0].top
        end = write_time(out.data, top, seconds, nanoseconds + 1 * (not seconds and not nanoseconds))
        put_text(out, name, place, top + 11, end if nanoseconds else top + 19)  # without its date


@rare
def put_uuid(out: Writer, name: int, place: int, start: int) -> None:
    at = top = out.state[0].top
    for index in range(16):
        out.data[at], byte = MINUS, byte_at(out.data, start + index)
        at += index in (4, 6, 8, 10)
        out.data[at], out.data[at + 1], at = _HEX[byte >> 4], _HEX[byte & 15], at + 2
    put_text(out, name, place, top, at)


@rare
def put_base64(out: Writer, name: int, place: int, start: int, end: int) -> None:
    at = top = out.state[0].top
    if top + 2 * (end - start) + _ROOM > len(out.data):
        return fail(out, NO_ROOM)
    for first in range(start, end, 3):
        count, bits = min(end - first, 3), 0
        for index in range(3):
            bits = bits << 8 | byte_at(out.data, first + index) * (index < count)
        for index in range(4):
            out.data[at + index] = _BASE64[bits >> 18 - 6 * index & 63] if index <= count else _PADDING
        at += 4
    return put_text(out, name, place, top, at)
