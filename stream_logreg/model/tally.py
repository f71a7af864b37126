"""Adding scored records to the model's running metrics."""

import math

import numpy as np

from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.state import BLOCK_RECORDS, RECENT_BLOCKS, SCORE_BINS, SCORE_REACH, Tallies
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.native.jit import inline, kernel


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
        likelier, correct = sigmoid(abs(z)), (z >= 0) == (record.label == 1)
        probability, loss = likelier if z >= 0 else 1 - likelier, (0.0 if correct else abs(z)) - math.log(likelier)
        _add(lifetime[0], record, probability, loss, correct)
        _add(block, record, probability, loss, correct)
        place = (z + SCORE_REACH) * (SCORE_BINS / (2 * SCORE_REACH))
        histogram[record.label, int(min(place, SCORE_BINS - 1)) if place > 0 else 0] += record.weight


@inline
def _add(sums: np.record, record: np.record, probability: float, loss: float, correct: bool) -> None:
    sums.records += 1
    sums.weight += record.weight
    sums.positives += record.weight * record.label
    sums.predicted += record.weight * probability
    sums.loss += record.weight * loss
    sums.correct += record.weight * correct
