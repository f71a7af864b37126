"""How good the model is: progressive figures, in which each record was scored before it was learned."""

import math
from typing import Any

import numpy as np

from stream_logreg.model.state import TALLY, ModelState
from stream_logreg.native.arrays import Floats, Table

_LEAST_STRETCH = 300  # records


def progressive(model: ModelState) -> dict[str, Any]:
    """Over the model's life and, under `recent`, over its last 10,000 records or so."""
    return summarise(model.lifetime) | {"auc": area_under_curve(*model.histogram), "recent": summarise(model.recent)}


def learning_curve(model: ModelState) -> list[dict[str, Any]]:
    """The figures of each stretch of the model's life, with the records learned `until` its end."""
    marks = np.concatenate([model.curve, model.lifetime])
    marks = marks[np.unique(marks["records"], return_index=True)[1]]
    total, points, last = marks["records"][-1], [], marks[0]
    least = min(total / 4, _LEAST_STRETCH)
    for mark in marks[1:]:
        if mark["records"] == total or min(mark["records"] - last["records"], total - mark["records"]) >= least:
            stretch = np.array([tuple(np.subtract(mark.item(), last.item()))], TALLY)
            points.append(summarise(stretch) | {"until": int(mark["records"])})
            last = mark
    return points


def summarise(tallies: Table) -> dict[str, Any]:
    sums = {name: float(tallies[name].sum()) for name in TALLY.names or ()}
    weight = sums["weight"]
    means = {"log_loss": "loss", "accuracy": "correct", "positive_rate": "positives", "predicted_rate": "predicted"}
    figures = {name: sums[of] / weight if weight else None for name, of in means.items()}
    return {"records": int(sums["records"]), **figures, "base_log_loss": base_log_loss(figures["positive_rate"])}


def base_log_loss(rate: float | None) -> float | None:
    """The loss of always guessing the positive rate."""
    return None if rate is None else -sum(share * math.log(share) for share in (rate, 1 - rate) if share > 0) + 0.0


def area_under_curve(negatives: Floats, positives: Floats) -> float | None:
    """From each class's weight at each score, lowest score first."""
    pairs = negatives.sum() * positives.sum()
    return float((positives * (np.cumsum(negatives) - negatives / 2)).sum() / pairs) if pairs else None


def calibration(chances: Floats, negatives: Floats, positives: Floats, groups: int) -> list[dict[str, float]]:
    """Predicted against observed rates in groups of about equal weight, from each class's weight at each chance."""
    is_met = negatives + positives > 0
    chances, positives, weights = chances[is_met], positives[is_met], (negatives + positives)[is_met]
    if not len(weights):
        return []
    ranks = np.minimum((weights.cumsum() - weights / 2) / weights.sum() * groups, groups - 1).astype(int)
    firsts = np.flatnonzero(np.diff(ranks, prepend=-1))
    sums = [np.add.reduceat(each, firsts).tolist() for each in (weights, weights * chances, positives)]
    edges = chances[firsts].tolist(), chances[np.append(firsts[1:], 0) - 1].tolist()
    return [
        {"from": low, "to": high, "records": weight, "predicted": predicted / weight, "observed": observed / weight}
        for low, high, weight, predicted, observed in zip(*edges, *sums, strict=True)
    ]
