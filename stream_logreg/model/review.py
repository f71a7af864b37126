"""Deciding, at set counts of records, which groups there are and how each field is read. docs/readings.md says why."""

import numpy as np

from stream_logreg.features.fields import NO_FIELD
from stream_logreg.model.benefit import fade_evidence
from stream_logreg.model.curves import review_curves
from stream_logreg.model.eviction import keep_only
from stream_logreg.model.groups import (
    CURVE,
    GROUP,
    MOST_GROUPS,
    NO_GROUP,
    group_keys,
    new_groups,
)
from stream_logreg.model.state import INTERCEPT, NEXT_REVIEW, UNSCALED, ModelState
from stream_logreg.model.values import drop_idle_pairs, read_as_codes, thin_unique_values
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.records.readings import (
    BARE,
    CROSS,
    HOST,
    HOUR,
    KNOT,
    MISSING,
    NAMESPACED,
    OCTAVE,
    PAIR,
    PATH,
    SLOPE,
    VALUE,
    WORD,
)
from stream_logreg.settings import Settings

_LEAST_WAIT, _WAIT_PER_SLOT = 1 << 17, 4  # records between reviews, once they have stopped doubling
_LEAST_COUNT, _LEAST_SHARE, _ENOUGH = 4, 0.01, 1000  # for a group
_USUAL, _RARE = 0.1, 0.02  # the shares of records at which a field comes to be expected, and stops
_NEARLY_ALL = 0.9
_CURVE_GAIN = 0.7  # at first: its readings have much in common with each other, and with the slope


def review(model: ModelState, settings: Settings) -> None:
    """It may drop slots and replace the groups. The outcome depends on the model alone."""
    _add_groups(model, settings)
    forgotten = read_as_codes(model)
    if not settings.is_plain:
        terms = _measure_shares(model)
        forgotten |= review_curves(model, not settings.l1) | thin_unique_values(model) | drop_idle_pairs(model)
        fade_evidence(model.groups)
        _centre(model, _choose_centred(model.groups, terms, not settings.l1))
    if forgotten.any():
        keep_only(model, np.flatnonzero(~forgotten))
    model.counters[NEXT_REVIEW] = model.learned + min(model.learned, max(_LEAST_WAIT, _WAIT_PER_SLOT * model.size))


