"""What the JSON scanner finds in records, and what it should find by a library's reading of them."""

import math
import re

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.formats.json.scanner import json_lines
from stream_logreg.records.cells import NUMERAL, VOID
from stream_logreg.records.chunk import Chunk
from stream_logreg.streams.decoder import Decoder


def scanned(lines):
    """For each record, its pairs of field and value, or None if it is rejected."""
    decoder = Decoder(Checkpoint.new({}))
    data, records, cells, _ = decoder.scan(Chunk.of(lines, "test"), json_lines().scan)
    text, names = data.tobytes(), decoder.schema.names

    def pairs(first, stop):
        return sorted(
            (
                (names[field], number if kind == NUMERAL else text[start : start + length].decode())
                for number, field, start, length, kind, _ in cells[first:stop].tolist()
                if kind != VOID
            ),
            key=repr,
        )

    return [
        None if cause else pairs(first, stop) for first, stop, cause in records[["first", "stop", "cause"]].tolist()
    ]


def values_in(record):
    return sorted((pair for key, value in record.items() for pair in _leaves(_whole(key), value)), key=repr)


def _leaves(name, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{_whole(key)}", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(name if isinstance(item, str | bool) else f"{name}[{index}]", item)
    elif isinstance(value, bool):
        yield name, str(value).lower()
    elif isinstance(value, str):
        yield from [(name, _whole(value))] if value else []
    elif value is not None and not math.isnan(value):
        yield name, float(value)


def _whole(text):
    """Half a surrogate pair is read as the replacement character."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
