"""JSON in messages, where a schema registry's zero byte and id may come before it."""

import numpy as np

from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.records.causes import ACCEPTED, BROKEN, NO_SCHEMA, NOT_UTF8
from stream_logreg.records.names import NameTable

PREFIX_BYTES = 5


class JsonMessages(JsonLines):
    def fill(self, data: Bytes, size: int, records: Table, cells: Table, names: NameTable) -> int:
        top = super().fill(data, size, records, cells, names)  # a record with a prefix fails at its first byte
        if top < 0 or not has_prefix(data, records[records["cause"] != ACCEPTED]).any():
            return top
        prefixed = has_prefix(data, records)
        top = fill_json(data, size, records, np.arange(len(records)), cells, names)
        records["cause"][prefixed & np.isin(records["cause"], (BROKEN, NOT_UTF8))] = NO_SCHEMA
        return top


def has_prefix(data: Bytes, records: Table) -> Table:
    return (records["text_length"] >= PREFIX_BYTES) & (data[records["text_start"]] == 0)


def fill_json(data: Bytes, size: int, records: Table, rows: Integers, cells: Table, names: NameTable) -> int:
    """Of some of the records."""
    own = records[rows]
    skips = PREFIX_BYTES * has_prefix(data, own)
    own["text_start"] += skips
    own["text_length"] -= skips
    top = JsonLines().fill(data, size, own, cells, names)
    records[rows] = own
    return top
