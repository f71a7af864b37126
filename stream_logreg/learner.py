"""The one loop: take a batch, learn it, move the position, and save when it is time."""

import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.errors import Refusal
from stream_logreg.model.engine import Engine
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch
from stream_logreg.streams.background import in_background
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.stream import Stream


@dataclass(frozen=True)
class Interval:
    """A save is due when either has passed."""

    seconds: float = 30.0
    records: int = 1 << 62


class Learner:
    def __init__(
        self, checkpoint: Checkpoint, store: Store | None, stream: Stream, decoder: Decoder, monitors: Sequence[Monitor]
    ) -> None:
        self._checkpoint, self._store, self._stream, self._decoder = checkpoint, store, stream, decoder
        self._monitors = monitors
        self._engine = Engine(checkpoint.model, checkpoint.settings)
        self._saved_at, self._since_save, self._changed = time.monotonic(), 0, False

    def run(self, every: Interval, stop: threading.Event) -> bool:
        """Learn until the stream ends, which returns True, or `stop` is set."""
        with closing(self._batches()) as batches:
            for batch in batches:
                for part in self._cut(batch, every.records):
                    self._learn(part)
                    late = time.monotonic() - self._saved_at >= every.seconds
                    if late or part.save_now or self._since_save == every.records:
                        self._since_save %= every.records
                        self._save()
                    if stop.is_set():
                        self._save()
                        return False
        self._engine.finish_pass()
        for monitor in self._monitors:
            monitor.ended()
        self._changed = True
        self._save()
        return True

    def _batches(self) -> Generator[Batch, None, None]:
        try:
            yield from in_background(self._stream.batches(), idle=Batch.empty)
        except (Refusal, OSError):
            self._save()  # the trouble is with what comes next, so what came before is kept
            raise

    def _cut(self, batch: Batch, records: int) -> Iterator[Batch]:
        first = 0
        while first + records - self._since_save < len(batch):
            stop = first + records - self._since_save
            yield batch.part(first, stop)
            first = stop
        yield batch.part(first, len(batch))

    def _learn(self, batch: Batch) -> None:
        log_odds = self._engine.learn(batch)
        positions, moved = self._checkpoint.positions, batch.position(len(batch))
        self._changed |= len(batch) > 0 or any(positions.get(key) != place for key, place in moved.items())
        positions.update(moved)
        self._since_save += len(batch)
        for monitor in self._monitors:
            monitor.learned(batch, log_odds)

    def _save(self) -> None:
        if not self._changed or not all(monitor.allows_save() for monitor in self._monitors):
            return
        self._engine.check_finite()
        self._stream.verify()
        self._decoder.remember(self._checkpoint)
        for monitor in self._monitors:
            monitor.before_save()
        if self._store:
            self._store.save(self._checkpoint)
        self._saved_at, self._changed = time.monotonic(), False
        self._stream.saved(self._checkpoint.positions)
        for monitor in self._monitors:
            monitor.after_save()
