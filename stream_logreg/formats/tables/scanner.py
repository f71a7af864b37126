"""A table's rows to cells."""

from stream_logreg.formats.breaks import mark_breaks, new_breaks, next_break
from stream_logreg.formats.framing import closing_quote, skip_padding
from stream_logreg.formats.tables.written_numbers import parse_written
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at, item
from stream_logreg.native.numbers import number_in, parse_number
from stream_logreg.native.spans import QUOTE, SPACE, find, peek, skip_spaces, trim_end
from stream_logreg.records.causes import ACCEPTED, NO_ROOM, WRONG_COLUMNS
from stream_logreg.records.cells import NUMERAL, UNTYPED, close_record, open_text_record, put_cell
from stream_logreg.records.chunk import PADDING, Bytes, Integers, Table
from stream_logreg.records.fields import CATEGORY, IGNORED, TEXT

# The delimiter, the decimal mark, and the mark between thousands.
Marks = tuple[int, int, int]


def scan_table(
    data: Bytes, top: int, records: Table, cells: Table, fields: Table, columns: Integers, marks: Marks
) -> int:
    return _scan(data, new_breaks(top), top, records, cells, fields, columns, marks)


@kernel
def _scan(
    data: Bytes, breaks: Bytes, top: int, records: Table, cells: Table, fields: Table, columns: Integers, marks: Marks
) -> int:
    mark_breaks(data, top, marks[0], marks[0], marks[0], breaks)
    used = 0
    for row in range(len(records)):
        start, end, cause = open_text_record(data, records, row)
        stop = used
        if cause == ACCEPTED:
            if used + len(columns) > len(cells) or top + end - start + PADDING > len(data):
                return NO_ROOM
            cause, stop, top = _scan_row(data, breaks, start, end, top, cells, used, fields, columns, marks)
        used = close_record(records, row, cause, used, stop)
    return top


@inline
def _scan_row(
    data: Bytes,
    breaks: Bytes,
    at: int,
    end: int,
    top: int,
    cells: Table,
    used: int,
    fields: Table,
    columns: Integers,
    marks: Marks,
) -> tuple[int, int, int]:
    delimiter = marks[0]
    for field in columns:
        if at > end:
            return WRONG_COLUMNS, used, top
        start = at
        stop = at = next_break(breaks, start, end)
        if stop > start and (byte_at(data, start) <= QUOTE or byte_at(data, stop - 1) <= SPACE):
            start, stop, at, top = _unwrap(data, start, at, end, top, delimiter)
        at += 1
        if stop > start:
            use, number, is_number = item(fields, field).use, 0.0, False
            if use != CATEGORY and use != TEXT and use != IGNORED:  # noqa: SIM109
                number, is_number, _ = number_in(data, start, stop, marks[1])
                if not is_number:
                    number, is_number = _parse_unusual(data, start, stop, marks)
            cell_type, number = (NUMERAL, number) if is_number else (UNTYPED, 1.0)
            used = put_cell(cells, used, field, cell_type, start, stop, number)
    while at < end and byte_at(data, at) == delimiter:  # empty cells past the last column are harmless
        at += 1
    return ACCEPTED if skip_spaces(data, at, end) >= end else WRONG_COLUMNS, used, top


@inline
def _unwrap(data: Bytes, at: int, cell_end: int, end: int, top: int, delimiter: int) -> tuple[int, int, int, int]:
    """A cell's text without spaces and quotes, its end, and the new top. Stray quotes are part of the text."""
    opening = skip_padding(data, at, end, delimiter)
    stop = trim_end(data, opening, cell_end)
    if peek(data, opening, end) != QUOTE:
        return opening, stop, cell_end, top
    closing = closing_quote(data, opening, end)
    after = skip_padding(data, closing + 1, end, delimiter)
    if closing == end or (after < end and byte_at(data, after) != delimiter):
        return opening, stop, cell_end, top
    start = skip_spaces(data, opening + 1, closing)
    stop = trim_end(data, start, closing)
    if find(data, start, stop, QUOTE) == stop:
        return start, stop, after, top
    written = top
    while start < stop:
        data[written] = byte_at(data, start)
        start, written = start + 1 + (byte_at(data, start) == QUOTE), written + 1
    return top, written, after, written


@rare
def _parse_unusual(data: Bytes, start: int, stop: int, marks: Marks) -> tuple[float, bool]:
    number, is_number = parse_number(data, start, stop, marks[1])
    return (number, True) if is_number else parse_written(data, start, stop, marks[1], marks[2])
