"""Exact metrics for a set of scored records."""

from typing import Any

import numpy as np

from stream_logreg.model.metrics import area_under_curve, base_log_loss
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.native.arrays import Floats

CALIBRATION_BINS = 10


class Evaluation:
    """An exact AUC needs every score, so this keeps 8 bytes a record, or 16 with weights."""

    def __init__(self, threshold: float) -> None:
        self.records, self._threshold, self._loss = 0, threshold, 0.0
        self._confusion = np.zeros(4)
        self._calibration = np.zeros((3, CALIBRATION_BINS))
        self._scores: tuple[list[Floats], list[Floats]] = ([np.zeros(0)], [np.zeros(0)])
        self._weights: tuple[list[Floats], list[Floats]] = ([np.zeros(0)], [np.zeros(0)])

    def add(self, log_odds: Floats, labels: np.ndarray, weights: Floats) -> None:
        p = probabilities(log_odds)
        self.records += len(p)
        self._loss += float((weights * np.logaddexp(0, np.where(labels, -log_odds, log_odds))).sum())
        self._confusion += np.bincount(2 * labels + (p >= self._threshold), weights, 4)
        bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], p)
        self._calibration += [np.bincount(bins, weights * of, CALIBRATION_BINS) for of in (1, p, labels)]
        for label in (0, 1):
            chosen = weights[labels == label]
            self._scores[label].append(log_odds[labels == label])
            self._weights[label].append(np.broadcast_to(1.0, len(chosen)) if (chosen == 1).all() else chosen)

    def results(self) -> dict[str, Any]:
        tn, fp, fn, tp = (int(cell) if cell.is_integer() else cell for cell in self._confusion.tolist())
        total = tn + fp + fn + tp
        calibration = [
            {"from": at / CALIBRATION_BINS, "to": (at + 1) / CALIBRATION_BINS, "records": weight}
            | {"predicted": predicted / weight, "observed": positives / weight}
            for at, (weight, predicted, positives) in enumerate(self._calibration.T.tolist())
            if weight
        ]
        return {
            "records": self.records,
            "log_loss": _ratio(self._loss, total),
            "base_log_loss": base_log_loss(_ratio(tp + fn, total)),
            "auc": self._auc(),
            "threshold": self._threshold,
            "accuracy": _ratio(tp + tn, total),
            "precision": _ratio(tp, tp + fp),
            "recall": _ratio(tp, tp + fn),
            "confusion": {"true_negative": tn, "false_positive": fp, "false_negative": fn, "true_positive": tp},
            "calibration": calibration,
        }

    def _auc(self) -> float | None:
        negatives, positives = map(np.concatenate, self._scores)
        _, ranks = np.unique(np.concatenate([negatives, positives]), return_inverse=True)
        by_class = zip(np.split(ranks, [len(negatives)]), self._weights, strict=True)
        sums: list[Any] = [np.bincount(rank, np.concatenate(of), len(ranks)) for rank, of in by_class]
        return area_under_curve(*sums)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
