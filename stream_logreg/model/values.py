"""What a review makes of a field's values: that they are codes, never recur, or are pairs that add nothing."""

import re

import numpy as np

from stream_logreg.model.benefit import rest, saves_less_than
from stream_logreg.model.group_sums import slots_in
from stream_logreg.model.groups import AS_CODE, CURVE, NO_GROUP
from stream_logreg.model.names import names_of
from stream_logreg.model.slots import passes_thinning
from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.readings import PAIR, SLOPE, VALUE

_CODE = re.compile(r"=(?:0\d+|(?=\S*\d)(?=\S*[A-Za-z])[\w.-]+)$")
_LEAST_CODES, _LEAST_CODE_SHARE, _NAMES_READ = 4, 0.005, 200
_MANY_VALUES, _SAMPLED_VALUES, _FEW_REPEATS = 1000, 200, 0.03
_SHUT = 30  # a thinning that lets next to nothing through
_LEAST_BENEFIT_OF_PAIRS = 0.005  # they are many, and some of what they seem to save is their words' doing


def read_as_codes(model: ModelState) -> Table:
    """The numbers of a field that has codes, such as `V27` or `02134`, are codes too. Returns their curves' slots."""
    slots, groups = model.slots[: model.size], model.groups
    numbers = np.flatnonzero(slots["reading"] == SLOPE)
    numbers = numbers[(slots["group"][numbers] != NO_GROUP) & (groups["derives"][slots["group"][numbers]] != AS_CODE)]
    if not len(numbers):
        return np.zeros(model.size, bool)
    has_number, is_curve = np.zeros(1 << 16, bool), np.zeros(len(groups), bool)
    has_number[slots["field"][numbers]] = True
    values = np.flatnonzero(has_number[slots["field"]])
    values = values[slots["reading"][values] == VALUE]
    fields = slots["field"][values]
    for number in numbers[np.isin(slots["field"][numbers], fields)].tolist():
        if _has_codes(model, values[fields == slots["field"][number]][:_NAMES_READ], slots["count"][number]):
            group = int(slots["group"][number])
            groups["derives"][group], groups["is_rising"][group], model.weights[number] = AS_CODE, False, 0
            is_curve[group + 1 : group + 1 + len(CURVE)] = True
    return slots_in(model, is_curve)


def _has_codes(model: ModelState, values: Integers, numbers: int) -> bool:
    """Slips of the keyboard are few and don't recur, and words such as `unknown` leave a number a number."""
    counts = model.slots["count"][values[[bool(_CODE.search(name)) for name in names_of(model, values)]]]
    if (counts > 1).sum() >= _LEAST_CODES and counts.sum() >= _LEAST_CODE_SHARE * numbers:
        return True
    return len(counts) >= _LEAST_CODES and counts.sum() > numbers / 4


def thin_unique_values(model: ModelState, sums: Table) -> Table:
    """A group whose values don't recur keeps a sample of them, to see if that changes. Returns the others' slots."""
    groups, values, seen = model.groups, sums["sampled"], sums["sampled_count"]
    repeats = 1 - values / np.maximum(seen, 1)
    is_unique = (values >= _MANY_VALUES) & (repeats < _FEW_REPEATS)
    is_unique[NO_GROUP] = False
    groups["thinning"][(repeats > 2 * _FEW_REPEATS) & (groups["retry_at"] <= model.learned)] = 0
    if not is_unique.any():
        return np.zeros(model.size, bool)
    halvings = np.frexp(values[is_unique] / _SAMPLED_VALUES)[1] - 1
    groups["thinning"][is_unique] = np.minimum(groups["thinning"][is_unique] + halvings, _SHUT)
    slots, thinning = model.slots[: model.size], groups["thinning"].astype(np.int64)
    is_sampled = passes_thinning.py_func(model.keys[: model.size], thinning[slots["group"]])  # type: ignore[attr-defined]
    return slots_in(model, is_unique) & (slots["count"] <= 1) & ~is_sampled


def drop_idle_pairs(model: ModelState) -> Table:
    """Returns their slots."""
    is_idle = (model.groups["reading"] == PAIR) & saves_less_than(_LEAST_BENEFIT_OF_PAIRS, model.groups)
    model.groups["thinning"][is_idle] = _SHUT
    rest(model, np.flatnonzero(is_idle))
    return slots_in(model, is_idle)
