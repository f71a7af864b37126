"""The labels that an event may yet take, found by id, and what became of each."""

import numpy as np

from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import prefetch

# `came` is its time or, if it came out of order, its partition's clock.
LABEL = np.dtype([("id", "i8"), ("time", "i8"), ("came", "i8"), ("value", "i1"), ("counted", "?")], align=True)
Seen = tuple[Integers, Integers]  # some events' ids and times

NO_MATCH = -1
UNMATCHED, LATE, DUPLICATE, TAKEN = range(4)
LATE_WAITS = 4  # how long after its time an event's id is remembered
_MOST_ALIKE = 64  # labels of one id that are looked at, so that a common id can't make the work quadratic
_AHEAD = 16

# Each hash bucket's latest label, and each label's predecessor there, or _END.
Buckets = tuple[Table, Table]
_END, _LEFT_OUT = -1, -2


class HeldLabels:
    """Labels are only ever appended, so `rows` stays true to the moment when it was taken."""

    def __init__(self, rows: Table, wait: int) -> None:
        self.rows: Table
        self._index: Buckets
        self._wait = wait
        self._hold(rows)

    def add(self, ids: Integers, times: Integers, clocks: Integers, values: Table) -> None:
        first, stop = len(self.rows), len(self.rows) + len(ids)
        if stop > len(self._room):
            self._hold(self.rows, len(ids))
        new = self._room[first:stop]
        new["id"], new["time"], new["came"], new["value"] = ids, times, np.maximum(times, clocks), values
        self.rows = self._room[:stop]
        _link(self.rows, first, self._index)

    def values_for(self, ids: Integers, times: Integers) -> Table:
        """The value of each event's label, or NO_MATCH."""
        values = np.empty(len(ids), np.int8)
        _match(self.rows, self._index, ids, times, self._wait, values)
        return values

    def settle(self, events: list[Seen], horizon: int) -> dict[str, int]:
        """Count the labels whose fate is now known, and drop those that no event from `horizon` on could take."""
        rows = self.rows
        fates = np.where(self._index[1][: len(rows)] == _LEFT_OUT, DUPLICATE, UNMATCHED).astype(np.uint8)
        for ids, times in events:
            _judge(rows, self._index, ids, times, self._wait, fates)
        expired = rows["time"] + self._wait < horizon
        known = rows["counted"] | (fates != UNMATCHED) | expired
        counts = np.bincount(fates[known & ~rows["counted"]], minlength=TAKEN).tolist()
        kept = np.flatnonzero(~expired)
        self._hold(rows.take(kept))
        self.rows["counted"] = known[kept]
        return {"duplicate": counts[DUPLICATE], "late": counts[LATE], "unmatched": counts[UNMATCHED]}

    def _hold(self, rows: Table, more: int = 0) -> None:
        self._room = np.zeros(2 * (len(rows) + more) + 64, LABEL)
        self.rows = self._room[: len(rows)]
        self.rows.view(np.uint8)[:] = rows.view(np.uint8)
        self._index = np.full(1 << len(self._room).bit_length(), _END, np.int32), np.empty(len(self._room), np.int32)
        _link(self.rows, 0, self._index)


@kernel
def _link(labels: Table, first: int, index: Buckets) -> None:
    latest, earlier = index
    for row in range(first, len(labels)):
        prefetch(latest, labels[min(row + _AHEAD, len(labels) - 1)].id & len(latest) - 1)
        bucket, alike = labels[row].id & len(latest) - 1, 0
        at = latest[bucket]
        while at != _END:
            alike, at = alike + (labels[at].id == labels[row].id), earlier[at]
        if alike < _MOST_ALIKE:
            earlier[row], latest[bucket] = latest[bucket], row
        else:
            earlier[row] = _LEFT_OUT


@inline
def _chain(labels: Table, latest: Table, ids: Integers, row: int) -> int:
    """The start of an event's bucket. Those of the events after it are fetched meanwhile."""
    mask, last = len(latest) - 1, len(ids) - 1
    prefetch(latest, ids[min(row + 2 * _AHEAD, last)] & mask)
    prefetch(labels, max(latest[ids[min(row + _AHEAD, last)] & mask], 0))
    return latest[ids[row] & mask]


@inline
def _first_to_fit(labels: Table, earlier: Table, at: int, event_id: int, time: int, wait: int) -> int:
    found = _END
    while at != _END:
        if labels[at].id == event_id and time - wait <= labels[at].time and labels[at].came <= time + wait:
            found = at
        at = earlier[at]
    return found


@kernel
def _match(labels: Table, index: Buckets, ids: Integers, times: Integers, wait: int, values: Table) -> None:
    for row in range(len(ids)):
        found = _first_to_fit(labels, index[1], _chain(labels, index[0], ids, row), ids[row], times[row], wait)
        values[row] = NO_MATCH if found == _END else labels[found].value


@kernel
def _judge(labels: Table, index: Buckets, ids: Integers, times: Integers, wait: int, fates: Bytes) -> None:
    for row in range(len(ids)):
        at, time = _chain(labels, index[0], ids, row), times[row]
        taken = _first_to_fit(labels, index[1], at, ids[row], time, wait)
        while at != _END:
            label = labels[at]
            if label.id == ids[row] and time - wait <= label.time and label.came <= time + LATE_WAITS * wait:
                fates[at] = max(fates[at], TAKEN if at == taken else DUPLICATE if label.came <= time + wait else LATE)
            at = index[1][at]
