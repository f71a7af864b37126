"""Two models on the same records: the differences, and how far chance could move them."""

from typing import Any

import numpy as np

from stream_logreg.model.uncertainty import SURE
from stream_logreg.native.arrays import Floats
from stream_logreg.scoring.evaluation import Outcomes, Ranking, overall_figures


def compare(ours: Outcomes, theirs: Outcomes, threshold: float) -> dict[str, Any]:
    """Each difference is ours less theirs, with its 95% interval. Records are taken to be independent."""
    rankings = Ranking(ours), Ranking(theirs)
    figures = [overall_figures(*each, threshold) for each in zip((ours, theirs), rankings, strict=True)]
    differences = {}
    for name, influence in {"log_loss": _on_loss, "auc": _on_auc, "average_precision": _on_precision}.items():
        if figures[0][name] is not None:
            a, b = (influence(*each) for each in zip((ours, theirs), rankings, strict=True))
            difference = figures[0][name] - figures[1][name]
            margin = SURE * float(np.linalg.norm(ours.weights * (a - b)))
            ends = {"low": difference - margin, "high": difference + margin}
            differences[name] = {"this": figures[0][name], "other": figures[1][name], "difference": difference} | ends
    return {"records": len(ours.labels), **differences}


# Each of these gives the figure's derivative by each record's weight.


def _on_loss(outcomes: Outcomes, ranking: Ranking) -> Floats:
    losses = outcomes.losses()
    return (losses - np.average(losses, weights=outcomes.weights)) / outcomes.weights.sum()


def _on_auc(outcomes: Outcomes, ranking: Ranking) -> Floats:
    """This leads to DeLong's interval."""
    negatives, positives = ranking.negatives / ranking.negatives.sum(), ranking.positives / ranking.positives.sum()
    below, above = negatives.cumsum() - negatives / 2, 1 - positives.cumsum() + positives / 2
    auc = positives @ below
    of_positives, of_negatives = (below - auc) / ranking.positives.sum(), (above - auc) / ranking.negatives.sum()
    return np.where(outcomes.labels, of_positives[ranking.places], of_negatives[ranking.places])


def _on_precision(outcomes: Outcomes, ranking: Ranking) -> Floats:
    """A record changes the precision at every threshold that flags it, and a positive adds its own too."""
    positives = ranking.positives
    flagged = np.maximum((ranking.negatives + positives)[::-1].cumsum()[::-1], 1e-100)
    precisions = positives[::-1].cumsum()[::-1] / flagged
    of_any = -(positives * precisions / flagged).cumsum()
    of_positives = precisions - ranking.average_precision + (positives / flagged).cumsum()
    return (of_any[ranking.places] + outcomes.labels * of_positives[ranking.places]) / positives.sum()
