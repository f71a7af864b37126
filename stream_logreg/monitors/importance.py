"""Whether a model's predictions depend on a field."""

import numpy as np

from stream_logreg.model.state import UNSCALED, Model
from stream_logreg.records.chunk import Integers

_MUCH = 0.15  # in log-odds
_MUCH_OF_ALL = 0.3
_JOINERS = np.frombuffer(b"=~^ ", np.uint8)  # what follows a field's name in the names of its features


def is_important(model: Model, field: str, records: int) -> bool:
    """By how much the field's part of the log-odds varied, over the records that it lasted for."""
    weights, counts, own = model.blended(), model.slots["count"][: model.size], _slots_of(model, field)
    if not counts[own].any():
        return False
    indicators = model.slots["scale"][own] == UNSCALED
    rates = counts[own] / max(counts[own].max(), records)
    squares = (rates * weights[own] ** 2).sum()
    # What all of a category's values have in common is no more than part of the intercept.
    common = (rates * weights[own])[indicators].sum() ** 2 / max(rates[indicators].sum(), 1)
    of_all = (counts[1:] * weights[1:] ** 2).sum() / model.learned
    return bool(squares - common > min(_MUCH**2, _MUCH_OF_ALL**2 * of_all))


def _slots_of(model: Model, field: str) -> Integers:
    """Names are compared a byte at a time, since there may be millions."""
    name, ends = field.encode(), model.name_ends[: model.size]
    slots = np.flatnonzero(np.diff(ends) >= len(name)) + 1
    for place, byte in enumerate(name):
        slots = slots[model.names[ends[slots - 1] + place] == byte]
    after = ends[slots - 1] + len(name)
    return slots[(after == ends[slots]) | np.isin(model.names.take(after, mode="clip"), _JOINERS)]
