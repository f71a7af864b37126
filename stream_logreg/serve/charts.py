"""The figures behind the page's charts."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.live import read_live
from stream_logreg.model.metrics import summarise
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.model.state import SCORE_BINS, SCORE_REACH, ModelState

Point = dict[str, Any]

_MOST_POINTS, _PULSE_SECONDS, _CALIBRATION_GROUPS = 600, 1.0, 12


class Timeline:
    """What this server has seen of the learner lately."""

    def __init__(self, path: Path) -> None:
        self._path, self._pulse_due = path, 0.0
        self._losses: deque[Point] = deque(maxlen=_MOST_POINTS)
        self._pulses: deque[Point] = deque(maxlen=_MOST_POINTS)

    def note(self, checkpoint: Checkpoint) -> None:
        if not self._losses or self._losses[-1]["at"] != checkpoint.saved_at:
            recent = summarise(checkpoint.model.recent)
            self._losses.append(
                {"at": checkpoint.saved_at, "loss": recent["log_loss"], "base": recent["base_log_loss"]}
            )
        if time.monotonic() >= self._pulse_due:
            self._pulse_due = time.monotonic() + _PULSE_SECONDS
            self._take_pulse(checkpoint)

    def losses(self, history: list[dict[str, Any]]) -> list[Point]:
        """Recent loss at each checkpoint, reaching back through those that the learner has kept."""
        kept = [
            {"at": old["saved_at"], "loss": old["recent_log_loss"], "base": old["recent_base_log_loss"]}
            for old in history
        ]
        by_time = {point["at"]: point for point in kept + list(self._losses) if point["at"]}
        return [by_time[at] for at in sorted(by_time)]

    def pulses(self) -> list[Point]:
        """Records a second and lag, as the learner reported them."""
        return list(self._pulses)

    def _take_pulse(self, checkpoint: Checkpoint) -> None:
        live, at, learned, lag = read_live(self._path), checkpoint.saved_at or 0, checkpoint.model.learned, None
        if live.learned is not None and live.written_at and live.written_at >= at:
            lags = [source.lag for source in live.sources.values() if source.lag is not None]
            at, learned, lag = live.written_at, live.learned, sum(lags) if lags else None
        last = self._pulses[-1] if self._pulses else None
        if last is None or at > last["at"]:
            # A restart or a rollback takes the count back, which is no rate.
            rate = (learned - last["learned"]) / (at - last["at"]) if last and learned >= last["learned"] else None
            self._pulses.append({"at": at, "learned": learned, "rate": rate, "lag": lag})


def calibration(model: ModelState) -> list[Point]:
    """Predicted against observed positive rates, in groups of about equal weight, over the model's life."""
    positives, weights = model.histogram[1], model.histogram.sum(axis=0)
    if not weights.sum():
        return []
    chances = probabilities((np.arange(SCORE_BINS) + 0.5) * (2 * SCORE_REACH / SCORE_BINS) - SCORE_REACH)
    ranks = (weights.cumsum() - weights / 2) / weights.sum()
    groups = np.minimum(ranks * _CALIBRATION_GROUPS, _CALIBRATION_GROUPS - 1).astype(int)
    sums = (np.bincount(groups, column).tolist() for column in (weights, weights * chances, positives))
    return [
        {"predicted": predicted / weight, "observed": observed / weight, "weight": weight}
        for weight, predicted, observed in zip(*sums, strict=True)
        if weight
    ]
