"""The labels that an event may yet take, found by id, and what became of each."""

from typing import NamedTuple

import numpy as np

from stream_logreg.checkpoint.join import FOREVER, LABEL, NEVER
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import as_word, item, prefetch

NO_MATCH = -1
UNMATCHED, LATE, DUPLICATE, TAKEN = range(4)
LATE_WAITS = 4  # how long after its time every event's id is remembered
_MOST_ALIKE = 256  # labels of one id that are looked at, so that a common id can't make the work quadratic
_AHEAD = 16

# Each hash bucket's word, and each label's predecessor in its bucket, or _END. The word has the latest label's row plus
# one, above a bit for each id. Most events have no label, and those bits tell most of them so at once.
Buckets = tuple[Table, Table]
_ID_BITS = 7
_END, _LEFT_OUT = -1, -2


class Events(NamedTuple):
    ids: Integers
    times: Integers
    earliest: Integers  # that each one's label may be


class Settled(NamedTuple):
    counts: dict[str, int]
    delays: Integers  # after their events, of the labels that have just been counted
    other_delays: Integers  # of those that are yet to be
    dropped_until: int  # the time of the latest that was dropped


class HeldLabels:
    """Labels are only ever appended, so `rows` stays true to the moment when it was taken."""

    def __init__(self, rows: Table, wait: int) -> None:
        self.rows: Table
        self._index: Buckets
        self._wait = wait
        self._hold(rows)

    def add(self, ids: Integers, stamps: Integers, timings: Table, values: Table) -> None:
        first, stop = len(self.rows), len(self.rows) + len(ids)
        if stop > len(self._room):
            self._hold(self.rows, len(ids))
        new = self._room[first:stop]
        new["id"], new["stamp"], new["value"] = ids, stamps, values
        new["came"], new["time"] = timings["earliest"], timings["latest"]
        self.rows = self._room[:stop]
        _link(self.rows, first, self._index)

    def values_for(self, events: Events) -> Table:
        """The value of each event's label, or NO_MATCH."""
        values = np.empty(len(events.ids), np.int8)
        _match(self.rows, self._index, events, self._wait, values)
        return values

    def arrivals(self, since: int = NEVER) -> Integers:
        """When each came, by its partition's clock, but for those before a moment."""
        found = np.empty(len(self.rows), np.int64)
        return found[: _list_arrivals(self.rows, since, found)]

    def backdate(self, start: int, end: int, backlog: float) -> None:
        """About so many of the labels that came between two moments had been held up, and count as on time.

        If enough have old stamps, those are the ones. Otherwise they were stamped as they were sent, and any may be.
        """
        arrivals = self.arrivals()
        self._hold(self.rows)  # a copy
        rows, is_within = self.rows, (arrivals >= start) & (arrivals < end)
        is_old = is_within & (rows["stamp"] < rows["came"])
        if is_old.sum() < backlog / 2:
            rows["came"][is_within] = np.minimum(rows["came"][is_within], start)
        else:
            rows["came"][is_old] = np.maximum(rows["stamp"][is_old], start)

    def settle(self, seen: list[Events], horizon: int, keep_from: int, spare: int, watched_until: int) -> Settled:
        """Count the labels whose fate is now known, since every event before `horizon` has been seen.

        One that came after `watched_until` may yet prove to be of a backlog, and so not late.

        Drop those that no event from `keep_from` on could take, but for the last `spare`: a partition may be held up.
        """
        rows, delays = self.rows, np.full(len(self.rows), FOREVER)
        fates = np.where(self._index[1][: len(rows)] == _LEFT_OUT, DUPLICATE, UNMATCHED).astype(np.uint8)
        for events in seen:
            _judge(rows, self._index, events, self._wait, fates, delays)
        known = rows["counted"] | (fates != UNMATCHED) | (rows["time"] + self._wait < horizon)
        is_early = (rows["came"] > watched_until) & (fates < DUPLICATE) & (delays < FOREVER) & ~rows["counted"]
        known, delays[is_early] = known & ~is_early, FOREVER
        expired = rows["time"] + self._wait < keep_from
        is_new, is_timed = known & ~rows["counted"], (delays < FOREVER) & (fates != DUPLICATE)
        counts = np.bincount(fates[is_new], minlength=TAKEN).tolist()
        expired[-spare or len(rows) :] = False
        dropped_until = int(rows["time"][expired].max(initial=NEVER))
        self._hold(rows.take(np.flatnonzero(~expired)))
        self.rows["counted"] = known[~expired]
        named = {"duplicate": counts[DUPLICATE], "late": counts[LATE], "unmatched": counts[UNMATCHED]}
        return Settled(named, delays[is_new & is_timed], delays[~known & is_timed], dropped_until)

    def _hold(self, rows: Table, more: int = 0) -> None:
        self._room = np.zeros(2 * (len(rows) + more) + 64, LABEL)
        self.rows = self._room[: len(rows)]
        self.rows.view(np.uint8)[:] = rows.view(np.uint8)
        self._index = np.zeros(1 << len(self._room).bit_length(), np.uint32), np.empty(len(self._room), np.int32)
        _link(self.rows, 0, self._index)


