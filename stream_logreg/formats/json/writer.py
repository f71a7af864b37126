"""Cells to JSON objects, for sending a table's rows as messages."""

import numpy as np
import orjson

from stream_logreg.formats.format import Scanned
from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, Texts, buffer_of, texts_of
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import byte_at, item, put
from stream_logreg.native.numbers import COMMA
from stream_logreg.native.spans import QUOTE, SPACE, copy_words, find
from stream_logreg.records.causes import ACCEPTED

# How a cell is written.
LEFT_OUT, AS_TEXT, AS_NUMBER = range(3)

_OPEN, _CLOSE, _BACKSLASH = b"{}\\"
_ESCAPE_BYTES = 6
_ESCAPES = np.frombuffer(b"".join(b"\\u%04x" % byte for byte in range(128)), np.uint8).copy()


def json_objects(scanned: Scanned, ways: Table) -> Texts:
    """An object for each accepted record. `ways` says how to write each cell."""
    records, cells = scanned.records[scanned.records["cause"] == ACCEPTED], scanned.cells
    keys = texts_of([orjson.dumps(scanned.names.name(row)) + b":" for row in range(scanned.name_count)])
    numbers = orjson.dumps(cells["number"][ways == AS_NUMBER] + 0.0, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    numbers = numbers.replace(b".0,", b",")
    most = (keys.ends - keys.starts + 3)[cells["name"]].sum() + _ESCAPE_BYTES * cells["length"].sum() + len(numbers)
    text, ends = np.empty(most + 2 * len(records) + PADDING, np.uint8), np.zeros(len(records) + 1, np.int64)
    _write(scanned.data, records, cells, ways, keys, buffer_of(numbers), text, ends[1:])
    return Texts(text, ends[:-1], ends[1:])


@kernel
def _write(
    data: Bytes,
    records: Table,
    cells: Table,
    ways: Table,
    keys: Texts,
    numbers: Bytes,
    text: Bytes,
    ends: Integers,
) -> None:
    at = next_number = 0
    for row in range(len(records)):
        opening = at
        for index in range(records[row].first, records[row].stop):
            cell = item(cells, index)
            if ways[index] == LEFT_OUT:
                continue
            text[at], start = COMMA, keys.starts[cell.name]
            at = copy_words(keys.data, start, keys.ends[cell.name] - start, text, at + 1)
            if ways[index] == AS_TEXT:
                at = put_string(data, cell.start, cell.start + cell.length, text, at)
                continue
            stop = find(numbers, next_number, len(numbers), COMMA)
            at, next_number = copy_words(numbers, next_number, stop - next_number, text, at), stop + 1
        at = max(at, opening + 1)
        text[opening], text[at] = _OPEN, _CLOSE
        at = ends[row] = at + 1


@inline
def put_string(data: Bytes, start: int, end: int, text: Bytes, at: int) -> int:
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
