"""A message's key and headers, as more cells of its record."""

from dataclasses import replace

import numpy as np

from stream_logreg.formats.binary.values import NAMED, Writer, new_writer, put_base64, put_integer, put_text
from stream_logreg.formats.format import Scanned
from stream_logreg.native.arrays import Bytes, Integers, Table, Texts, encoded
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import byte_at
from stream_logreg.native.spans import QUOTE, SPACE, hash_bytes
from stream_logreg.native.utf8 import is_utf8
from stream_logreg.native.varints import read_signed, read_span
from stream_logreg.records.causes import ACCEPTED, MAX_NAME_BYTES
from stream_logreg.records.cells import CELL
from stream_logreg.settings import HEADERS, KEY


def with_envelopes(names: list[str], scanned: Scanned, rows: Integers) -> Scanned:
    """`rows` are those of the names in the table."""
    envelopes, records = scanned.chunk.envelopes, scanned.records
    assert envelopes
    spans = np.stack([envelopes.key_starts, envelopes.key_ends, envelopes.header_starts, envelopes.header_ends], 1)
    room = scanned.top + 2 * len(names) * int((spans[:, 1::2] - spans[:, ::2] + 8).sum()) + 8 * MAX_NAME_BYTES
    data = scanned.data
    if room > len(data):
        data = np.concatenate([data[: scanned.top], np.empty(2 * room - scanned.top, np.uint8)])
    out = new_writer(data, scanned.top, np.empty(len(scanned.cells) + len(names) * len(records), CELL), scanned.names)
    headers = encoded([name.removeprefix(HEADERS) for name in names])
    _add(out, records, scanned.cells, spans, rows, names.index(KEY) if KEY in names else -1, headers)
    return replace(scanned, data=data, top=int(out.state["top"][0]), cells=out.cells)


@kernel
def _add(out: Writer, records: Table, cells: Table, spans: Integers, rows: Integers, key: int, headers: Texts) -> None:
    state = out.state[0]
    for row in range(len(records)):
        record, first = records[row], state.used
        for at in range(record.first, record.stop):
            out.cells[state.used] = cells[at]
            state.used += 1
        for wanted in range(len(rows) if record.cause == ACCEPTED else 0):
            start, end = spans[row, 0], spans[row, 1]
            if wanted != key:
                start, end = _header(out.data, spans[row, 2], spans[row, 3], headers, wanted)
            _put_value(out, rows[wanted], start, end)
        record.first, record.stop = first, state.used


@rare
def _header(data: Bytes, at: int, end: int, headers: Texts, wanted: int) -> tuple[int, int]:
    """The span of the last value with that name."""
    name = hash_bytes(headers.data, headers.starts[wanted], headers.ends[wanted] - headers.starts[wanted], 0)
    found, at = (0, 0), read_signed(data, at, end)[1]
    while at < end:
        name_start, name_end = read_span(data, at, end)
        length, start = read_signed(data, name_end, end)
        if not -1 <= length <= end - start:
            break
        at = start + max(length, 0)
        found = (start, at) if hash_bytes(data, name_start, name_end - name_start, 0) == name else found
    return found


@inline
def _put_value(out: Writer, name: int, start: int, end: int) -> None:
    """Text, with no quotes if it is JSON's; a whole number, as Java's serializers write one; or else base64."""
    data, lowest, number = out.data, 0xFF, 0
    for at in range(start, end):
        lowest, number = min(lowest, byte_at(data, at)), number << 8 | byte_at(data, at)
    if lowest >= SPACE and is_utf8(data, start, end):
        is_quoted = end - start > 1 and byte_at(data, start) == QUOTE == byte_at(data, end - 1)
        put_text(out, name, NAMED, start + is_quoted, end - is_quoted)
    elif end - start in (4, 8):
        put_integer(out, name, NAMED, number if end - start == 8 else number << 32 >> 32, False)
    else:
        put_base64(out, name, NAMED, start, end)
