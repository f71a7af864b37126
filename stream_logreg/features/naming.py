"""Writing out an entry's name, which is needed only the first time that its key is seen."""

import numpy as np

from stream_logreg.features.derive import bin_names
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import BARE, BIN, CROSS, FIELD, Batch
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.limits import MAX_NAME_BYTES

# The batch's data, the fields' rows and names, and the bins' names.
NameParts = tuple[Bytes, Table, Bytes, Bytes]
LONGEST_NAME = 5 * MAX_NAME_BYTES

_JOINERS = np.frombuffer(b" =~^", np.uint8).copy()  # by form
_AND = np.frombuffer(b" & ", np.uint8).copy()
_NO_BINS = np.zeros((0, 0), np.uint8)


def name_parts(batch: Batch, bins: bool) -> NameParts:
    assert batch.fields is not None
    return batch.data, batch.fields.rows, batch.fields.names, bin_names_if(bins)


def bin_names_if(bins: bool) -> Bytes:
    """They take a while to make."""
    return bin_names() if bins else _NO_BINS


@inline
def write_name(entries: Table, first: int, index: int, parts: NameParts, names: Bytes, at: int) -> int:
    """Name entry `index` of the record whose entries start at `first`. Returns the name's end."""
    entry = entries[index]
    if entry.form <= BARE:
        return _write_plain(entry, parts, names, at)
    at = _write_plain(entries[first + entry.start], parts, names, at)
    if entry.form == CROSS:
        for byte in _AND:
            names[at], at = byte, at + 1
        return _write_plain(entries[first + entry.length], parts, names, at)
    for column in range(parts[3].shape[1] if entry.form == BIN else 0):
        names[at] = parts[3][entry.length, column]
        at += names[at] != 0
    return at


@rare
def _write_plain(entry: np.record, parts: NameParts, names: Bytes, at: int) -> int:
    data, fields, field_names, _ = parts
    if entry.form != BARE:
        at = copy_bytes(field_names, fields[entry.field].name_start, fields[entry.field].name_length, names, at)
    if FIELD < entry.form < BARE:
        names[at], at = _JOINERS[entry.form], at + 1
    return copy_bytes(data, entry.start, entry.length, names, at)
