"""Writing out an entry's name, which is needed only the first time that its key is seen."""

from typing import NamedTuple

import numpy as np

from stream_logreg.features.derive import bin_names
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import BARE, BIN, CROSS, SLOPE, FieldNames
from stream_logreg.records.causes import MAX_NAME_BYTES


class NameParts(NamedTuple):
    data: Bytes  # the batch's
    fields: FieldNames
    bins: Bytes


LONGEST_NAME = 5 * MAX_NAME_BYTES
_JOINERS = np.frombuffer(b" =~^", np.uint8).copy()  # by reading
_AND = np.frombuffer(b" & ", np.uint8).copy()
_NO_BINS = np.zeros((0, 0), np.uint8)


def bin_names_if(bins: bool) -> Bytes:
    """They take a while to make."""
    return bin_names() if bins else _NO_BINS


@inline
def write_name(entries: Table, first: int, index: int, parts: NameParts, names: Bytes, at: int) -> int:
    """Name entry `index` of the record whose entries start at `first`. Returns the name's end."""
    entry = entries[index]
    if entry.reading <= BARE:
        return _write_plain(entry, parts, names, at)
    at = _write_plain(entries[first + entry.start], parts, names, at)
    if entry.reading == CROSS:
        for byte in _AND:
            names[at], at = byte, at + 1
        return _write_plain(entries[first + entry.length], parts, names, at)
    for column in range(parts.bins.shape[1] if entry.reading == BIN else 0):
        names[at] = parts.bins[entry.length, column]
        at += names[at] != 0
    return at


@rare
def _write_plain(entry: np.record, parts: NameParts, names: Bytes, at: int) -> int:
    if entry.reading != BARE:
        field = parts.fields.rows[entry.field]
        at = copy_bytes(parts.fields.text, field.start, field.length, names, at)
    if SLOPE < entry.reading < BARE:
        names[at], at = _JOINERS[entry.reading], at + 1
    return copy_bytes(parts.data, entry.start, entry.length, names, at)
