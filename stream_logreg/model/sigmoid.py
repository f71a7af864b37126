"""h(z) = 1 / (1 + exp(−z)), for four learners, for one number and for an array."""

import numpy as np

from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, clip, each, exp, lane, load_wide, store_wide
from stream_logreg.records.chunk import Floats


@inline
def sigmoids(z: Lanes) -> Lanes:
    """Far below zero the power is infinite, which gives the right answer, 0."""
    return each(1.0) / (each(1.0) + exp(clip(each(0.0) - z, each(-708.0), each(710.0))))


@inline
def sigmoid(z: float) -> float:
    return lane(sigmoids(each(z)), 0)


def probabilities(log_odds: Floats) -> Floats:
    """An array of the same shape."""
    result = np.empty(np.shape(log_odds))
    _fill(np.asarray(log_odds, np.float64).ravel(), result.reshape(-1))
    return result


@kernel
def _fill(numbers: Floats, result: Floats) -> None:
    whole = len(numbers) // 4 * 4
    for at in range(0, whole, 4):
        store_wide(result, at, sigmoids(load_wide(numbers, at)))
    for at in range(whole, len(numbers)):
        result[at] = sigmoid(numbers[at])
