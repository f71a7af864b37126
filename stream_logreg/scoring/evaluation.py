"""Exact metrics for a set of scored records."""

from typing import Any, NamedTuple

import numpy as np

from stream_logreg.model.metrics import area_under_curve, base_log_loss, calibration
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.native.arrays import Floats, Table

_CALIBRATION_GROUPS = 10
_SHARES_FLAGGED = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_LEAST_FLAGGED = 10  # records, for a row of the table of thresholds


class Outcomes(NamedTuple):
    """Of each record. Exact figures need them all."""

    log_odds: Floats
    labels: Table  # booleans
    weights: Floats

    def chosen(self, rows: Table) -> Outcomes:
        return Outcomes(*(column[rows] for column in self))

    def losses(self) -> Floats:
        return np.logaddexp(0, np.where(self.labels, -self.log_odds, self.log_odds))


class Ranking:
    """Each class's weight at each probability, the lowest first."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.chances, self.places = np.unique(probabilities(outcomes.log_odds), return_inverse=True)
        weights, size = outcomes.weights, len(self.chances)
        self.negatives: Any = np.bincount(self.places, weights * ~outcomes.labels, size)
        self.positives: Any = np.bincount(self.places, weights * outcomes.labels, size)
        # The weight at each probability or above, and then 0.
        self._flagged, self._found = (
            np.append(each[::-1].cumsum()[::-1], 0) for each in (self.negatives + self.positives, self.positives)
        )

    @property
    def average_precision(self) -> float | None:
        precisions = self._found[:-1] / np.maximum(self._flagged[:-1], 1e-300)
        return _ratio(float(self.positives @ precisions), self._found[0])

    def confusion(self, threshold: float) -> dict[str, float]:
        place = self.chances.searchsorted(threshold)
        cells = [each[part].sum() for each in (self.negatives, self.positives) for part in np.s_[:place, place:]]
        names = "true_negative", "false_positive", "false_negative", "true_positive"
        return {name: int(cell) if cell.is_integer() else float(cell) for name, cell in zip(names, cells, strict=True)}

    def at(self, threshold: float) -> dict[str, float | None]:
        place = self.chances.searchsorted(threshold)
        found, flagged = self._found[place], self._flagged[place]
        shares = {"precision": _ratio(found, flagged), "recall": _ratio(found, self._found[0])}
        return {"threshold": threshold, **shares, "flagged": _ratio(flagged, self._flagged[0])}

    def thresholds(self) -> list[float]:
        """Round ones, the highest first, that flag shares from a few records to most. So they suit any base rate."""
        shares = np.array([share for share in _SHARES_FLAGGED if share * len(self.places) >= _LEAST_FLAGGED] or [0.5])
        places = (-self._flagged).searchsorted(-shares * self._flagged[0], "right") - 1
        return sorted({_rounded_down(chance) for chance in self.chances[places].tolist()}, reverse=True)


def overall_figures(outcomes: Outcomes, ranking: Ranking, threshold: float) -> dict[str, Any]:
    total = outcomes.weights.sum()
    rate = _ratio(ranking.positives.sum(), total)
    return {
        "records": len(outcomes.labels),
        "positive_rate": rate,
        "predicted_rate": _ratio(ranking.chances @ (ranking.negatives + ranking.positives), total),
        "log_loss": _ratio(outcomes.weights @ outcomes.losses(), total),
        "base_log_loss": base_log_loss(rate),
        "auc": area_under_curve(ranking.negatives, ranking.positives),
        "average_precision": ranking.average_precision,
        **ranking.at(threshold),
    }


def all_figures(outcomes: Outcomes, threshold: float) -> dict[str, Any]:
    ranking = Ranking(outcomes)
    confusion = ranking.confusion(threshold)
    return overall_figures(outcomes, ranking, threshold) | {
        "accuracy": _ratio(confusion["true_negative"] + confusion["true_positive"], outcomes.weights.sum()),
        "confusion": confusion,
        "thresholds": [ranking.at(each) for each in ranking.thresholds()],
        "calibration": calibration(ranking.chances, ranking.negatives, ranking.positives, _CALIBRATION_GROUPS),
    }


def _rounded_down(chance: float) -> float:
    """To three digits of itself or, near 1, of what it lacks."""
    digits = min(2 - int(np.floor(np.log10(max(min(chance, 1 - chance), 1e-13)))), 15)
    return float(np.floor(chance * 10**digits) / 10**digits)


def _ratio(part: Any, whole: float) -> float | None:
    return float(part / whole) if whole else None
