"""A table's rows to cells."""

from stream_logreg.formats.breaks import breaks_from, mark_breaks, new_breaks, next_break, take_break
from stream_logreg.formats.format import Chunk, TextFormat
from stream_logreg.formats.framing import closing_quote, skip_padding
from stream_logreg.formats.tables.layout import TableLayout
from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, buffer_of
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import byte_at, item
from stream_logreg.native.spans import QUOTE, SPACE, find, peek, skip_spaces, trim_end
from stream_logreg.records.causes import ACCEPTED, NO_ROOM, NO_ROOM_FOR_NAMES, WRONG_COLUMNS
from stream_logreg.records.cells import UNTYPED, close_record, open_text_record, put_cell
from stream_logreg.records.names import NameTable


class DelimitedText(TextFormat):
    def __init__(self, layout: TableLayout, head: bytes, final: bool, is_headless: bool, origin: str) -> None:
        """`head` is the file's leading bytes, and `final` says that they are all."""
        self.frame, self._delimiter = layout.lines, layout.lines.delimiter
        self.header, self.header_lines = head[: layout.header_bytes], layout.header_lines
        self.columns, self.is_headless = layout.names, is_headless
        body = head[layout.header_bytes :]
        data = buffer_of(body)
        frames = self.frame(data, len(body), final)
        self.sample = Chunk(data, len(body), frames.starts, frames.ends, frames.lines, origin, self)

    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        if (rows := names.add(self.columns or ())) is None:
            return -NO_ROOM_FOR_NAMES
        return _scan(data, new_breaks(size), size, records, cells, rows, self._delimiter)

    def cells_wanted(self, chunk: Chunk) -> int:
        width = len(self.columns or ())
        return min(width * len(chunk), chunk.size) + width


@kernel
def _scan(data: Bytes, breaks: Bytes, top: int, records: Table, cells: Table, names: Integers, delimiter: int) -> int:
    mark_breaks(data, top, delimiter, delimiter, delimiter, breaks)
    used = 0
    for row in range(len(records)):
        start, end, cause = open_text_record(data, records, row)
        stop = used
        if cause == ACCEPTED:
            if used + len(names) > len(cells) or top + end - start + PADDING > len(data):
                return -NO_ROOM
            cause, stop, top = _scan_row(data, breaks, start, end, top, cells, used, names, delimiter)
        used = close_record(records, row, cause, used, stop)
    return top


@inline
def _scan_row(
    data: Bytes, breaks: Bytes, at: int, end: int, top: int, cells: Table, used: int, names: Integers, delimiter: int
) -> tuple[int, int, int]:
    column = 0
    while True:
        at, column, used = _scan_bare_cells(data, breaks, at, end, cells, used, names, column)
        if column == len(names):
            break
        if at > end:
            return WRONG_COLUMNS, used, top
        start, stop, at, top = _unwrap(data, at, next_break(breaks, at, end), end, top, delimiter)
        if stop > start:
            used = put_cell(cells, used, item(names, column), UNTYPED, start, stop, 1.0)
        at, column = at + 1, column + 1
    while at < end and byte_at(data, at) == delimiter:  # empty cells past the last column are harmless
        at += 1
    return ACCEPTED if skip_spaces(data, at, end) >= end else WRONG_COLUMNS, used, top


@inline
def _scan_bare_cells(
    data: Bytes, breaks: Bytes, at: int, end: int, cells: Table, used: int, names: Integers, column: int
) -> tuple[int, int, int]:
    """A run of those with no quotes or spaces round them. Returns where it ends: in the text, the row and the cells."""
    base, hits = breaks_from(breaks, at)
    while column < len(names) and at <= end:
        stop, base, hits = take_break(breaks, base, hits, end)
        if stop > at:
            if byte_at(data, at) <= QUOTE or byte_at(data, stop - 1) <= SPACE:
                break
            used = put_cell(cells, used, item(names, column), UNTYPED, at, stop, 1.0)
        at, column = stop + 1, column + 1
    return at, column, used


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
