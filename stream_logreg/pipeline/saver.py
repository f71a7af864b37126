"""When and how the checkpoint is saved, whether one process learns or many."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.counts import Counts


@dataclass(frozen=True)
class Interval:
    """A save is due when either has passed."""

    seconds: float = 30.0
    records: int = 1 << 62


@dataclass
class Saver:
    checkpoint: Checkpoint
    writer: CheckpointWriter | None
    stream: Stream
    monitors: Sequence[Monitor]
    every: Interval
    has_changed: bool = False  # since the last save, other than in its positions

    def __post_init__(self) -> None:
        self.records_until_due = self.every.records
        self._saved_at, self._saved_positions = time.monotonic(), dict(self.checkpoint.positions)
        self._is_urgent = False

    def note(self, batch: Batch, log_odds: Floats) -> None:
        """Tell the monitors of a batch that the checkpoint now includes."""
        self.records_until_due -= len(batch)
        self.has_changed |= len(batch) > 0
        for monitor in self.monitors:
            monitor.learned(batch, log_odds)
        self._is_urgent |= batch.save_now  # a monitor may just have set it

    def note_summed(self, counts: Counts, origin: str) -> None:
        self.records_until_due -= counts.records
        self.has_changed = True
        for monitor in self.monitors:
            monitor.summed(counts, origin)

    def save_if_due(self, prepare: Callable[[], None]) -> None:
        if self._is_urgent or self.records_until_due <= 0 or time.monotonic() - self._saved_at >= self.every.seconds:
            self.save(prepare)

    def end(self, prepare: Callable[[], None]) -> None:
        """The input has run out."""
        for monitor in self.monitors:
            monitor.ended()
        self._is_urgent = True
        self.save(prepare)

    def save(self, prepare: Callable[[], None]) -> None:
        """Unless there is nothing new. `prepare` completes the checkpoint, or refuses."""
        if self.records_until_due <= 0:
            self.records_until_due = self.every.records
        is_new = self.has_changed or self._is_urgent or self.checkpoint.positions != self._saved_positions
        if not is_new or not all(monitor.allows_save() for monitor in self.monitors):
            return
        prepare()
        self.checkpoint.skipped_files = self.stream.skipped_files()
        self.stream.verify()
        if self.writer:
            self.writer.make_way_for(self.checkpoint)
        for monitor in self.monitors:
            monitor.before_save()
        if self.writer:
            self.writer.save(self.checkpoint)
        self._saved_at, self._saved_positions = time.monotonic(), dict(self.checkpoint.positions)
        self.has_changed = self._is_urgent = False
        self.stream.saved(self.checkpoint.positions)
        for monitor in self.monitors:
            monitor.after_save()
