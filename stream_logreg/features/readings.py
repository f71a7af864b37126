"""A cell as features. Each `put_` gives a verdict, the end of the entries, and the new top."""

import numpy as np

from stream_logreg.features.addresses import put_address
from stream_logreg.features.bindings import LOOSE, NEW, Context
from stream_logreg.features.entries import Output, first_alike, keep_once, put_entry
from stream_logreg.features.fields import (
    ANY,
    CATEGORY,
    DATE,
    DAY_FIRST,
    FOLDED,
    MONTH_FIRST,
    NUMBER,
    NUMBER_SHAPE,
    OTHER_SHAPE,
    TIME_SHAPE,
    VERBATIM,
)
from stream_logreg.features.missing import is_missing, trimmed
from stream_logreg.features.spelling import is_one_word, spell
from stream_logreg.features.time_readings import put_time
from stream_logreg.features.times import UNCLEAR_DATE, read_time, time_in_number
from stream_logreg.features.unclear import is_unclear_number, may_be_number, mentions_number
from stream_logreg.features.unicode import folded_key
from stream_logreg.features.words import count_unspaced, put_words
from stream_logreg.formats.numbers import is_code, parse_value
from stream_logreg.native.arrays import PADDING, Bytes, Table
from stream_logreg.native.calendar import NO_TIME
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word
from stream_logreg.native.spans import LOWER_CASE, NEWLINE, SPACE, copy_bytes, find_any, hash_ascii, hash_bytes
from stream_logreg.records.batch import CENTRED, INDICATOR, UNCENTRED
from stream_logreg.records.causes import (
    ACCEPTED,
    BAD_TIME,
    INFINITE,
    LONG_NAME,
    MAX_NAME_BYTES,
    NO_ROOM,
    NOT_A_NUMBER,
    OPEN_ORDER,
    UNCLEAR_NUMBER,
    UNCLEAR_ORDER,
)
from stream_logreg.records.cells import CODE, NAMED, NUMERAL, STRING
from stream_logreg.records.names import ROOT, NameArrays
from stream_logreg.records.readings import BARE, NAMESPACED, SLOPE, VALUE

_EQUALS = ord("=")
_LONGEST_WHOLE = 256  # bytes of a value that has parts, for it to be a category as well
_LEAST_CHARACTERS = 5  # of prose without spaces
_ROOM_FOR_A_NAME = MAX_NAME_BYTES + 4 * PADDING


@inline
def put_value(
    data: Bytes, cell: np.record, binding: np.record, context: Context, out: Output, used: int, top: int
) -> tuple[int, int, int]:
    if cell.type == NAMED:
        cause, used = put_sparse(data, cell, binding, out, used)
        return cause, used, top
    if binding.use == NUMBER:
        number, cause = number_of(data, cell, context.rules[0])
        return cause, used if np.isnan(number) else put_number(number, binding, out.entries, used), top
    if top + 2 * cell.length + _ROOM_FOR_A_NAME > len(data):
        return NO_ROOM, used, top
    if binding.use == NEW or binding.use == LOOSE:  # noqa: SIM109
        return _put_loose(data, cell, binding, context.names, context.rules[0], out, used, top)
    if binding.use == ANY or binding.use == DATE:  # noqa: SIM109
        return _put_by_shape(data, cell, binding, context, out, used, top)
    if binding.use == CATEGORY:
        return _put_category(data, cell, binding, context.unicode, out, used, top)
    start, end = as_word(cell.start), as_word(cell.start + cell.length)
    if binding.spelling != VERBATIM:
        start, end, top = spell(data, top, cell, binding.spelling)
    used, top = put_words(data, start, end, binding, context, out, used, top)
    return ACCEPTED, used, top


