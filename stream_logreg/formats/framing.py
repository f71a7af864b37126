"""Where records start and end: at line ends, except those inside a table's quoted cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stream_logreg.formats.format import Frames
from stream_logreg.native.arrays import Bytes, Integers
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at
from stream_logreg.native.spans import NEWLINE, QUOTE, RETURN, SPACE, TAB, find, find_any, is_space, peek
from stream_logreg.records.causes import MAX_RECORD_BYTES

NONE = -2  # in place of a byte
_UNFINISHED = -1


@dataclass(frozen=True)
class Lines:
    """A Framer. Blank lines, comments and rows of empty cells are not records."""

    delimiter: int = NONE
    comment: int = NONE
    newline: int = NEWLINE

    def __call__(self, data: Bytes, size: int, final: bool) -> Frames:
        return framed(lambda found: _frame(data, size, final, self.delimiter, self.comment, self.newline, found), size)


def framed(fill: Callable[[Integers], tuple[int, int, int]], size: int) -> Frames:
    """`fill` writes starts, ends and lines while there is room. It returns their count, and the rest of Frames."""
    room = size // 64 + 16
    while True:
        found = np.empty((3, room), np.int64)
        count, used, lines = fill(found)
        if count < room:
            return Frames(found[0, :count], found[1, :count], found[2, :count], used, lines)
        room *= 8


@kernel
def _frame(
    data: Bytes, size: int, final: bool, delimiter: int, comment: int, newline: int, found: Integers
) -> tuple[int, int, int]:
    count = start = line = 0
    while start < size and count < found.shape[1]:
        end = find_any(data, start, size, newline, newline, newline if delimiter == NONE else QUOTE)
        inner_lines = 0
        if peek(data, end, size) == QUOTE:
            end, inner_lines = _end_of_quoted_row(data, start, size, final, delimiter, newline)
        if end == _UNFINISHED or (end == size and not final):
            break
        if not _is_blank(data, start, end, delimiter) and byte_at(data, start) != comment:
            found[0, count], found[1, count], found[2, count] = start, end - (byte_at(data, end - 1) == RETURN), line
            count += 1
        line += inner_lines + (end < size)
        start = min(end + 1, size)
    return count, start, line


@inline
def skip_padding(data: Bytes, at: int, end: int, delimiter: int) -> int:
    """Skip the spaces around a cell, which the delimiter is not, even if it is a tab."""
    while at < end and _is_padding(byte_at(data, at), delimiter):
        at += 1
    return at


@inline
def closing_quote(data: Bytes, opening: int, end: int) -> int:
    """The next quote that is not doubled, or `end`."""
    at = find(data, opening + 1, end, QUOTE)
    while peek(data, at + 1, end) == QUOTE:
        at = find(data, at + 2, end, QUOTE)
    return at


@inline
def _is_padding(byte: int, delimiter: int) -> bool:
    return byte <= SPACE and byte != delimiter and (byte == SPACE or byte == TAB)  # noqa: SIM109


@inline
def _is_blank(data: Bytes, start: int, end: int, delimiter: int) -> bool:
    for at in range(start, end):
        byte = byte_at(data, at)
        if not (is_space(byte) or byte == delimiter or (byte == QUOTE and delimiter != NONE)):
            return False
    return True


@rare
def _end_of_quoted_row(
    data: Bytes, start: int, size: int, final: bool, delimiter: int, newline: int
) -> tuple[int, int]:
    """A row's end, and the line ends inside it. A quote that does not enclose a whole cell is ordinary text."""
    at, line_end, inner_lines = start, find(data, start, size, newline), 0
    reach = min(size, start + MAX_RECORD_BYTES)
    while at < line_end:
        at = skip_padding(data, at, line_end, delimiter)
        if peek(data, at, line_end) == QUOTE:
            closing = closing_quote(data, at, reach)
            last_line_end = line_end if closing < line_end else find(data, closing, size, newline)
            if last_line_end == size and not final and size <= start + MAX_RECORD_BYTES:
                return _UNFINISHED, 0
            after = peek(data, skip_padding(data, closing + 1, size, delimiter), size)
            if closing < reach and (after == delimiter or after == newline or after == RETURN or after < 0):  # noqa: SIM109
                if closing < line_end:
                    at = closing
                elif not _are_two_rows(data, start, line_end, last_line_end, delimiter, newline):
                    inner_lines += count_of(data, line_end, closing, newline)
                    at, line_end = closing, last_line_end
        at = find(data, at, line_end, delimiter) + 1
    return line_end, inner_lines


@inline
def _are_two_rows(data: Bytes, start: int, line_end: int, last_line_end: int, delimiter: int, newline: int) -> bool:
    """Tab-separated files are often unquoted: two lines with as many tabs are rows with stray quotes."""
    next_end = find(data, line_end + 1, last_line_end, newline)
    return delimiter == TAB and 0 < count_of(data, line_end, next_end, TAB) == count_of(data, start, line_end, TAB)


@rare
def count_of(data: Bytes, start: int, end: int, byte: int) -> int:
    count = 0
    for at in range(start, end):
        count += byte_at(data, at) == byte
    return count
