"""Cells that bring their own name: a sparse format's features, and JSON values past the field table's end."""

import numpy as np

from stream_logreg.features.entries import KeySet, keep_once_in, put_entry
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import BARE, INDICATOR, NAMESPACED, SPARSE
from stream_logreg.records.causes import ACCEPTED, INFINITE, LONG_NAME
from stream_logreg.records.cells import LOOSE
from stream_logreg.records.chunk import Bytes, Table
from stream_logreg.records.fields import ROOT
from stream_logreg.records.limits import MAX_NAME_BYTES


@inline
def put_named(
    data: Bytes, record: np.record, cell: np.record, fields: Table, entries: Table, used: int, keys: KeySet
) -> tuple[int, int]:
    """Returns the verdict, and the end of the entries."""
    if np.isinf(cell.number) or cell.length > MAX_NAME_BYTES:
        return INFINITE if np.isinf(cell.number) else LONG_NAME, used
    if not abs(cell.number) > 0:  # zero is what an absent value means
        return ACCEPTED, used
    bare = cell.type == LOOSE or cell.field == ROOT
    key = hash_bytes(data, cell.start, cell.length, 0 if bare else item(fields, cell.field).key + NAMESPACED)
    kind, form = INDICATOR if cell.number == 1 else SPARSE, BARE if bare else NAMESPACED
    used = put_entry(entries, used, key, cell.number, kind, form, cell.field, cell.start, cell.length)
    return ACCEPTED, keep_once_in(record, entries, used - 1, keys)
