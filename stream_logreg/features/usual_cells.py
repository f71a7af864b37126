"""The extractor's short cut: a run of plain numbers, one-word categories or sparse features."""

import numpy as np

from stream_logreg.features.bindings import NUMBERS_ARE_USUAL, WORDS_ARE_USUAL
from stream_logreg.features.entries import Output, put_entry
from stream_logreg.features.fields import ANY, SPARSE
from stream_logreg.features.readings import put_number, put_sparse
from stream_logreg.features.spelling import ascii_key, is_plain_word, plain_key
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.lanes import lane
from stream_logreg.native.machine import item
from stream_logreg.native.numbers import plain_number
from stream_logreg.native.short_numbers import four_numbers
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.causes import ACCEPTED
from stream_logreg.records.cells import NAMED, NUMERAL, STRING, UNTYPED
from stream_logreg.records.readings import VALUE


@inline
def put_usual(
    data: Bytes, cells: Table, at: int, stop: int, bindings: Table, point: int, out: Output, used: int
) -> tuple[int, int]:
    """Returns the first cell that is anything but ordinary, and the end of the entries."""
    while at < stop and item(cells, at).type == NAMED and item(bindings, item(cells, at).name).use == SPARSE:
        cause, used = put_sparse(data, item(cells, at), item(bindings, item(cells, at).name), out, used)
        if cause != ACCEPTED:
            return at, used
        at += 1
    while True:
        first = at
        at, used = _put_numbers(data, cells, at, stop, bindings, point, out.entries, used)
        at, used = _put_categories(data, cells, at, stop, bindings, out.entries, used)
        if at == first:
            return at, used


@inline
def _put_numbers(
    data: Bytes, cells: Table, at: int, stop: int, bindings: Table, point: int, entries: Table, used: int
) -> tuple[int, int]:
    """Those that the format has read, and then those that are text. Two small loops are quicker than one."""
    while at < stop:
        cell = item(cells, at)
        binding = item(bindings, cell.name)
        if cell.type != NUMERAL or not _takes_number(cell, binding) or not abs(cell.number) < np.inf:
            break
        at, used = at + 1, put_number(cell.number, binding, entries, used)
    while at < stop and _is_text_for_number(item(cells, at), bindings):
        cell = item(cells, at)
        number, _, is_number = plain_number(data, cell.start, cell.start + cell.length, point)
        if not is_number:
            break
        used = put_number(number, item(bindings, cell.name), entries, used)
        at, used = _put_fours(data, cells, at + 1, stop, bindings, point, entries, used)
    return at, used


@inline
def _put_fours(
    data: Bytes, cells: Table, at: int, stop: int, bindings: Table, point: int, entries: Table, used: int
) -> tuple[int, int]:
    while at + 4 <= stop:
        four = item(cells, at), item(cells, at + 1), item(cells, at + 2), item(cells, at + 3)
        numbers, are_numbers = four_numbers(data, four, point)
        for place in range(4):
            are_numbers = are_numbers and _is_text_for_number(item(cells, at + place), bindings)
        if not are_numbers:
            break
        for place in range(4):
            put_number(lane(numbers, place), item(bindings, item(cells, at + place).name), entries, used + place)
        at, used = at + 4, used + 4
    return at, used


@inline
def _is_text_for_number(cell: np.record, bindings: Table) -> bool:
    return cell.type in (UNTYPED, STRING) and _takes_number(cell, item(bindings, cell.name))


@inline
def _takes_number(cell: np.record, binding: np.record) -> bool:
    return binding.short_cuts & NUMBERS_ARE_USUAL != 0 and not cell.listed


@inline
def _put_categories(
    data: Bytes, cells: Table, at: int, stop: int, bindings: Table, entries: Table, used: int
) -> tuple[int, int]:
    while at < stop:
        cell = item(cells, at)
        binding = item(bindings, cell.name)
        if cell.type >= NAMED or not binding.short_cuts & WORDS_ARE_USUAL or cell.listed:
            break
        if cell.type != NUMERAL and is_plain_word(data, cell.start, cell.length):
            key = ascii_key(data, cell, binding.key + VALUE, binding.spelling)[0]
        elif binding.use == ANY:
            break
        else:
            key, is_plain = plain_key(data, cell, binding.key + VALUE, binding.spelling)
            if not is_plain:
                break
        at, used = at + 1, put_entry(entries, used, key, 1.0, INDICATOR, VALUE, binding.field, cell.start, cell.length)
    return at, used
