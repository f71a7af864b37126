"""A JSON string, number, boolean or null, as a cell or as nothing."""

from stream_logreg.formats.json.paths import Path
from stream_logreg.formats.json.strings import read_string
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import MINUS, POINT, read_number
from stream_logreg.native.spans import QUOTE, copy_bytes, peek, word_of
from stream_logreg.records.causes import (
    BROKEN,
    INFINITE,
    LONG_NAME,
)
from stream_logreg.records.cells import LOOSE, NUMERAL, STRING, put_cell
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.limits import MAX_NAME_BYTES

_EQUALS = ord("=")
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = map(word_of, (b"true", b"false", b"null", b"NaN", b"Infinity"))


@inline
def scan_scalar(data: Bytes, at: int, end: int, top: int, cells: Table, used: int, path: Path) -> tuple[int, int, int]:
    """Returns what follows the value, or minus a cause, then the new ends of the cells and the text."""
    cell_type, number = STRING, 1.0
    if peek(data, at, end) == QUOTE:
        start, stop, after = read_string(data, at, end, top)
        top = max(top, stop)
    else:
        cell_type, start = NUMERAL, at
        number, stop, strict = read_number(data, at, end, POINT)
        after = stop
        if not strict:
            after, is_boolean = _scan_literal(data, at, end)
            cell_type, number, stop = STRING, 1.0, after if is_boolean else start
    if after < 0 or start == stop:
        return after, used, top
    if path[2]:
        cell_type, start, stop = _name_loose(data, top, path, cell_type, start, stop)
        if stop - start > MAX_NAME_BYTES:
            return -LONG_NAME, used, top
        top = max(top, stop)
    return after, put_cell(cells, used, path[0], cell_type, start, stop, number), top


@rare
def _scan_literal(data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """What follows `true`, `false`, `null` or `NaN`, or minus a cause, and whether it was a boolean."""
    word = low_bytes(word_at(data, at), min(end - at, 8))
    if low_bytes(word, 4) == _TRUE:
        return at + 4, True
    if low_bytes(word, 5) == _FALSE:
        return at + 5, True
    if low_bytes(word, 4) == _NULL:
        return at + 4, False
    if low_bytes(word, 3) == _NAN:
        return at + 3, False
    return -INFINITE if word_at(data, at + (byte_at(data, at) == MINUS)) == _INFINITY else -BROKEN, False


@rare
def _name_loose(data: Bytes, top: int, path: Path, cell_type: int, start: int, stop: int) -> tuple[int, int, int]:
    """A loose number is named by its path, and any other value by `path=value`."""
    if cell_type == NUMERAL:
        return LOOSE, path[1], path[1] + path[2]
    at = copy_bytes(data, path[1], path[2], data, top)
    data[at] = _EQUALS
    return LOOSE, top, copy_bytes(data, start, min(stop - start, MAX_NAME_BYTES), data, at + 1)
