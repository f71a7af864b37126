"""Columns' values, laid out as each record's cells."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.formats.arrow.leaves import Values
from stream_logreg.formats.format import Chunk, Scanned
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table, new_buffer
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, float_from_bits, item, prefetch, put
from stream_logreg.native.spans import copy_bytes, copy_words
from stream_logreg.records.cells import CELL, NUMERAL, put_cell
from stream_logreg.records.names import NameTable

_LOOK_AHEAD = 16  # rows
_LOW_HALF = (1 << 32) - 1  # A text's span is one word, with its end here and its start above. An empty one is 0.


class Part(NamedTuple):
    names: list[int]  # several if its numbers are a matrix, with a column for each
    listed: bool
    cell_type: int
    values: Values

    @property
    def is_flat(self) -> bool:
        """Whether it has a number for each row, or a text, and no more."""
        rows, numbers, offsets, *_ = self.values
        return not (self.listed or len(rows) or (len(numbers) and len(offsets)))


def most_cells(rows: int, parts: list[Part]) -> Integers:
    """Of each row."""
    counts = np.full(rows, sum(len(part.names) for part in parts if not len(part.values.rows)))
    for part in parts:
        if len(part.values.rows):
            counts += np.bincount(part.values.rows, minlength=rows)
    return counts


def new_matrix(columns: int, rows: int, dtype: Any) -> Table:
    """With a few rows to spare, since columns that are a power of two apart all want the same place in the cache."""
    return np.empty((columns, rows | 8), dtype)


def scanned(chunk: Chunk, names: NameTable, parts: list[Part], met: Integers) -> Scanned:
    """`met` has the names that had values."""
    counts, text = most_cells(len(chunk), parts), _Text(sum(_text_size(part.values) for part in parts))
    records, cells = chunk.new_records(), np.empty(counts.sum(), CELL)
    records["first"] = cursors = counts.cumsum() - counts
    for is_flat, alike in groupby(parts, lambda part: part.is_flat):
        if is_flat:
            _put_rows(*_side_by_side(list(alike), len(chunk), text), cursors, cells)
            continue
        for (name,), listed, cell_type, values in alike:
            spans = np.empty(len(values.codes) or max(len(values.offsets) - 1, 0), np.int64)
            text.add(values, spans)
            _put_column(name, listed, cell_type, values.rows, values.numbers.astype(float), spans, cursors, cells)
    records["stop"] = cursors
    return Scanned(chunk, names, text.data, text.top, records, cells, met)


def _side_by_side(parts: list[Part], rows: int, text: _Text) -> tuple[Integers, Integers, Integers]:
    """Each column's name, its type of cell, and a word for each row: a number's bits, or a span."""
    names = [name for part in parts for name in part.names]
    words, column = new_matrix(len(names), rows, np.int64), 0
    numbers = words.view(float)[:, :rows]
    for part in parts:
        if len(part.values.offsets):
            text.add(part.values, words[column, :rows])
        else:
            numbers[column : column + len(part.names)] = part.values.numbers.T
        column += len(part.names)
    return np.array(names), np.array([part.cell_type for part in parts for _ in part.names]), words


class _Text:
    """The texts of all the columns, in one buffer."""

    def __init__(self, size: int) -> None:
        self.data, self.top = new_buffer(size), 0

    def add(self, values: Values, spans: Integers) -> None:
        if _is_mostly_unused(values):
            self.top = _copy_used(values.offsets, values.codes, values.text, self.data, self.top, spans)
        elif len(spans):
            _find_spans(values.offsets, values.codes, self.top, spans)
            self.data[self.top : self.top + len(values.text)] = values.text
            self.top += len(values.text)


def _is_mostly_unused(values: Values) -> bool:
    """Then it is quicker to copy each value's text than the whole dictionary."""
    return 0 < 2 * len(values.codes) < len(values.offsets)


def _text_size(values: Values) -> int:
    return _used_size(values.offsets, values.codes) if _is_mostly_unused(values) else len(values.text)


@inline
def _text_at(offsets: Table, code: int) -> tuple[int, int]:
    """Its start and length. A null has no text."""
    if not 0 <= code < len(offsets) - 1:
        return 0, 0
    return as_word(item(offsets, code) - item(offsets, 0)), as_word(item(offsets, code + 1) - item(offsets, code))


@inline
def _span(start: int, length: int) -> int:
    return start << 32 | start + length if length > 0 else 0


@kernel
def _used_size(offsets: Table, codes: Table) -> int:
    size = 0
    for index in range(len(codes)):
        size += _text_at(offsets, item(codes, index))[1]
    return size


@kernel
def _copy_used(offsets: Table, codes: Table, text: Bytes, data: Bytes, top: int, spans: Integers) -> int:
    for index in range(len(codes)):
        prefetch(text, _text_at(offsets, item(codes, min(index + _LOOK_AHEAD, len(codes) - 1)))[0])
        start, length = _text_at(offsets, item(codes, index))
        put(spans, index, _span(top, length))
        if start + length + 8 <= len(text):
            top = copy_words(text, start, length, data, top)
        else:  # Arrow's buffers need have no padding
            top = copy_bytes(text, start, length, data, top)
    return top


@kernel
def _find_spans(offsets: Table, codes: Table, top: int, spans: Integers) -> None:
    for index in range(len(spans)):
        start, length = _text_at(offsets, item(codes, index) if len(codes) else index)
        put(spans, index, _span(top + start, length))


@kernel
def _put_rows(names: Integers, types: Integers, words: Integers, cursors: Integers, cells: Table) -> None:
    """A row at a time, so that the cells are written in order."""
    for row in range(len(cursors)):
        at = item(cursors, row)
        for column in range(len(names)):
            name, cell_type, word = item(names, column), item(types, column), words[column, row]
            if cell_type == NUMERAL:
                if not np.isnan(float_from_bits(word)):
                    at = put_cell(cells, at, name, NUMERAL, 0, 0, float_from_bits(word))
            elif word:
                at = put_cell(cells, at, name, cell_type, word >> 32, word & _LOW_HALF, 1.0)
        put(cursors, row, at)


@kernel
def _put_column(
    name: int,
    listed: bool,
    cell_type: int,
    rows: Integers,
    numbers: Floats,
    spans: Integers,
    cursors: Integers,
    cells: Table,
) -> None:
    """Numbers, texts, or numbers with their texts. Each goes after the cells that its row has so far."""
    for index in range(max(len(numbers), len(spans))):
        number, span = item(numbers, index) if len(numbers) else 1.0, item(spans, index) if len(spans) else 0
        if not np.isnan(number) and (span or not len(spans)):
            row = item(rows, index) if len(rows) else index
            at = item(cursors, row)
            put(cursors, row, put_cell(cells, at, name, cell_type, span >> 32, span & _LOW_HALF, number))
            item(cells, at).listed = listed
            prefetch(cells, item(cursors, min(row + _LOOK_AHEAD, len(cursors) - 1)))
