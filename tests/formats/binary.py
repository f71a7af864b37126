"""Our cells for binary messages, beside those for the equal JSON."""

import io
import json

import fastavro
import numpy as np

from stream_logreg.formats.format import EVERYTHING, Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.formats.scanner import Scanner
from stream_logreg.records.cells import NUMERAL, VOID


def cells_of(format, messages):
    """For each message its cause, or else each value's name, its number or text, and whether it is in a list."""
    found = []
    for scanned in Scanner(lambda names: [EVERYTHING] * len(names)).scan(Chunk.of(messages, "test", format)):
        for record in scanned.records:
            cells = scanned.cells[record["first"] : record["stop"]]
            found.append(int(record["cause"]) or [_value(scanned, cell) for cell in cells if cell["type"] != VOID])
    return found


def as_json(records):
    return cells_of(JsonLines(), [json.dumps(record).encode() for record in records])


def _value(scanned, cell):
    value = text = scanned.data[cell["start"] : cell["start"] + cell["length"]].tobytes().decode()
    if cell["type"] == NUMERAL:
        value = int(text) if text.lstrip("-").isdecimal() else float(cell["number"])
        assert not np.isfinite(cell["number"]) or float(text) == cell["number"]
    return scanned.names.name(cell["name"]), value, bool(cell["listed"])


def mutated(chance, message):
    message = bytearray(message)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at = chance.randrange(len(message) + 1)
        message[at : at + chance.choice([0, 1, 1, 1, 3, 1000])] = chance.randbytes(chance.choice([0, 1, 1, 1, 4]))
    return bytes(message)


def record_of(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def encoded(schema, record):
    fastavro.schemaless_writer(file := io.BytesIO(), schema, record)
    return file.getvalue()