@kernel
def _list_arrivals(labels: Table, since: int, found: Integers) -> int:
    count = 0
    for row in range(len(labels)):
        label = labels[row]
        found[count] = max(label.came, label.time if label.time == label.stamp else NEVER)
        count += found[count] >= since
    return count


@kernel
def _link(labels: Table, first: int, index: Buckets) -> None:
    latest, earlier = index
    for row in range(first, len(labels)):
        prefetch(latest, labels[min(row + _AHEAD, len(labels) - 1)].id & len(latest) - 1)
        bucket, alike, after = labels[row].id & len(latest) - 1, 1, row
        word = as_word(latest[bucket])
        earlier[row] = (word >> _ID_BITS) - 1
        latest[bucket] = row + 1 << _ID_BITS | word & (1 << _ID_BITS) - 1 | _bit_of(labels[row].id)
        while earlier[after] != _END:
            at = earlier[after]
            alike += labels[at].id == labels[row].id
            if alike > _MOST_ALIKE:
                earlier[after], earlier[at] = earlier[at], _LEFT_OUT
                break
            after = at


@inline
def _chain(labels: Table, latest: Table, ids: Integers, row: int) -> int:
    """The start of an event's bucket. Those of the events after it are fetched meanwhile."""
    last = len(ids) - 1
    prefetch(latest, item(ids, min(row + 3 * _AHEAD, last)) & len(latest) - 1)
    prefetch(labels, _first_for(latest, item(ids, min(row + _AHEAD, last))))
    return _first_for(latest, item(ids, row))


@inline
def _first_for(latest: Table, key: int) -> int:
    """_END if its bucket surely lacks the id."""
    word = as_word(item(latest, key & len(latest) - 1))
    return (word >> _ID_BITS) * (word & _bit_of(key) != 0) - 1


@inline
def _bit_of(key: int) -> int:
    return 1 << ((key >> 48 & 0xFFFF) * _ID_BITS >> 16)


@inline
def _may_belong(label: np.record, events: Events, row: int) -> bool:
    return label.id == events.ids[row] and events.earliest[row] <= label.time


@kernel
def _match(labels: Table, index: Buckets, events: Events, wait: int, values: Table) -> None:
    """The last word counts: by its stamp, and then as read."""
    for row in range(len(events.ids)):
        at, found = _chain(labels, index[0], events.ids, row), _END
        while at != _END:
            fits = _may_belong(labels[at], events, row) and labels[at].came <= events.times[row] + wait
            found = at if fits and (found == _END or labels[at].stamp > labels[found].stamp) else found
            at = index[1][at]
        values[row] = NO_MATCH if found == _END else labels[found].value


@kernel
def _judge(labels: Table, index: Buckets, events: Events, wait: int, fates: Bytes, delays: Integers) -> None:
    """An event's first label is counted as the one taken, since more may yet come."""
    for row in range(len(events.ids)):
        at, first = _chain(labels, index[0], events.ids, row), _END
        while at != _END:
            if _may_belong(labels[at], events, row):
                delay = labels[at].came - events.times[row]
                fate = DUPLICATE if delay <= wait else LATE if delay <= LATE_WAITS * wait else UNMATCHED
                fates[at], delays[at] = max(fates[at], fate), min(delays[at], delay)
                first = at if delay <= wait else first
            at = index[1][at]
        if first != _END:
            fates[first] = TAKEN
