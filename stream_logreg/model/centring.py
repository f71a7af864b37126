"""What a review makes of how often each group comes: which fields are expected, and which groups have a mean."""

import numpy as np

from stream_logreg.features.fields import NO_FIELD
from stream_logreg.model.group_sums import group_sums, slots_in
from stream_logreg.model.groups import NO_GROUP
from stream_logreg.model.state import INTERCEPT, ModelState
from stream_logreg.native.arrays import Floats, Table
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

USUAL, _RARE = 0.1, 0.02  # the shares of records at which a field comes to be expected, and stops
_NEARLY_ALL = 0.9


def measure_shares(model: ModelState, sums: Table) -> Floats:
    """Of the records since the last review. Returns each group's terms in a record that has any."""
    groups = model.groups
    is_new = groups["last_studied"] < 0
    counted = sums["count"] / model.learned
    groups["share"] = np.where(is_new, np.minimum(counted, 1), groups["records"] / max(groups["records"][NO_GROUP], 1))
    for offset, reading in enumerate((OCTAVE, KNOT), 1):  # once they are on, they come whenever their number does
        lines = np.flatnonzero(groups["reading"] == reading)
        groups["share"][lines] = groups["share"][lines - offset]
    groups["presence"] = np.where(groups["thinning"], groups["presence"], groups["share"])
    terms = np.where(is_new, counted, groups["terms"] / np.maximum(groups["records"], 1))
    groups["records"] = groups["terms"] = 0
    return terms


def choose_centred(groups: Table, terms: Floats, may_centre: bool) -> Table:
    """A usual field's absence is a feature. So its values can be measured from their mean, and lose nothing by it."""
    fields, readings = groups["field"], groups["reading"]
    presence = np.bincount(fields, groups["presence"] * np.isin(readings, (SLOPE, VALUE, HOUR)))
    np.maximum.at(presence, fields, groups["presence"] * np.isin(readings, (WORD, HOST, PATH)))
    presence[NO_FIELD] = 0
    was_expected = np.bincount(fields, groups["is_expected"]) > 0
    groups["is_expected"] = (presence >= np.where(was_expected, _RARE, USUAL))[fields]

    is_one_of_many = ~np.isin(readings, (SLOPE, WORD, PAIR, NAMESPACED, BARE, MISSING, CROSS))
    covers_field = (groups["share"] >= _NEARLY_ALL * np.minimum(presence[fields], 1)) & (terms < 1 / _NEARLY_ALL)
    covers_field |= np.isin(readings, (OCTAVE, KNOT))
    return (groups["is_expected"] > 0) & is_one_of_many & covers_field & may_centre


def centre(model: ModelState, is_centred: Table) -> None:
    """Bring the means up to date, with no change to the records that have those groups."""
    groups, of_slot = model.groups, model.slots["group"][: model.size]
    released = np.flatnonzero(slots_in(model, (groups["is_centred"] > 0) & ~is_centred))
    model.weights[released] -= groups["mean"][of_slot[released]]
    groups["mean"][~is_centred], groups["centred_on"][~is_centred], groups["is_centred"] = 0, 0, is_centred

    sums = group_sums(model)
    chosen = is_centred & (groups["number"] == 0) & (sums["count"] > 0)
    means = sums["weights"][chosen] / sums["count"][chosen, None]
    moves = (means - groups["mean"][chosen]) * (groups["gain"] * groups["share"])[chosen, None]
    model.weights[INTERCEPT] += moves.sum(axis=0)
    groups["mean"][chosen] = means