@rare
def _put_by_shape(
    data: Bytes, cell: np.record, binding: np.record, context: Context, out: Output, used: int, top: int
) -> tuple[int, int, int]:
    """The value alone says what it is: missing, a number, a time, an address, prose or a category."""
    rules, field, is_date = context.rules[0], context.fields.rows[binding.field], binding.use == DATE
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    number, cause = number_of(data, cell, rules)
    if cause == ACCEPTED and np.isnan(number):
        return ACCEPTED, used, top
    if cell.type == NUMERAL or (cause == ACCEPTED and (field.is_numeric or not _is_code(data, cell, start, end))):
        seconds = time_in_number(number, is_date) if is_date or binding.is_time else NO_TIME
        if seconds != NO_TIME:
            return ACCEPTED, put_time(seconds, 0, binding, context, out, used), top
        return BAD_TIME if is_date else cause, put_number(number, binding, out.entries, used), top
    if field.is_numeric and mentions_number(data, start, end):
        return UNCLEAR_NUMBER, used, top
    if field.shape == NUMBER_SHAPE and cause == NOT_A_NUMBER and not is_date and is_unclear_number(data, start, end):
        return UNCLEAR_NUMBER, used, top
    if is_date or (rules.derives and not is_one_word(data, start, end - start)):
        order = rules.date_order or field.date_order
        seconds, _, shown = read_time(data, start, end, order)
        if not order and shown & (DAY_FIRST | MONTH_FIRST | UNCLEAR_DATE) and (is_date or field.shape == TIME_SHAPE):
            if rules.learning and not context.progress[0].has_sought_orders:
                return OPEN_ORDER, used, top
            if shown & UNCLEAR_DATE:
                if is_date or not 0 < context.progress[0].first_unordered <= binding.field:
                    return UNCLEAR_ORDER, used, top
                field.shape = OTHER_SHAPE
        if seconds != NO_TIME:
            return ACCEPTED, put_time(seconds, shown, binding, context, out, used), top
        if is_date:
            return BAD_TIME, used, top
        first, used = used, put_address(data, start, end, binding, out, used)
        if used == first and _is_prose(data, start, end):
            used, top = put_words(data, start, end, binding, context, out, used, top)
        if used == out.limit or (used > first and end - start > _LONGEST_WHOLE):
            return ACCEPTED, used, top
    return _put_category(data, cell, binding, context.unicode, out, used, top)


@rare
def shape_of(data: Bytes, cell: np.record, rules: np.record) -> int:
    """Of a value that is not missing."""
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    if cell.type == NUMERAL or number_of(data, cell, rules)[1] == ACCEPTED or may_be_number(data, start, end):
        return OTHER_SHAPE if cell.type != NUMERAL and _is_code(data, cell, start, end) else NUMBER_SHAPE
    return OTHER_SHAPE if read_time(data, start, end, DAY_FIRST)[0] == NO_TIME else TIME_SHAPE


@inline
def _is_code(data: Bytes, cell: np.record, start: int, end: int) -> bool:
    return cell.type == CODE or is_code(data, start, end)


@rare
def _put_category(
    data: Bytes, cell: np.record, binding: np.record, unicode: Table, out: Output, used: int, top: int
) -> tuple[int, int, int]:
    start, end, top = spell(data, top, cell, binding.spelling)
    if end - start > MAX_NAME_BYTES:
        return LONG_NAME, used, top
    if end > start:
        key = _category_key(data, start, end, binding, unicode)
        put_entry(out.entries, used, key, 1.0, INDICATOR, VALUE, binding.field, start, end - start)
        used = keep_once(out, used) if cell.listed or binding.is_item else used + 1
    return ACCEPTED, used, top


@inline
def _is_prose(data: Bytes, start: int, end: int) -> bool:
    second = find_any(data, start, end, SPACE, NEWLINE, SPACE) + 1
    has_three_words = second < end and find_any(data, second, end, SPACE, NEWLINE, SPACE) < end
    return has_three_words or count_unspaced(data, start, end, _LEAST_CHARACTERS) == _LEAST_CHARACTERS


