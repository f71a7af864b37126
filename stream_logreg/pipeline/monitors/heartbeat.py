"""Telling `status` each second how the learner is doing, and at the end why it stopped."""

import threading
import time
from collections import Counter, deque
from typing import Any, Self

from msgspec.structs import replace

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import LiveReport, write_live
from stream_logreg.checkpoint.paths import seconds_between_looks
from stream_logreg.errors import describe
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.stores.objects import Location

_SECONDS, _FIGURES_SECONDS = 1.0, 0.3
_RECENT_RECORDS, _MOST_MARKS = 2000, 600


class Heartbeat(Monitor):
    """A context manager round a run. It has its own thread, so a long save or compilation is not taken for death."""

    def __init__(self, checkpoint: Checkpoint, path: Location | None) -> None:
        self._checkpoint, self._path = checkpoint, path
        self.stream: Stream | None = None
        self._report, self._due = LiveReport(checkpoint.model_id), 0.0
        self._read_at: float | None = None
        self._marks = deque([self._mark()], _MOST_MARKS)
        self._has_ended, self._is_over = False, threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._is_over.set()
        self._thread.join()
        self._refresh()
        why = describe(error) if isinstance(error, Exception) else "" if self._has_ended else "It was told to stop."
        self._write(replace(self._report, ending="stopped" if why else "finished", why=why))

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        self._read_at = time.time() if len(batch) else self._read_at
        if self._path and time.monotonic() >= self._due:
            self._refresh()

    def after_save(self) -> None:
        self._refresh()

    def ended(self) -> None:
        self._has_ended = True

    def _beat(self) -> None:
        self._write(self._report)
        while not self._is_over.wait(_SECONDS + (seconds_between_looks(self._path) if self._path else 0)):
            self._write(self._report)

    def _write(self, report: LiveReport) -> None:
        if self._path and self._checkpoint.saved_at:
            write_live(self._path, report)

    def _refresh(self) -> None:
        """In the learner's thread, which alone may look at the checkpoint."""
        marks, (read, rejects) = self._marks, self._mark()
        if read > marks[-1][0]:
            marks.append((read, rejects))
        while len(marks) > 1 and read - marks[1][0] >= _RECENT_RECORDS:
            marks.popleft()
        self._report = LiveReport(
            self._checkpoint.model_id,
            sources=self.stream.health(self._checkpoint.positions) if self.stream else {},
            summary=self._checkpoint.summary(),
            read_at=self._read_at,
            recent_records=read - marks[0][0],
            recent_rejects=dict(rejects - marks[0][1]),
        )
        self._due = time.monotonic() + _FIGURES_SECONDS

    def _mark(self) -> tuple[int, Counter[str]]:
        return self._checkpoint.model.learned + self._checkpoint.rejected, Counter(self._checkpoint.rejects)
