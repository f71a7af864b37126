"""Noting ordinary drift in a live source. The model learns it, and nothing is pinned."""

import logging
import math
import time

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.notes import DriftNote
from stream_logreg.model.metrics import summarise
from stream_logreg.model.state import BLOCK_RECORDS, RECENT_BLOCKS
from stream_logreg.native.arrays import Floats
from stream_logreg.pipeline.monitors.monitor import Monitor
from stream_logreg.records.batch import Batch

log = logging.getLogger("stream_logreg")

_WINDOW = BLOCK_RECORDS * (RECENT_BLOCKS - 1)
_LEAST_CHANGE, _DEVIATIONS = 0.25, 8
_QUIET_SECONDS, _MOST_NOTES = 60, 20


def note_drift(checkpoint: Checkpoint, message: str) -> None:
    note = DriftNote(time.time(), checkpoint.model.learned, message)
    checkpoint.drift = [*checkpoint.drift, note][-_MOST_NOTES:]
    log.info(f"Drift: {message}")


class Drift(Monitor):
    """Compares the recent records with those at the start of the run, or at the last note."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._before = checkpoint, summarise(checkpoint.model.recent)
        self._due, self._quiet_until = checkpoint.model.learned + _WINDOW, 0.0

    def learned(self, batch: Batch, log_odds: Floats) -> None:
        model = self._checkpoint.model
        if model.learned < self._due or time.monotonic() < self._quiet_until:
            return
        self._due, now = model.learned + _WINDOW, summarise(model.recent)
        if self._before["records"] < _WINDOW or not self._before["log_loss"] or not now["log_loss"]:
            self._before = now
        elif change := _change(self._before, now):
            note_drift(self._checkpoint, change)
            self._before, self._quiet_until = now, time.monotonic() + _QUIET_SECONDS


def _change(before: dict[str, float], now: dict[str, float]) -> str | None:
    old, new = before["positive_rate"], now["positive_rate"]
    rarer = max(min(old + new, 2 - old - new) / 2, 1 / _WINDOW)
    # The fewer records the rarer class has, the more both figures move by chance.
    enough = max(_LEAST_CHANGE, _DEVIATIONS / math.sqrt(rarer * _WINDOW))
    if abs(new - old) > enough * rarer:
        return f"The share of positives went from {old:.2%} to {new:.2%}."
    if now["log_loss"] > (1 + enough) * before["log_loss"]:
        return f"The recent log loss rose from {before['log_loss']:.4f} to {now['log_loss']:.4f}."
    return None