def _add_groups(model: ModelState, settings: Settings) -> None:
    """For the numbers and the readings that are not rare. A plain model has only those that tell of codes."""
    slots, least = model.slots[: model.size], max(_LEAST_COUNT, min(_LEAST_SHARE * model.learned, _ENOUGH))
    is_number = (slots["reading"] == SLOPE) | ((slots["scale"] != UNSCALED) & (slots["reading"] <= BARE))
    is_number[INTERCEPT] = False
    is_usual = slots["count"] >= np.where(slots["reading"] == SLOPE, least, max(least, _USUAL * model.learned))
    if settings.is_plain:
        is_usual &= (slots["reading"] == SLOPE) & np.isin(slots["field"], slots["field"][slots["reading"] == VALUE])
    numbers = np.flatnonzero(is_number & is_usual & (model.groups["number"][slots["group"]] == 0))
    numbers = numbers[: (MOST_GROUPS - len(model.groups)) // (1 + len(CURVE))]
    added = new_groups(len(numbers) * (1 + len(CURVE))).reshape(len(numbers), 1 + len(CURVE))
    added["number"], added["field"] = model.keys[numbers, None], slots["field"][numbers, None]
    added["reading"][:, 0], added["reading"][:, 1:] = slots["reading"][numbers], CURVE
    added["gain"][:, 0] = model.groups["gain"][slots["group"][numbers]]
    added["gain"][:, 1:] = _CURVE_GAIN
    has_scale = slots["scale"][numbers] != UNSCALED
    added["origin"][has_scale, 0] = added["previous"][has_scale, 0] = model.scales["previous"][
        slots["scale"][numbers[has_scale]]
    ]
    slots["group"][numbers] = _append(model, added.ravel())[:: 1 + len(CURVE)]
    if settings.is_plain:
        return

    loose = np.flatnonzero((slots["group"] == NO_GROUP) & (slots["reading"] != SLOPE))
    keys, places = np.unique(group_keys(slots[["field", "partner", "reading"]][loose]), return_inverse=True)
    chosen = np.flatnonzero(np.bincount(places, slots["count"][loose]) >= least)[: MOST_GROUPS - len(model.groups)]
    added, groups = new_groups(len(chosen)), np.zeros(len(keys), np.int64)
    added["field"], added["partner"], added["reading"] = (keys[chosen] >> shift & 0xFFFF for shift in (0, 16, 32))
    groups[chosen] = _append(model, added)
    slots["group"][loose] = groups[places]


def _append(model: ModelState, groups: Table) -> Integers:
    first, model.groups = len(model.groups), np.concatenate([model.groups, groups], dtype=GROUP)
    return np.arange(first, len(model.groups))


def _measure_shares(model: ModelState) -> Floats:
    """Of the records since the last review. Returns each group's terms in a record that has any."""
    groups, slots = model.groups, model.slots[: model.size]
    is_new, counted = (
        groups["last_studied"] < 0,
        np.bincount(slots["group"], slots["count"], len(groups)) / model.learned,
    )
    groups["share"] = np.where(is_new, np.minimum(counted, 1), groups["records"] / max(groups["records"][NO_GROUP], 1))
    groups["presence"] = np.where(groups["thinning"], groups["presence"], groups["share"])
    terms = np.where(is_new, counted, groups["terms"] / np.maximum(groups["records"], 1))
    groups["records"] = groups["terms"] = 0
    return terms


def _choose_centred(groups: Table, terms: Floats, may_centre: bool) -> Table:
    """A usual field's absence is a feature. So its values can be measured from their mean, and lose nothing by it."""
    fields, readings = groups["field"], groups["reading"]
    presence = np.bincount(fields, groups["presence"] * np.isin(readings, (SLOPE, VALUE, HOUR)))
    np.maximum.at(presence, fields, groups["presence"] * np.isin(readings, (WORD, HOST, PATH)))
    presence[NO_FIELD] = 0
    was_expected = np.bincount(fields, groups["is_expected"]) > 0
    groups["is_expected"] = (presence >= np.where(was_expected, _RARE, _USUAL))[fields]

    is_one_of_many = ~np.isin(readings, (SLOPE, WORD, PAIR, NAMESPACED, BARE, MISSING, CROSS))
    covers_field = (groups["share"] >= _NEARLY_ALL * np.minimum(presence[fields], 1)) & (terms < 1 / _NEARLY_ALL)
    covers_field |= np.isin(readings, (OCTAVE, KNOT))
    return (groups["is_expected"] > 0) & is_one_of_many & covers_field & may_centre


def _centre(model: ModelState, is_centred: Table) -> None:
    """Bring the means up to date, with no change to the records that have those groups."""
    groups, of_slot, counts = model.groups, model.slots["group"][: model.size], model.slots["count"][: model.size]
    released = np.flatnonzero(((groups["is_centred"] > 0) & ~is_centred)[of_slot])
    model.weights[released] -= groups["mean"][of_slot[released]]
    groups["mean"][~is_centred], groups["centred_on"][~is_centred], groups["is_centred"] = 0, 0, is_centred

    seen = np.bincount(of_slot, counts, len(groups))
    chosen = is_centred & (groups["number"] == 0) & (seen > 0)
    sums = np.column_stack([np.bincount(of_slot, counts * each, len(groups)) for each in model.weights.T])
    means = sums[chosen] / seen[chosen, None]
    moves = (means - groups["mean"][chosen]) * (groups["gain"] * groups["share"])[chosen, None]
    model.weights[INTERCEPT] += moves.sum(axis=0)
    groups["mean"][chosen] = means
