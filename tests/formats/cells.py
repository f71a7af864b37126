"""What the JSON scanner finds in records, and what it should find by a library's reading of them."""

import math
import re

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.formats.scanner import Scanner
from stream_logreg.records.cells import NUMERAL, VOID


def scanned(lines):
    """For each record, its pairs of field and value, or None if it is rejected."""
    (found,) = Scanner(wants=None).scan(Chunk.of(lines, "test", JsonLines()))
    text, records, cells = found.data.tobytes(), found.records, found.cells
    names = [found.names.name(row) for row in range(found.name_count)]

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
