"""One side of the join: its stream, its position, and the time that it is known to cover."""

import time
from typing import NamedTuple

import numpy as np

from stream_logreg.checkpoint.positions import FeedClocks
from stream_logreg.native.arrays import Bytes, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import hash_bytes
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.join.clocks import Clocks, QuietPartitions
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Positions, move
from stream_logreg.sources.source import Health, Offsets


class Arrivals(NamedTuple):
    """A batch's accepted records."""

    rows: Integers
    ids: Integers
    times: Integers
    clocks: Integers  # each one's partition's, as it came


class Feed:
    def __init__(self, stream: Stream, positions: Positions, stored: FeedClocks | None, wait: int) -> None:
        self.stream, self._last_source = stream, stream.sources[-1]
        # A live source's word that it has caught up would go stale in a queue.
        self.batches = stream.batches if stream.live else in_background(stream.batches)
        self.positions: Positions = {}  # those that have moved in this run
        self.ended = self.idle = False
        self.read_at = self.heard_at = time.monotonic()
        self._offsets = self._last_source.offsets(positions).reached
        # After a `seek`, or on another topic, nothing is known of the gap.
        self.clocks = Clocks(wait, stored.clocks if stored and stored.offsets in (self._offsets, {}) else None)
        self.clocks.widen(len(self._offsets))
        self._quiet = QuietPartitions()
        self._at_end: list[int] = []

    def stored(self) -> FeedClocks:
        return FeedClocks(self._offsets, self.clocks.stored())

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
        self.positions = dict(self.positions)
        move(self.positions, batch.position(len(batch)))
        offsets = self._last_source.offsets(self.positions)
        self._offsets = offsets.reached or self._offsets
        self.clocks.widen(len(self._offsets))
        self.idle = batch.caught_up
        self.heard_at = self.read_at if len(batch) else self.heard_at
        arrivals = self._arrivals(batch)
        if offsets.reached:
            self._note_ends(offsets)
        else:
            self._at_end = [0] if self.ended or self.idle else []
        return batch, arrivals

    def _arrivals(self, batch: Batch) -> Arrivals:
        rows, ids = batch.accepted(), np.empty(len(batch), np.int64)
        _hash_ids(batch.records, batch.data, ids)
        times = batch.records["time"][rows]
        partitions = offsets = np.zeros_like(rows)
        if batch.envelopes:
            partitions, offsets = batch.envelopes.partitions[rows], batch.records["place"][rows]
        return Arrivals(rows, ids[rows], times, self.clocks.advance(times, partitions, offsets))

    def _note_ends(self, offsets: Offsets) -> None:
        """Let the partitions that have nothing to read keep up with the others."""
        health = self._last_source.health(self.positions) or Health()
        ends = {} if health.note else offsets.ends
        self._at_end = [number for number, offset in self._offsets.items() if offset >= ends.get(number, offset + 1)]
        if len(self._offsets) == 1:
            return
        fastest = int(self.clocks.times(self._at_end, self.ended).max())
        if not self.stream.live:
            self.clocks.lift(self._at_end, fastest)
            return
        self._quiet.note(offsets, fastest, health.answered_at)
        self.clocks.lift(self._at_end, self._quiet.until)
        if self._at_end and not self.idle and not self._quiet.settled_ends:
            time.sleep(0.25)  # or a long backlog would pile up in memory before any partition could count as quiet


@kernel
def _hash_ids(records: Table, data: Bytes, ids: Integers) -> None:
    for row in range(len(records)):
        ids[row] = hash_bytes(data, records[row].id_start, records[row].id_length, 0)
