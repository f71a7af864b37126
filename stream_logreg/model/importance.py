"""Which fields a model's predictions depend on."""

import numpy as np

from stream_logreg.model.effects import Effects, effects_of
from stream_logreg.model.state import LEARNERS, UNSCALED, ModelState
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.records.readings import BARE, CODED, HOST, HOUR, MISSING, PATH, WORD

_MUCH = 0.15  # as a deviation of the log-odds
_MUCH_OF_ALL = 0.3
_STEADY_LEARNERS = 2
_FIELDS = 1 << 16


def presence(model: ModelState, fields: int) -> Floats:
    """For each field by number, about what share of the records had it. `fields` is how many numbers there are."""
    slots, groups = model.slots[: model.size], model.groups

    def shares(is_chosen: Table) -> Floats:
        return np.bincount(slots["field"], slots["count"] * is_chosen, fields) / max(model.learned, 1)

    # Slots' counts don't tell where there are several in a record, or only a sample has slots.
    is_uncounted = (groups["presence"] > 0) & (
        (groups["thinning"] > 0) | np.isin(groups["reading"], (WORD, HOST, PATH))
    )
    readings = slots["reading"]
    found = shares(((readings <= BARE) | (readings == HOUR) | (readings == CODED)) & ~is_uncounted[slots["group"]])
    np.maximum.at(found, groups["field"][is_uncounted], groups["presence"][is_uncounted])
    return np.minimum(found, 1 - shares(readings == MISSING))


def importance(model: ModelState, fields: int) -> Floats:
    """For each field by number, the deviation of what it adds to the log-odds."""
    return np.sqrt(_variances(model, effects_of(model), np.full(_FIELDS, max(model.learned, 1.0)), True)[:fields])


def important_among(model: ModelState, fields: dict[int, int]) -> set[int]:
    """Each field comes with the number of records that it lasted for.

    Fields that matter only together, such as the parts of a vector, are stood for by the strongest.
    """
    if not fields:
        return set()
    lasted = np.ones(_FIELDS)
    lasted[list(fields)] = np.maximum(list(fields.values()), 1)
    # A fault hands the blend to the fast learners, whose weights are noisy.
    shares = model.shares * (np.arange(LEARNERS) < _STEADY_LEARNERS)
    effects, counts = effects_of(model, shares / shares.sum()), model.slots["count"][: model.size]
    of_all = (counts * effects.is_whole * effects.sizes**2)[1:].sum() / max(model.learned, 1)
    enough, of_each = min(_MUCH**2, _MUCH_OF_ALL**2 * of_all), _variances(model, effects, lasted, False)
    variances = {field: float(of_each[field]) for field in fields}
    if sum(variances.values()) <= enough:
        return set()
    important = {field for field, variance in variances.items() if variance > enough}
    return important or {max(fields, key=variances.__getitem__)}


def _variances(model: ModelState, effects: Effects, lasted: Floats, with_missing: bool) -> Floats:
    """Of what each field's features add to the log-odds."""
    slots = model.slots[: model.size]
    fields, counts = slots["field"], slots["count"] * effects.is_whole * (with_missing | (slots["reading"] != MISSING))
    np.maximum.at(lasted, fields, counts.astype(float))
    rates = counts / lasted[fields]
    indicator_rates = rates * (slots["scale"] == UNSCALED)

    def by_field(values: Floats) -> Table:
        return np.bincount(fields, values, len(lasted))

    # What all of a category's values have in common is no more than part of the intercept.
    common = by_field(indicator_rates * effects.weights) ** 2 / np.maximum(by_field(indicator_rates), 1)
    return np.maximum(by_field(rates * effects.sizes**2) - common, 0)
