"""One of the join's two inputs, the events or the labels: its stream, its position, and the time that it covers."""

import time
from typing import NamedTuple

from stream_logreg.checkpoint.join import NEVER, InputClocks, Silence
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.threads import in_background
from stream_logreg.pipeline.join import quiet
from stream_logreg.pipeline.join.clocks import Clocks
from stream_logreg.pipeline.join.lookahead import Judged, Lookahead
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.ids import ids_and_stamps
from stream_logreg.records.positions import Positions, move
from stream_logreg.sources.source import Health, Offsets


class Arrivals(NamedTuple):
    """A batch's accepted records."""

    rows: Integers
    ids: Integers
    stamps: Integers
    timings: Table
    silences: list[Silence]  # that have ended, or been given up


class JoinInput:
    def __init__(self, stream: Stream, positions: Positions, stored: InputClocks | None, wait: int, slack: int) -> None:
        """A stamp that is more than `slack` out of order is taken to be wrong."""
        self.stream, self._last_source = stream, stream.sources[-1]
        # A live source's word that it has caught up would go stale in a queue.
        self.batches = stream.batches if stream.live else in_background(stream.batches)
        self.positions: Positions = {}  # those that have moved in this run
        self.records = 0  # that have been read in this run
        self.ended = self.idle = False
        self.read_at = time.monotonic()
        self._offsets = self._last_source.offsets(positions).reached
        # After a `seek`, or on another topic, nothing is known of the gap.
        self.clocks = Clocks(wait, stored.clocks if stored and stored.offsets in (self._offsets, {}) else None)
        self.clocks.widen(len(self._offsets))
        self._lookahead = Lookahead(self.batches, self.clocks, wait, slack, stream.live)
        self._quiet = quiet.QuietPartitions()
        self._at_end: list[int] = []

    def stored(self) -> InputClocks:
        return InputClocks(self._offsets, self.clocks.stored())

    @property
    def covered(self) -> int:
        """Every record from before this time has been read."""
        return int(self.clocks.covered.min())

    @property
    def exhausted(self) -> bool:
        """There is nothing more to read for now."""
        return self.ended or len(self._at_end) == max(len(self._offsets), 1)

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._lookahead.heard_at

    @property
    def has_run_dry(self) -> bool:
        return self.ended or (self.exhausted and self.stream.live and self.quiet_seconds > quiet.QUIET_SECONDS)

    @property
    def silent_partitions(self) -> list[int]:
        return self.clocks.silent_among(self._at_end)

    def read(self) -> tuple[Batch, Arrivals]:
        ready = self._lookahead.next()
        self.ended, self.read_at = ready is None, time.monotonic()
        batch, rows, timings = ready or Judged.empty(caught_up=False)
        self.positions, self.records = dict(self.positions), self.records + len(batch)
        move(self.positions, batch.position(len(batch)))
        offsets = self._last_source.offsets(self.positions)
        self._offsets, self.idle = offsets.reached or self._offsets, batch.caught_up
        self.clocks.widen(len(self._offsets))
        if offsets.reached:
            health = self._last_source.health(self.positions) or Health()
            ends = {} if health.note else offsets.ends
            self._at_end = [number for number, at in self._offsets.items() if at >= ends.get(number, at + 1)]
            self._note_ends(offsets, health)
        else:
            self._at_end = [0] if self.ended or (self.idle and not self._lookahead.is_holding) else []

        ending = timings[timings["silent_from"] > NEVER][["silent_from", "latest"]].tolist()
        silences = [Silence(start, end) for start, end in ending] + self.lift()
        return batch, Arrivals(rows, *ids_and_stamps(batch, rows), timings, silences)

    def lift(self) -> list[Silence]:
        """Let the partitions that have nothing to read keep up with the others."""
        if len(self._offsets) < 2:
            return []
        fastest = int(self.clocks.covered.max())
        return self.clocks.lift(self._at_end, min(self._quiet.until, fastest) if self.stream.live else fastest)

    def _note_ends(self, offsets: Offsets, health: Health) -> None:
        if len(self._offsets) > 1 and self.stream.live:
            self._quiet.note(offsets, int(self.clocks.covered.max()), health.answered_at)
            if self._at_end and not self.idle and not self._quiet.settled_ends:
                time.sleep(0.25)  # or a long backlog would pile up in memory before any partition could count as quiet
