"""How good the model is: progressive figures, in which each record was scored before it was learned."""

import math
from typing import Any

import numpy as np

from stream_logreg.model.state import TALLY, ModelState
from stream_logreg.native.arrays import Floats, Table


def progressive(model: ModelState) -> dict[str, Any]:
    """Over the model's life and, under `recent`, over its last 10,000 records or so."""
    return summarise(model.lifetime) | {"auc": area_under_curve(*model.histogram), "recent": summarise(model.recent)}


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
