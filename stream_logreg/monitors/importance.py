"""Which fields a model's predictions depend on."""

import numpy as np

from stream_logreg.model.state import UNSCALED, Model
from stream_logreg.records.chunk import Floats, Integers

_MUCH = 0.15  # as a deviation of the log-odds
_MUCH_OF_ALL = 0.3
_STEADY_LEARNERS = 2
_JOINERS = np.frombuffer(b"=~^ ", np.uint8)  # what follows a field's name in the names of its features


def important_among(model: Model, fields: dict[str, int]) -> set[str]:
    """Each field comes with the number of records that it lasted for.

    Fields that matter only together, such as the parts of a vector, are stood for by the strongest.
    """
    if not fields:
        return set()
    # A fault hands the blend to the fast learners, whose weights are noisy.
    shares = model.shares[:_STEADY_LEARNERS]
    weights = model.slots["weights"][: model.size, :_STEADY_LEARNERS] @ (shares / shares.sum())
    of_all = (model.slots["count"][1 : model.size] * weights[1:] ** 2).sum() / model.learned
    enough = min(_MUCH**2, _MUCH_OF_ALL**2 * of_all)
    variances = {name: _variance(model, weights, _slots_of(model, name), records) for name, records in fields.items()}
    if sum(variances.values()) <= enough:
        return set()
    return {name for name, variance in variances.items() if variance > enough} or {
        max(fields, key=variances.__getitem__)
    }


def _variance(model: Model, weights: Floats, slots: Integers, records: int) -> float:
    """Of what these features add to the log-odds."""
    counts, indicators = model.slots["count"][slots], model.slots["scale"][slots] == UNSCALED
    rates = counts / counts.max(initial=max(records, 1))
    # What all of a category's values have in common is no more than part of the intercept.
    common = (rates * weights[slots])[indicators].sum() ** 2 / max(rates[indicators].sum(), 1)
    return float((rates * weights[slots] ** 2).sum() - common)


def _slots_of(model: Model, field: str) -> Integers:
    """Names are compared a byte at a time, since there may be millions."""
    name, ends = field.encode(), model.name_ends[: model.size]
    slots = np.flatnonzero(np.diff(ends) >= len(name)) + 1
    for place, byte in enumerate(name):
        slots = slots[model.names[ends[slots - 1] + place] == byte]
    after = ends[slots - 1] + len(name)
    return slots[(after == ends[slots]) | np.isin(model.names.take(after, mode="clip"), _JOINERS)]
