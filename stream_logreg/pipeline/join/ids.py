"""Records' ids as 64-bit keys."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import Batch


def id_keys(batch: Batch) -> Integers:
    keys = np.empty(len(batch), np.int64)
    _hash_ids(batch.records, batch.data, keys)
    return keys


@kernel
def _hash_ids(records: Table, data: Bytes, keys: Integers) -> None:
    for row in range(len(records)):
        keys[row] = hash_bytes(data, records[row].id_start, records[row].id_length, 0)
