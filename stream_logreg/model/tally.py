"""Adding scored records to the model's running metrics."""

import math

import numpy as np

from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.state import (
    BLOCK_RECORDS,
    CURVE_POINTS,
    FIRST_STRIDE,
    RECENT_BLOCKS,
    SCORE_BINS,
    SCORE_REACH,
    Tallies,
)
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import leading_zeros


@kernel
def tally(records: Table, log_odds: Floats, tallies: Tallies) -> None:
    lifetime, recent, histogram = tallies.lifetime, tallies.recent, tallies.histogram
    for row in range(len(records)):
        record, z = records[row], log_odds[row]
        if record.cause:
            continue
        seen = np.int64(lifetime[0].records)
        block = recent[seen // BLOCK_RECORDS % RECENT_BLOCKS]
        if seen % BLOCK_RECORDS == 0:
            block.records = block.weight = block.positives = block.predicted = block.loss = block.correct = 0.0
        if seen % FIRST_STRIDE == 0:
            _mark_curve(tallies.curve, lifetime, int(seen))
        likelier, correct = sigmoid(abs(z)), (z >= 0) == (record.label == 1)
        probability, loss = likelier if z >= 0 else 1 - likelier, (0.0 if correct else abs(z)) - math.log(likelier)
        _add(lifetime[0], record, probability, loss, correct)
        _add(block, record, probability, loss, correct)
        place = (z + SCORE_REACH) * (SCORE_BINS / (2 * SCORE_REACH))
        histogram[record.label, int(min(place, SCORE_BINS - 1)) if place > 0 else 0] += record.weight


def add_sums(tallies: Tallies, sums: Table, histogram: Floats) -> None:
    """Of records that were tallied elsewhere. The recent figures are left for those that follow them to replace."""
    first = int(tallies.lifetime["records"][0])
    tallies.lifetime.view(np.float64)[:] += sums.view(np.float64)
    tallies.histogram[:] += histogram
    _mark_curve_from(first, tallies)


@kernel
def _mark_curve_from(first: int, tallies: Tallies) -> None:
    for seen in range(first + -first % FIRST_STRIDE, int(tallies.lifetime[0].records), FIRST_STRIDE):
        _mark_curve(tallies.curve, tallies.lifetime, seen)


@inline
def _mark_curve(curve: Table, lifetime: Table, seen: int) -> None:
    stride = FIRST_STRIDE << 64 - leading_zeros(seen // (FIRST_STRIDE * CURVE_POINTS))
    if seen & stride - 1:
        return
    if stride > FIRST_STRIDE and seen == stride * CURVE_POINTS // 2:
        for place in range(CURVE_POINTS // 2):
            curve[place] = curve[2 * place]
    curve[seen // stride] = lifetime[0]


@inline
def _add(sums: np.record, record: np.record, probability: float, loss: float, correct: bool) -> None:
    sums.records += 1
    sums.weight += record.weight
    sums.positives += record.weight * record.label
    sums.predicted += record.weight * probability
    sums.loss += record.weight * loss
    sums.correct += record.weight * correct
