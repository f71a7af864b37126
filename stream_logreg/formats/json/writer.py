"""Cells to JSON objects, for sending a table's rows as messages."""

import numpy as np
import orjson

from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import byte_at, item, low_bytes, put, word_at
from stream_logreg.native.numbers import COMMA
from stream_logreg.native.spans import QUOTE, SPACE, copy_words, find, word_of
from stream_logreg.records.chunk import PADDING, Bytes, Chunk, Integers, Table, buffer_of

# How a cell is written.
LEFT_OUT, AS_TEXT, AS_NUMBER = range(3)

_OPEN, _CLOSE, _BACKSLASH = b"{}\\"
_POINT_ZERO = word_of(b".0")
_ESCAPE_BYTES = 6
_ESCAPES = np.frombuffer(b"".join(b"\\u%04x" % byte for byte in range(128)), np.uint8).copy()


def json_objects(data: Bytes, records: Table, cells: Table, ways: Table, names: list[str], origin: str) -> Chunk:
    """An object for each record. `ways` says how to write each cell, and `names` are the fields'."""
    keys = Chunk.of([orjson.dumps(name) + b":" for name in names], origin)
    numbers = orjson.dumps(cells["number"][ways == AS_NUMBER] + 0.0, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    most = (keys.ends - keys.starts + 3)[cells["field"]].sum() + _ESCAPE_BYTES * cells["length"].sum() + len(numbers)
    text, ends = np.empty(most + 2 * len(records) + PADDING, np.uint8), np.zeros(len(records) + 1, np.int64)
    _write(data, records, cells, ways, (keys.data, keys.starts, keys.ends), buffer_of(numbers), text, ends[1:])
    return Chunk(text, int(ends[-1]), ends[:-1], ends[1:], records["place"], origin)


@kernel
def _write(
    data: Bytes,
    records: Table,
    cells: Table,
    ways: Table,
    keys: tuple[Bytes, Integers, Integers],
    numbers: Bytes,
    text: Bytes,
    ends: Integers,
) -> None:
    key_text, key_starts, key_ends = keys
    at = next_number = 0
    for row in range(len(records)):
        opening = at
        for index in range(records[row].first, records[row].stop):
            cell = item(cells, index)
            if ways[index] == LEFT_OUT:
                continue
            text[at], start = COMMA, key_starts[cell.field]
            at = copy_words(key_text, start, key_ends[cell.field] - start, text, at + 1)
            if ways[index] == AS_TEXT:
                at = _put_string(data, cell.start, cell.start + cell.length, text, at)
                continue
            stop = find(numbers, next_number, len(numbers), COMMA)
            at, next_number = copy_words(numbers, next_number, stop - next_number, text, at), stop + 1
            at -= 2 * (low_bytes(word_at(text, at - 2), 2) == _POINT_ZERO)
        at = max(at, opening + 1)
        text[opening], text[at] = _OPEN, _CLOSE
        at = ends[row] = at + 1


@inline
def _put_string(data: Bytes, start: int, end: int, text: Bytes, at: int) -> int:
    text[at], at = QUOTE, at + 1
    for index in range(start, end):
        byte = byte_at(data, index)
        if byte < SPACE or byte == QUOTE or byte == _BACKSLASH:  # noqa: SIM109
            at = copy_words(_ESCAPES, _ESCAPE_BYTES * byte, _ESCAPE_BYTES, text, at)
        else:
            put(text, at, byte)
            at += 1
    text[at] = QUOTE
    return at + 1