@inline
def number_of(data: Bytes, cell: np.record, rules: np.record) -> tuple[float, int]:
    """NaN if the value is missing, and a cause if it is bad."""
    number, cause = (cell.number, ACCEPTED) if cell.type == NUMERAL else _number_in_text(data, cell, rules)
    return number, INFINITE if np.isinf(number) else cause


@inline
def put_number(number: float, binding: np.record, entries: Table, used: int) -> int:
    return put_entry(entries, used, binding.key, number, CENTRED, SLOPE, binding.field, 0, 0)


@inline
def put_sparse(data: Bytes, cell: np.record, binding: np.record, out: Output, used: int) -> tuple[int, int]:
    """A cell that brings its own name. Returns the verdict, and the end of the entries."""
    seed, reading = (0, BARE) if cell.name == ROOT else (binding.key + NAMESPACED, NAMESPACED)
    cause, stop = _put_named(data, cell.start, cell.length, cell.number, seed, reading, binding.field, out, used)
    if stop == used or binding.spelling == VERBATIM:
        return cause, stop if stop == used else keep_once(out, used)
    first = first_alike(out, used)
    return (ACCEPTED, stop) if first == used else (_add_to(out.entries[first], cell.number), used)


@inline
def _add_to(entry: np.record, number: float) -> int:
    """A repeated feature is summed, as in Vowpal Wabbit."""
    if np.isinf(entry.value + number):
        return INFINITE
    entry.value += number
    entry.scaling = INDICATOR if entry.value == 1 else UNCENTRED
    return ACCEPTED


@inline
def _put_named(
    data: Bytes, start: int, length: int, number: float, seed: int, reading: int, field: int, out: Output, used: int
) -> tuple[int, int]:
    if np.isinf(number) or length > MAX_NAME_BYTES:
        return INFINITE if np.isinf(number) else LONG_NAME, used
    if not abs(number) > 0:  # zero is what an absent value means
        return ACCEPTED, used
    key, scaling = hash_bytes(data, start, length, seed), INDICATOR if number == 1 else UNCENTRED
    return ACCEPTED, put_entry(out.entries, used, key, number, scaling, reading, field, start, length)


@rare
def _put_loose(
    data: Bytes,
    cell: np.record,
    binding: np.record,
    names: NameArrays,
    rules: np.record,
    out: Output,
    used: int,
    top: int,
) -> tuple[int, int, int]:
    """A value with no field of its own is a sparse feature: `name` for a number, and otherwise `name=value`."""
    row, (number, cause) = names.rows[cell.name], number_of(data, cell, rules)
    is_number = cause != NOT_A_NUMBER and (cell.type != STRING or binding.spelling != VERBATIM)
    start, end, top = (0, 0, top) if is_number else spell(data, top, cell, binding.spelling)
    if row.length + end - start > MAX_NAME_BYTES:
        return LONG_NAME, used, top
    stop = copy_bytes(names.text, row.start, row.length, data, top)
    if not is_number:
        data[stop], number = _EQUALS, 1.0 if end > start else 0.0
        stop = copy_bytes(data, start, end - start, data, stop + 1)
    cause, after = _put_named(data, top, stop - top, number, 0, BARE, binding.field, out, used)
    return cause, keep_once(out, used) if after > used else used, stop


@rare
def _number_in_text(data: Bytes, cell: np.record, rules: np.record) -> tuple[float, int]:
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    number, is_number = parse_value(data, start, end, rules.point, rules.thousands)
    if is_number:
        return number, ACCEPTED
    return np.nan, ACCEPTED if is_missing(data, start, end) else NOT_A_NUMBER


@inline
def _category_key(data: Bytes, start: int, end: int, binding: np.record, unicode: Table) -> int:
    key, is_ascii = hash_ascii(data, start, end - start, binding.key + VALUE, LOWER_CASE * (binding.spelling == FOLDED))
    return key if is_ascii or binding.spelling != FOLDED else folded_key(data, start, end, binding.key + VALUE, unicode)
