"""A JSON string, number, boolean or null, as a cell or as nothing."""

from stream_logreg.formats.json.strings import read_string
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, low_bytes, word_at
from stream_logreg.native.numbers import MINUS, POINT, read_number
from stream_logreg.native.spans import QUOTE, peek, word_of
from stream_logreg.records.causes import (
    BROKEN,
    INFINITE,
)
from stream_logreg.records.cells import NUMERAL, STRING, put_cell

_TRUE, _FALSE, _NULL, _NAN, _INFINITY = map(word_of, (b"true", b"false", b"null", b"NaN", b"Infinity"))


@inline
def scan_scalar(data: Bytes, at: int, end: int, top: int, cells: Table, used: int, name: int) -> tuple[int, int, int]:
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
    return after, put_cell(cells, used, name, cell_type, start, stop, number), top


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
