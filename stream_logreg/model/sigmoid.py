"""h(z) = 1 / (1 + exp(−z)), for four learners, for one number and for an array."""

import numpy as np

from stream_logreg.native.arrays import Floats
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import Lanes, clip, each, exp, lane, lanes, load_wide, store_wide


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


def both_probabilities(log_odds: Floats) -> Floats:
    """Rows of each class's probability. One less the other would lose the digits of a small one."""
    result = np.empty((len(log_odds) + 1, 2))  # a spare row, since they are filled two at a time
    _fill_both(log_odds, result.reshape(-1))
    return result[:-1]


@kernel
def _fill_both(numbers: Floats, result: Floats) -> None:
    for at in range(0, len(numbers), 2):
        a, b = numbers[at], numbers[min(at + 1, len(numbers) - 1)]
        store_wide(result, 2 * at, sigmoids(lanes(-a, a, -b, b)))


@kernel
def _fill(numbers: Floats, result: Floats) -> None:
    whole = len(numbers) // 4 * 4
    for at in range(0, whole, 4):
        store_wide(result, at, sigmoids(load_wide(numbers, at)))
    for at in range(whole, len(numbers)):
        result[at] = sigmoid(numbers[at])
