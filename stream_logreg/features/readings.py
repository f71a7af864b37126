"""A cell as the features of its field's kind. Each `put_` gives a verdict, the end of the entries, and the new top."""

import numpy as np

from stream_logreg.features.bindings import LOOSE, NEW, Context
from stream_logreg.features.entries import Output, keep_once, put_entry
from stream_logreg.features.fields import FOLDED, NUMBER, TEXT, VERBATIM
from stream_logreg.features.missing import is_missing, trimmed
from stream_logreg.features.spelling import spell
from stream_logreg.features.unicode import folded_key
from stream_logreg.features.words import put_words
from stream_logreg.formats.numbers import parse_written
from stream_logreg.native.arrays import PADDING, Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import as_word
from stream_logreg.native.numbers import POINT, parse_number
from stream_logreg.native.spans import LOWER_CASE, copy_bytes, hash_ascii, hash_bytes
from stream_logreg.records.batch import BARE, CENTRED, INDICATOR, NAMESPACED, SLOPE, UNCENTRED, VALUE
from stream_logreg.records.causes import ACCEPTED, INFINITE, LONG_NAME, MAX_NAME_BYTES, NO_ROOM, NOT_A_NUMBER
from stream_logreg.records.cells import NAMED, NUMERAL, STRING
from stream_logreg.records.names import ROOT, NameArrays

_EQUALS = ord("=")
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
    if top + 2 * (cell.length if binding.use == TEXT else 0) + _ROOM_FOR_A_NAME > len(data):
        return NO_ROOM, used, top
    if binding.use == NEW or binding.use == LOOSE:  # noqa: SIM109
        return _put_loose(data, cell, binding, context.names, context.rules[0], out, used, top)
    start, end = as_word(cell.start), as_word(cell.start + cell.length)
    if binding.use != TEXT or binding.spelling != VERBATIM:
        start, end, top = spell(data, top, cell, binding.spelling)
    if binding.use == TEXT:
        used, top = put_words(data, start, end, binding, context.unicode, out, used, top)
    elif end - start > MAX_NAME_BYTES:
        return LONG_NAME, used, top
    elif end > start:
        key = _category_key(data, start, end, binding, context.unicode)
        put_entry(out.entries, used, key, 1.0, INDICATOR, VALUE, binding.field, start, end - start)
        used = keep_once(out, used) if cell.listed else used + 1
    return ACCEPTED, used, top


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
    return _put_named(data, cell.start, cell.length, cell.number, seed, reading, binding.field, out, used)


@inline
def _put_named(
    data: Bytes, start: int, length: int, number: float, seed: int, reading: int, field: int, out: Output, used: int
) -> tuple[int, int]:
    if np.isinf(number) or length > MAX_NAME_BYTES:
        return INFINITE if np.isinf(number) else LONG_NAME, used
    if not abs(number) > 0:  # zero is what an absent value means
        return ACCEPTED, used
    key, scaling = hash_bytes(data, start, length, seed), INDICATOR if number == 1 else UNCENTRED
    put_entry(out.entries, used, key, number, scaling, reading, field, start, length)
    return ACCEPTED, keep_once(out, used)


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
    cause, used = _put_named(data, top, stop - top, number, 0, BARE, binding.field, out, used)
    return cause, used, stop


@rare
def _number_in_text(data: Bytes, cell: np.record, rules: np.record) -> tuple[float, int]:
    start, end = trimmed(data, cell.start, cell.start + cell.length, True)
    number, is_number = parse_written(data, start, end, rules.point, rules.thousands)
    if not is_number and rules.point != POINT:
        number, is_number = parse_number(data, start, end, POINT)
    if is_number:
        return number, ACCEPTED
    return np.nan, ACCEPTED if is_missing(data, start, end) else NOT_A_NUMBER


@inline
def _category_key(data: Bytes, start: int, end: int, binding: np.record, unicode: Table) -> int:
    key, is_ascii = hash_ascii(data, start, end - start, binding.key + VALUE, LOWER_CASE * (binding.spelling == FOLDED))
    return key if is_ascii or binding.spelling != FOLDED else folded_key(data, start, end, binding.key + VALUE, unicode)
