"""Deciding, at set counts of records, which groups there are and how each field is read. docs/readings.md says why."""

import numpy as np

from stream_logreg.model.benefit import fade_evidence
from stream_logreg.model.centring import USUAL, centre, choose_centred, measure_shares
from stream_logreg.model.curves import review_curves
from stream_logreg.model.group_sums import group_sums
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
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.readings import (
    BARE,
    SLOPE,
    VALUE,
)
from stream_logreg.settings import Settings

_LEAST_WAIT, _WAIT_PER_SLOT = 1 << 17, 4  # records between reviews, once they have stopped doubling
_LEAST_COUNT, _LEAST_SHARE, _ENOUGH = 4, 0.01, 1000  # for a group
_MANY_NUMBERS, _LEAST_FIRST_GAIN = 64, 0.1  # in a record
_CURVE_GAIN = 0.7  # at first: its readings have much in common with each other, and with the slope


def review(model: ModelState, settings: Settings) -> Table:
    """It may replace the groups, and returns which slots are to be dropped. The outcome depends on the model alone."""
    _add_groups(model, settings)
    forgotten = read_as_codes(model)
    if not settings.is_plain:
        terms = measure_shares(model, sums := group_sums(model))
        forgotten |= review_curves(model, not settings.l1) | thin_unique_values(model, sums) | drop_idle_pairs(model)
        fade_evidence(model.groups)
        centre(model, choose_centred(model.groups, terms, not settings.l1))
    wait = max(_LEAST_WAIT, _WAIT_PER_SLOT * int(np.count_nonzero(~forgotten)))
    model.counters[NEXT_REVIEW] = model.learned + min(model.learned, wait)
    return forgotten


def _add_groups(model: ModelState, settings: Settings) -> None:
    """For the numbers that may be codes and, unless the model is plain, for all that is not rare."""
    slots, least = model.slots[: model.size], max(_LEAST_COUNT, min(_LEAST_SHARE * model.learned, _ENOUGH))
    readings = slots["reading"].copy()
    is_number = (readings == SLOPE) | ((slots["scale"] != UNSCALED) & (readings <= BARE))
    is_number[INTERCEPT] = False
    numbers = np.flatnonzero(is_number)
    numbers = numbers[model.groups["number"][slots["group"][numbers]] == 0]
    is_slope, has_words = readings[numbers] == SLOPE, np.zeros(1 << 16, bool)
    if is_slope.any():
        has_words[slots["field"][readings == VALUE]] = True
    is_usual = slots["count"][numbers] >= np.where(is_slope, least, max(least, USUAL * model.learned))
    numbers = numbers[(is_usual & (not settings.is_plain)) | (is_slope & has_words[slots["field"][numbers]])]
    numbers = numbers[: (MOST_GROUPS - len(model.groups)) // (1 + len(CURVE))]
    added = new_groups(len(numbers) * (1 + len(CURVE))).reshape(len(numbers), 1 + len(CURVE))
    added["number"], added["field"] = model.keys[numbers, None], slots["field"][numbers, None]
    added["reading"][:, 0], added["reading"][:, 1:] = slots["reading"][numbers], CURVE
    added["gain"][:, 0], added["gain"][:, 1:] = model.groups["gain"][slots["group"][numbers]], _CURVE_GAIN
    if not settings.is_plain:
        added["gain"] *= _first_gain(slots["count"][is_number].sum() / model.learned)
    scales = slots["scale"][numbers]
    latest = model.scales["previous"][scales[scales != UNSCALED]]
    added["origin"][scales != UNSCALED, 0] = added["previous"][scales != UNSCALED, 0] = latest
    slots["group"][numbers] = _append(model, added.ravel())[:: 1 + len(CURVE)]
    if settings.is_plain:
        return

    loose = np.flatnonzero((slots["group"] == NO_GROUP) & (readings != SLOPE))
    keys, places = np.unique(group_keys(slots[["field", "partner", "reading"]][loose]), return_inverse=True)
    chosen = np.flatnonzero(np.bincount(places, slots["count"][loose]) >= least)[: MOST_GROUPS - len(model.groups)]
    added, groups = new_groups(len(chosen)), np.zeros(len(keys), np.int64)
    added["field"], added["partner"], added["reading"] = (keys[chosen] >> shift & 0xFFFF for shift in (0, 16, 32))
    groups[chosen] = _append(model, added)
    slots["group"][loose] = groups[places]


def _first_gain(numbers: float) -> float:
    """Each number adds the noise of its own steps, so very many start small. Those that matter soon grow."""
    return min(max(_MANY_NUMBERS / max(numbers, 1), _LEAST_FIRST_GAIN), 1)


def _append(model: ModelState, groups: Table) -> Integers:
    first, model.groups = len(model.groups), np.concatenate([model.groups, groups], dtype=GROUP)
    return np.arange(first, len(model.groups))
