"""How far in time a source has been read: a clock for each partition. A file is one partition."""

import time
from collections import deque

import numpy as np

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.sources.source import Offsets

NEVER, FOREVER = -(1 << 60), 1 << 60

QUIET_SECONDS = 5.0
# Each partition's clock, its last record's time, its first's, and the first's again if there were records before it.
_CLOCK = np.dtype([("time", "i8"), ("last", "i8"), ("first", "i8"), ("cut", "i8")], align=True)


class Clocks:
    def __init__(self, wait: int, stored: Table | None) -> None:
        self._wait = wait
        self._rows = np.full(1, NEVER, _CLOCK) if stored is None else stored.copy()

    def stored(self) -> Table:
        return self._rows.copy()

    def widen(self, partitions: int) -> None:
        if partitions > len(self._rows):
            self._rows = np.concatenate([self._rows, np.full(partitions - len(self._rows), NEVER, _CLOCK)])

    def advance(self, times: Integers, partitions: Integers, offsets: Integers) -> Integers:
        """Returns what its partition's clock showed after each record."""
        self.widen(int(partitions.max(initial=0)) + 1)
        shown = np.empty_like(times)
        _advance(self._rows, times, partitions, offsets, self._wait, shown)
        return shown

    def lift(self, partitions: list[int], to: int) -> None:
        self._rows["time"][partitions] = np.maximum(self._rows["time"][partitions], to)

    @property
    def slowest(self) -> int:
        return int(self._rows["time"].min())

    def times(self, at_end: list[int], ended: bool) -> Integers:
        """A jump that nothing follows is believed, unless a live source has leapt into the future."""
        times, last = self._rows["time"].copy(), self._rows["last"]
        believed = [number for number in at_end if ended or last[number] <= 1000 * time.time()]
        times[believed] = np.maximum(times, last)[believed]
        return times

    @property
    def beginning(self) -> int:
        """The time from which no partition lacks records."""
        firsts = self._rows["first"][self._rows["first"] > NEVER]
        return max(int(firsts.min()), int(self._rows["cut"].max())) if len(firsts) else NEVER


class QuietPartitions:
    """The time up to which a partition with nothing to read can be taken to have had nothing.

    A feed that resumes writes its backlog to one partition a little before another. So the busy partitions speak for
    the quiet ones only with records that the broker already had some seconds ago.
    """

    def __init__(self) -> None:
        self.until = NEVER
        self.settled_ends: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._ends_at = 0.0
        self._reached: deque[tuple[dict[int, int], int]] = deque(maxlen=10_000)

    def note(self, offsets: Offsets, fastest: int, answered_at: float | None) -> None:
        self._reached.append((offsets.reached, fastest))
        if (answered_at or 0) >= self._ends_at + QUIET_SECONDS:
            self.settled_ends, self._ends, self._ends_at = self._ends, offsets.ends, time.time()
        while self._reached and all(at <= self.settled_ends.get(n, -1) for n, at in self._reached[0][0].items()):
            self.until = max(self.until, self._reached.popleft()[1])


@kernel
def _advance(
    clocks: Table, times: Integers, partitions: Integers, offsets: Integers, wait: int, shown: Integers
) -> None:
    for row in range(len(times)):
        clock, at = clocks[partitions[row]], times[row]
        if clock.time == NEVER and clock.first == NEVER:
            clock.first, clock.cut = at, at if offsets[row] else NEVER
        elif clock.time == NEVER:
            clock.first, clock.cut = min(clock.first, at), min(clock.cut, at)
        # A jump of over a wait may be one wrong timestamp, so it counts only when the next record agrees.
        clock.time = max(clock.time, at if at <= clock.time + wait else min(at, clock.last))
        clock.last, shown[row] = at, clock.time
