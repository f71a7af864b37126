"""A step with --l1 or --l2."""

import numpy as np

from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline
from stream_logreg.native.lanes import Lanes, clip, each, load_wide, store_wide


@inline
def penalised_step(
    weights: Lanes, gradient: Lanes, step: Lanes, penalties: Table, slot: int, rule: np.record, weight: float
) -> Lanes:
    """A slot's new weights. `weight` is the record's."""
    weights = weights * clip(each(1.0) - step * each(rule.l2 * weight), each(0.0), each(1.0)) + step * gradient
    return _pay_l1(penalties, slot, weights, step * each(rule.l1 * weight)) if rule.l1 else weights


@inline
def _pay_l1(penalties: Table, slot: int, weights: Lanes, charge: Lanes) -> Lanes:
    """Shrink by all the penalty due so far (Tsuruoka, Tsujii and Ananiadou's cumulative L1), so noise stays at 0."""
    paid = penalties[slot].paid
    due = load_wide(penalties, slot) + charge
    unpenalised = weights + load_wide(paid, 0)
    payment = clip(unpenalised, each(0.0) - due, due)
    store_wide(penalties, slot, due)
    store_wide(paid, 0, payment)
    return unpenalised - payment
