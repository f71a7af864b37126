"""Learning how much to believe each of the four learners. docs/rule.md gives the reasons for each term."""

import math

from stream_logreg.model.sigmoid import sigmoid
from stream_logreg.model.state import LEARNERS
from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline
from stream_logreg.native.lanes import Lanes, clip, each, lanes, load_wide, store_wide, total

FIRST_PACE, LAST_PACE, PACE_RECORDS = 0.5, 0.002, 100
DISSENT = 0.05
RENT = 2e-4
FLOOR = 1e-6
CORRECTION_RATE, CORRECTION_KEEP, FIRST_GRADIENTS = 0.05, 1 - 1e-4, 0.25


@inline
def learn_blend(blend: Table, z: Lanes, log_odds: float, y: float, weight: float, learned: int) -> None:
    state, p = blend[0], sigmoid(log_odds)
    error, apart = weight * (y - p), z - each(log_odds - state.correction)
    pace = FIRST_PACE / math.sqrt(1 + learned / PACE_RECORDS) + LAST_PACE
    # A learner gains by pulling the way of the error, and pays for straying and for being fast.
    gain = apart * (each(pace * error) - apart * each(pace * DISSENT * weight * p * (1 - p)))
    gain = gain - lanes(0.0, 1.0, 2.0, 3.0) * each(RENT * error * (y - p))
    gain = clip(gain, each(-1.0), each(1.0))
    shares = load_wide(blend, 0) * (each(1.0) + gain + each(0.5) * gain * gain)  # as good as exp here, and quicker
    store_wide(blend, 0, shares * each((1 - FLOOR) / total(shares)) + each(FLOOR / LEARNERS))
    # An average of calibrated log-odds predicts too few of a rare class.
    state.gradients = CORRECTION_KEEP * state.gradients + error * error
    state.correction += CORRECTION_RATE * error / math.sqrt(state.gradients + FIRST_GRADIENTS)
