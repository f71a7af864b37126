"""An even sample of each class's records, of bounded size, from a stream of any length."""

import numpy as np

from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.records.batch import Batch
from stream_logreg.records.packing import concatenate, pack

_MOST_RECORDS, _MOST_ENTRIES = 4000, 100_000  # of each class
_MOST_PARTS = 32  # many small arrays that last would keep the gaps between them from being used again


class Sample:
    """In each record, `place` becomes its number in the stream, and `time` its number in its class."""

    def __init__(self) -> None:
        self.counts, self._strides = np.zeros(2, np.int64), np.ones(2, np.int64)
        self.is_whole = True  # it has been offered every record
        self._parts: list[Batch] = []
        self._log_odds: list[Floats] = []
        self._sizes = np.zeros((2, 2), np.int64)  # each class's records and entries

    def offer(self, batch: Batch, log_odds: Floats) -> None:
        if not batch.is_whole:  # a worker keeps the features to itself
            self.is_whole = False
            return
        rows, places = np.empty(len(batch), np.int64), np.empty((len(batch), 2), np.int64)
        while True:
            counts, sizes = self.counts.copy(), self._sizes.copy()
            count = _choose(batch.records, counts, self._strides, sizes, rows, places)
            excess = (sizes / (_MOST_RECORDS, _MOST_ENTRIES)).max(axis=1)
            if excess.max() <= 1:
                break
            self._strides <<= np.frexp(excess)[1] * (excess > 1)
            self._thin()
        self.counts, self._sizes = counts, sizes
        if count:
            part = pack(batch, rows[:count])
            part.records["place"], part.records["time"] = places[:count].T
            self._parts.append(part)
            self._log_odds.append(log_odds[rows[:count]])
        if len(self._parts) > _MOST_PARTS:
            self._parts, self._log_odds = [concatenate(self._parts)], [np.concatenate(self._log_odds)]

    def taken(self) -> tuple[Batch, Floats, Floats]:
        """The records in order, the log-odds that each had before it was learned, and how many it stands for."""
        batch = concatenate(self._parts) if self._parts else Batch.empty()
        weights = batch.records["weight"] * self._strides[batch.records["label"]]
        return batch, np.concatenate([np.zeros(0), *self._log_odds]), weights

    def _thin(self) -> None:
        batch, log_odds, _ = self.taken()
        records = batch.records
        kept = np.flatnonzero(records["time"] % self._strides[records["label"]] == 0)
        self._parts, self._log_odds = [pack(batch, kept)] * (len(kept) > 0), [log_odds[kept]]
        lengths = (records["stop"] - records["first"])[kept]
        self._sizes[:] = np.column_stack([np.bincount(records["label"][kept], each, 2) for each in (None, lengths)])


@kernel
def _choose(
    records: Table, counts: Integers, strides: Integers, sizes: Integers, rows: Integers, places: Integers
) -> int:
    """Count the accepted records, and list those that are due. A stride is a power of 2."""
    chosen = 0
    for row in range(len(records)):
        record = records[row]
        if record.cause:
            continue
        label = record.label
        counts[label] += 1
        if not counts[label] & strides[label] - 1:
            rows[chosen], places[chosen, 0], places[chosen, 1] = row, counts[0] + counts[1], counts[label]
            sizes[label, 0] += 1
            sizes[label, 1] += record.stop - record.first
            chosen += 1
    return chosen
