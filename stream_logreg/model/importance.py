"""Which fields a model's predictions depend on."""

import numpy as np

from stream_logreg.model.state import UNSCALED, ModelState
from stream_logreg.native.arrays import Floats, Table
from stream_logreg.records.batch import BARE

_MUCH = 0.15  # as a deviation of the log-odds
_MUCH_OF_ALL = 0.3
_STEADY_LEARNERS = 2


def presence(model: ModelState, fields: int) -> Floats:
    """For each field by number, about what share of the records had it. `fields` is how many numbers there are."""
    model = model.trimmed()
    counts = np.bincount(model.origins["field"], model.slots["count"] * (model.origins["reading"] <= BARE), fields)
    return np.minimum(counts / max(model.learned, 1), 1)


def important_among(model: ModelState, fields: dict[int, int]) -> set[int]:
    """Each field comes with the number of records that it lasted for.

    Fields that matter only together, such as the parts of a vector, are stood for by the strongest.
    """
    if not fields:
        return set()
    model, lasted = model.trimmed(), np.ones(1 << 16)
    lasted[list(fields)] = np.maximum(list(fields.values()), 1)
    # A fault hands the blend to the fast learners, whose weights are noisy.
    shares = model.shares[:_STEADY_LEARNERS]
    weights = model.slots["weights"][:, :_STEADY_LEARNERS] @ (shares / shares.sum())
    of_all = (model.slots["count"][1:] * weights[1:] ** 2).sum() / max(model.learned, 1)
    enough, of_each = min(_MUCH**2, _MUCH_OF_ALL**2 * of_all), _variances(model, weights, lasted)
    variances = {field: float(of_each[field]) for field in fields}
    if sum(variances.values()) <= enough:
        return set()
    important = {field for field, variance in variances.items() if variance > enough}
    return important or {max(fields, key=variances.__getitem__)}


def _variances(model: ModelState, weights: Floats, lasted: Floats) -> Floats:
    """Of what each field's features add to the log-odds."""
    fields, counts = model.origins["field"], model.slots["count"]
    np.maximum.at(lasted, fields, counts.astype(float))
    rates = counts / lasted[fields]
    indicator_rates = rates * (model.slots["scale"] == UNSCALED)

    def by_field(values: Floats) -> Table:
        return np.bincount(fields, values, len(lasted))

    # What all of a category's values have in common is no more than part of the intercept.
    common = by_field(indicator_rates * weights) ** 2 / np.maximum(by_field(indicator_rates), 1)
    return by_field(rates * weights**2) - common
