"""Keeping `status` up to date on a live source between saves."""

import time
from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import write_live
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch

_SECONDS = 1.0


class Heartbeat(Monitor):
    def __init__(self, checkpoint: Checkpoint, stream: Stream, path: Path) -> None:
        self._checkpoint, self._stream, self._path = checkpoint, stream, path
        self._due = 0.0

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if time.monotonic() >= self._due:
            self.after_save()

    def after_save(self) -> None:
        if sources := self._stream.health(self._checkpoint.positions):
            write_live(self._path, sources, self._checkpoint.model.learned)
        self._due = time.monotonic() + _SECONDS
