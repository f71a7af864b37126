"""The terms of θ·x: a batch's entries once their slots are known, which is all that the rule needs of them."""

import numpy as np

from stream_logreg.model.state import INTERCEPT
from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item, prefetch

# Scoring or learning replaces each value with its x. A dense number is centred.
TERM = np.dtype([("value", "f8"), ("slot", "i4"), ("is_dense", "i4")])
ABSENT = INTERCEPT  # the slot given to a feature that the model does not have, whose x is 0

_LOOK_AHEAD = 48


def new_terms(count: int) -> Table:
    return np.empty(count + _LOOK_AHEAD, TERM)


@inline
def put_term(terms: Table, at: int, slot: int, value: float, is_dense: bool) -> None:
    term = item(terms, at)
    term.value, term.slot, term.is_dense = value, slot, is_dense


@inline
def fetch_ahead(slots: Table, terms: Table, at: int) -> None:
    prefetch(slots, item(terms, at + _LOOK_AHEAD).slot)
