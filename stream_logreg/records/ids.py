"""Records' ids as 64-bit keys."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.machine import prefetch
from stream_logreg.native.spans import hash_bytes
from stream_logreg.records.batch import Batch

_AHEAD = 16  # records


def id_keys(batch: Batch) -> Integers:
    return ids_and_stamps(batch, np.arange(len(batch)))[0]


def ids_and_stamps(batch: Batch, rows: Integers) -> tuple[Integers, Integers]:
    keys, stamps = np.empty((2, len(rows)), np.int64)
    _hash_ids(batch.records, batch.data, rows, keys, stamps)
    return keys, stamps


@kernel
def _hash_ids(records: Table, data: Bytes, rows: Integers, keys: Integers, stamps: Integers) -> None:
    for number in range(len(rows)):
        prefetch(data, records[rows[min(number + _AHEAD, len(rows) - 1)]].id_start)
        record = records[rows[number]]
        keys[number], stamps[number] = hash_bytes(data, record.id_start, record.id_length, 0), record.time
