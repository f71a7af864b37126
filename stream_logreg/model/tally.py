"""Adding scored records to the model's running metrics."""

import numpy as np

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
from stream_logreg.native.lanes import clip, each, exp, lanes, log_of_one_plus, store_wide
from stream_logreg.native.machine import item, leading_zeros, stack_array

_eight_floats = stack_array(np.float64, 8)


@kernel
def tally(records: Table, log_odds: Floats, tallies: Tallies) -> None:
    """What each record's likelier class scores is worked out for four at a time."""
    found, last = _eight_floats(), len(records) - 1
    for first in range(0, len(records), 4):
        a, b = item(log_odds, first), item(log_odds, min(first + 1, last))
        c, d = item(log_odds, min(first + 2, last)), item(log_odds, min(first + 3, last))
        odds_against = exp(each(0.0) - clip(lanes(abs(a), abs(b), abs(c), abs(d)), each(0.0), each(708.0)))
        store_wide(found, 0, each(1.0) / (each(1.0) + odds_against))
        store_wide(found, 4, log_of_one_plus(odds_against))
        for row in range(first, min(first + 4, len(records))):
            if not item(records, row).cause:
                likelier, its_loss = item(found, row - first), item(found, row - first + 4)
                _add_record(item(records, row), item(log_odds, row), likelier, its_loss, tallies)


@inline
def _add_record(record: np.record, z: float, likelier: float, its_loss: float, tallies: Tallies) -> None:
    seen = np.int64(item(tallies.lifetime, 0).records)
    block = item(tallies.recent, np.uint64(seen) // np.uint64(BLOCK_RECORDS) % np.uint64(RECENT_BLOCKS))
    if not np.uint64(seen) % np.uint64(BLOCK_RECORDS):
        block.records = block.weight = block.positives = block.predicted = block.loss = block.correct = 0.0
    if not seen & FIRST_STRIDE - 1:
        _mark_curve(tallies.curve, tallies.lifetime, int(seen))
    # No branch depends on the label or on z, since neither can be foreseen.
    is_correct, weight = (z >= 0) == (record.label == 1), record.weight
    probability, loss = abs(likelier - (z < 0)), its_loss + abs(z) * (not is_correct)
    for sums in (item(tallies.lifetime, 0), block):
        sums.records, sums.weight = sums.records + 1, sums.weight + weight
        sums.positives += weight * record.label
        sums.predicted += weight * probability
        sums.loss += weight * loss
        sums.correct += weight * is_correct
    place = (z + SCORE_REACH) * (SCORE_BINS / (2 * SCORE_REACH))
    tallies.histogram[record.label, int(min(place, SCORE_BINS - 1)) if place > 0 else 0] += weight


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
