"""The monitors of a run that learns, and the two that tell the user how it is going."""

import logging
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.guard.alarms import Guard
from stream_logreg.guard.drift import Drift
from stream_logreg.jobs.fields import model_doubts
from stream_logreg.jobs.relabel import NewLabel
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.classes import BothClasses
from stream_logreg.pipeline.monitors.doubts import Doubts
from stream_logreg.pipeline.monitors.history import HistoryKeeper
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.pipeline.monitors.order import LabelOrder
from stream_logreg.pipeline.monitors.rejects import Rejects
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch

log = logging.getLogger("stream_logreg")

# Is given the checkpoint's summary, with `fraction` (of the input done, or None) and `sources` (their health).
OnProgress = Callable[[dict[str, Any]], None]
_PROGRESS_SECONDS = 0.2
_MOST_FINDINGS, _FIRST_FINDINGS_AT = 10, 1000  # at a time, and in records


def standard_monitors(
    checkpoint: Checkpoint, stream: Stream, writer: CheckpointWriter | None, on_progress: OnProgress | None = None
) -> list[Monitor]:
    path = writer.path if writer else None
    history = HistoryKeeper(checkpoint, writer) if writer else None
    monitors: list[Monitor] = [history] if history else []  # first, since it makes room on the disk
    monitors += [Rejects(checkpoint, path), BothClasses(checkpoint, stream.live)]
    if checkpoint.label_change:
        monitors.append(NewLabel(checkpoint, checkpoint.label_change))
    if not stream.live:
        monitors.append(LabelOrder(checkpoint, stream.replayable, stream.sources[-1].has_envelopes))
    monitors.append(Doubts(checkpoint, stream.replayable, all(source.replayable for source in stream.sources)))
    if path and not stream.replayable:
        monitors.append(Drift(checkpoint))
    if path and history and not checkpoint.settings.full_batch:
        monitors.append(Guard(checkpoint, path, history, live=not stream.replayable, never_ends=stream.live))
    monitors.append(Findings(checkpoint, stream.live))
    return [*monitors, Progress(checkpoint, stream, on_progress)] if on_progress else monitors


class Findings(Monitor):
    """Tells once what the reviews find: at the end or, of a source that has none, each time that its records double."""

    def __init__(self, checkpoint: Checkpoint, live: bool) -> None:
        self._checkpoint, self._told = checkpoint, set(model_doubts(checkpoint))
        self._due = _FIRST_FINDINGS_AT if live else math.inf

    def ended(self) -> None:
        self._due = 0

    def after_save(self) -> None:
        """Only a save gives the checkpoint its fields."""
        if self._checkpoint.model.learned < self._due:
            return
        self._due = 2 * self._checkpoint.model.learned
        new = [doubt for doubt in model_doubts(self._checkpoint) if doubt not in self._told]
        self._told.update(new)
        for doubt in new[:_MOST_FINDINGS]:
            log.info("%r %s", doubt.field[:60], doubt.message)


class Progress(Monitor):
    def __init__(self, checkpoint: Checkpoint, stream: Stream, on_progress: OnProgress) -> None:
        self._checkpoint, self._stream, self._on_progress = checkpoint, stream, on_progress
        self._due, self._records = 0.0, 0
        self._tell()

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        self._records += len(batch)
        if time.monotonic() >= self._due:
            self._tell()

    def ended(self) -> None:
        self._records = sys.maxsize  # a resumed shuffle passes over some
        self._tell()

    def _tell(self) -> None:
        sources = msgspec.to_builtins(self._stream.health(self._checkpoint.positions))
        fraction = self._stream.fraction(self._records)
        self._on_progress(self._checkpoint.summary() | {"fraction": fraction, "sources": sources})
        self._due = time.monotonic() + _PROGRESS_SECONDS
