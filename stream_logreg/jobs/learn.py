"""Learn some sources into a checkpoint."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.durations import parse_duration
from stream_logreg.errors import Refusal
from stream_logreg.learner import Learner
from stream_logreg.monitors.monitor import Monitor
from stream_logreg.monitors.standard import standard_monitors
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats
from stream_logreg.saver import Interval, Saver
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.plan import stream_to_learn
from stream_logreg.streams.reach import Reach
from stream_logreg.streams.stream import Stream

# Is given the checkpoint's summary, with `fraction` (of the input read, or None) and `sources` (their health).
OnProgress = Callable[[dict[str, Any]], None]
OpenStream = Callable[[Checkpoint, Decoder], Stream]

_PROGRESS_SECONDS = 0.2


def learn(
    sources: list[str] | OpenStream,
    options: dict[str, Any],
    reach: Reach,
    every: str | int = "30s",
    on_progress: OnProgress | None = None,
    stop: threading.Event | None = None,
) -> Checkpoint:
    """`options` are Settings. With no `reach.checkpoint`, nothing is saved."""
    interval = parse_interval(str(every))
    with Store(reach.checkpoint) if reach.checkpoint else nullcontext() as store:
        checkpoint = store.open(options) if store else Checkpoint.new(options)
        decoder = Decoder(checkpoint, labelled=reach.labels is None)
        stream = (
            sources(checkpoint, decoder) if callable(sources) else stream_to_learn(sources, checkpoint, decoder, reach)
        )
        monitors = standard_monitors(checkpoint, stream, reach.checkpoint)
        if on_progress:
            monitors.append(Progress(checkpoint, stream, on_progress))
        Learner(Saver(checkpoint, store, stream, monitors, interval), decoder).run(stop or threading.Event())
    return checkpoint


def parse_interval(text: str) -> Interval:
    if not text.isdecimal():
        return Interval(seconds=parse_duration(text, "--checkpoint-every"))
    if not int(text):
        raise Refusal("--checkpoint-every must be 1 record or more.")
    return Interval(records=int(text))


class Progress(Monitor):
    def __init__(self, checkpoint: Checkpoint, stream: Stream, on_progress: OnProgress) -> None:
        self._checkpoint, self._stream, self._on_progress = checkpoint, stream, on_progress
        self._due = 0.0
        self._tell()

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        if time.monotonic() >= self._due:
            self._tell()

    def ended(self) -> None:
        self._tell()

    def _tell(self) -> None:
        sources = self._stream.health(self._checkpoint.positions)
        self._on_progress(self._checkpoint.summary() | {"fraction": self._stream.fraction(), "sources": sources})
        self._due = time.monotonic() + _PROGRESS_SECONDS
