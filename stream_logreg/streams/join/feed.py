"""One side of the join: its stream, its position, and the time that it is known to cover."""

import time
from typing import Any, NamedTuple

import numpy as np

from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Integers, Positions
from stream_logreg.streams.background import in_background
from stream_logreg.streams.join.clocks import Clocks, Offsets, Quiet
from stream_logreg.streams.join.stamps import ids_of, times_of
from stream_logreg.streams.side import Side


class Arrivals(NamedTuple):
    """A batch's accepted records."""

    rows: Integers
    ids: Integers
    times: Integers
    clocks: Integers  # each one's partition's, as it came


class Feed:
    def __init__(self, side: Side, positions: Positions, stored: Any, wait: int, time_field: str | None) -> None:
        self.side, self._time_field = side, time_field
        # A live source's word that it has caught up would go stale in a queue.
        self.batches = side.stream.batches() if side.stream.live else in_background(side.stream.batches())
        self.positions: Positions = {}  # those that have moved in this run
        self.ended = self.idle = False
        self.read_at = self.heard_at = time.monotonic()
        self._offsets = self._offsets_in(positions)
        # After a `seek`, or on another topic, nothing is known of the gap.
        unbroken = stored and (stored["offsets"] == self._offsets or not stored["offsets"])
        self.clocks = Clocks(wait, stored["clocks"] if unbroken else None)
        self.clocks.widen(len(self._offsets))
        self._quiet = Quiet()
        self._at_end: list[int] = []

    def stored(self) -> dict[str, Any]:
        return {"offsets": self._offsets, "clocks": self.clocks.stored()}

    @property
    def covered(self) -> int:
        """Every record from before this time has been read."""
        return int(self.clocks.times(self._at_end, self.ended).min())

    @property
    def exhausted(self) -> bool:
        """There is nothing more to read for now."""
        return self.ended or len(self._at_end) == max(len(self._offsets), 1)

    def read(self) -> tuple[Batch, Arrivals]:
        batch = next(self.batches, None)
        self.ended, self.read_at = batch is None, time.monotonic()
        batch = Batch.empty() if batch is None else batch
        self.positions = self.positions | batch.position(len(batch))
        self._offsets = self._offsets_in(self.positions) or self._offsets
        self.clocks.widen(len(self._offsets))
        self.idle = batch.caught_up
        self.heard_at = self.read_at if len(batch) else self.heard_at
        arrivals = self._stamp(batch)
        if self.side.topic_key in self.positions:
            self._note_ends()
        else:
            self._at_end = [0] if self.ended or self.idle else []
        return batch, arrivals

    def _stamp(self, batch: Batch) -> Arrivals:
        rows = np.flatnonzero(batch.records["cause"] == 0)
        times = times_of(batch, self._time_field)[rows]
        partitions = offsets = np.zeros_like(rows)
        if batch.envelopes:
            partitions, offsets = batch.envelopes.partitions[rows], batch.records["place"][rows]
        return Arrivals(rows, ids_of(batch)[rows], times, self.clocks.advance(times, partitions, offsets))

    def _note_ends(self) -> None:
        """Let the partitions that have nothing to read keep up with the others."""
        health = self.side.topic_health()
        ends = {} if health["problem"] else health["ends"]
        self._at_end = [int(n) for n, offset in self._offsets.items() if offset >= ends.get(n, offset + 1)]
        if len(self._offsets) == 1:
            return
        fastest = int(self.clocks.times(self._at_end, self.ended).max())
        if not self.side.stream.live:
            self.clocks.lift(self._at_end, fastest)
            return
        self._quiet.note(self._offsets, fastest, health)
        self.clocks.lift(self._at_end, self._quiet.until)
        if self._at_end and not self.idle and not self._quiet.settled_ends:
            time.sleep(0.25)  # or a long backlog would pile up in memory before any partition could count as quiet

    def _offsets_in(self, positions: Positions) -> Offsets:
        places = positions.get(self.side.topic_key, {}).get("partitions", {})
        return {number: place["offset"] for number, place in places.items()}
