"""The terms of θ·x: a record's features once their slots are known, which is all that the rule needs of them."""

from typing import NamedTuple

import numpy as np

from stream_logreg.model.state import INTERCEPT
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline
from stream_logreg.native.machine import item, prefetch

# Scoring replaces each value with its x. A number's curve follows it. The default rule writes x over `scaling`.
TERM = np.dtype(
    {"names": ["value", "slot", "scaling", "x"], "formats": ["f8", "i4", "i4", "f4"], "offsets": [0, 8, 12, 12]}
)
ABSENT = INTERCEPT  # the slot of a feature that the model does not have

LOOK_AHEAD = 48


class Terms(NamedTuple):
    """Record `i` has `items[edges[i]:edges[i + 1]]`."""

    items: Table
    edges: Integers


def new_terms(count: int, records: int) -> Terms:
    return Terms(np.empty(count + LOOK_AHEAD, TERM), np.zeros(records + 1, np.int64))


@inline
def put_term(terms: Table, at: int, slot: int, value: float, scaling: int) -> int:
    """Returns the end of the terms, which an absent feature does not move."""
    term = item(terms, at)
    term.value, term.slot, term.scaling = value, slot, scaling
    return at + (slot != ABSENT)


@inline
def fetch_ahead(slots: Table, terms: Table, at: int) -> None:
    prefetch(slots, item(terms, at + LOOK_AHEAD).slot)
