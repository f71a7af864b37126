"""Folding each worker's changes into the driver's model.

A weight moves by Σ(1 + aᵢ)Δᵢ / (1 + Σaᵢ), where aᵢ is worker i's evidence: how far its records could move that weight
towards their own best value. Steps with little evidence add up, as they would in sequence. Steps with much have
each arrived at an answer, and are averaged.

Rare features all take a part of any error that the records have in common, so adding up their steps would correct it
once for each worker. The intercept takes back that excess: the mean log-odds move as far as the workers moved them.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.scales import mean_input, pool_scales
from stream_logreg.model.engine import Engine
from stream_logreg.model.eviction import evict
from stream_logreg.model.groups import SUMS
from stream_logreg.model.rule import FORGETTING
from stream_logreg.model.state import (
    BLEND,
    FEATURES,
    FIRST_GRADIENTS,
    INTERCEPT,
    IS_TEXTBOOK,
    LEARNED,
    LEARNERS,
    RATES,
    RECORDS_PER_TICK,
    SLOT,
    UNSCALED,
    Parameters,
    weights_in,
)
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.readings import KNOT, OCTAVE

# Features that come together share one error, so each is nearer its answer than its own gradients say.
CAUTION = 3.0

_SUMS = np.dtype(
    [("steps", "f8", LEARNERS), ("evidence", "f4", LEARNERS), ("gradients", "f4", LEARNERS), ("count", "i8")]
)


class Merger(Engine):
    def merge(self, shares: list[Changes], may_review: bool = True) -> Changes | None:
        """Returns what the workers must apply, or None if, after an eviction or a review, they need the whole model."""
        model, first_new, before = self.model, self.model.size, self.model.learned
        places = self._add_new_features(shares)
        records = np.array([share.counters[LEARNED] - before for share in shares])
        pool_scales(model, shares, places, self.settings.scaling)
        sums, shift, ours = np.zeros(model.size, _SUMS), np.zeros(LEARNERS), _Weighted(model.slots, model.weights)
        for share, numbers, count in zip(shares, places, records, strict=True):
            theirs = _Weighted(share.slots.view(SLOT), weights_in(share.slots, share.counters))
            _add_share(ours, theirs, model.parameters, numbers, count, CAUTION, sums, shift)
        model.counters[LEARNED] += records.sum()
        touched = np.flatnonzero(sums["count"])
        _take_steps(ours, model.parameters, touched, sums, model.learned // RECORDS_PER_TICK, shift)
        if self.settings.scaling != "none":  # or else a feature's mean is unknown
            model.weights[INTERCEPT] += shift / max(records.sum(), 1)
        for name in (BLEND.names or ()) if records.any() else ():
            model.blend[name] = np.average([share.blend[name] for share in shares], axis=0, weights=records)
        _pool_groups(model.groups, [share.groups for share in shares], records)

        is_reviewed = may_review and self.review_if_due()
        most, most_bytes = self.most_slots, self.most_name_bytes
        if model.size > most or model.name_ends[model.size - 1] > most_bytes:
            evict(model, most, most_bytes, 0)
            return None
        return None if is_reviewed else Changes.of(model, touched, first_new)

    def _add_new_features(self, shares: list[Changes]) -> list[Table]:
        """Give one slot to each, however many workers met it. Returns where each share's slots belong."""
        model, count = self.model, sum(len(share.keys) for share in shares)
        self.reserve(count + 1, sum(len(share.names) for share in shares))
        met, first_new = np.zeros(1 << (2 * count).bit_length(), np.int32), model.size
        places = [share.numbers.copy() for share in shares]
        for share, numbers in zip(shares, places, strict=True):
            new, store = (_Named(each.keys, each.name_ends, each.names) for each in (share, model))
            found = numbers[len(numbers) - len(share.keys) :]
            model.counters[FEATURES] = _place(new, store, model.size, met, found)
            for name in ("value", "group", "field", "partner", "reading"):
                model.slots[name][found] = share.slots[name][len(numbers) - len(share.keys) :]
        groups = model.groups[["is_centred", "mean"]][model.slots["group"][first_new : model.size]]
        model.weights[first_new:] = np.where(groups["is_centred"][:, None], groups["mean"], self.settings.init)
        model.slots["scale"][first_new : model.size] = UNSCALED
        return places


def _pool_groups(groups: Table, theirs: list[Table], records: Integers) -> None:
    """Sums add up. The rest is averaged, since each worker has arrived at an answer."""
    for name in SUMS:
        groups[name] += sum(each[name] - groups[name] for each in theirs)
    for name in ("mean", "gain", "gradients", "centred_on") if records.any() else ():
        groups[name] = np.average([each[name] for each in theirs], axis=0, weights=records)
    groups["previous"] = theirs[-1]["previous"]


class _Weighted(NamedTuple):
    slots: Table
    weights: Table  # theirs, of either width


class _Named(NamedTuple):
    keys: Integers
    name_ends: Integers
    names: Bytes


@kernel
def _place(new: _Named, store: _Named, size: int, met: Table, found: Table) -> int:
    """`met` is an open-addressed table of the slots that this round has added. Returns the model's new size."""
    new_keys, new_ends, new_names = new
    keys, name_ends, names = store
    mask = len(met) - 1
    for row in range(len(new_keys)):
        at = new_keys[row] & mask
        while met[at] and keys[met[at]] != new_keys[row]:
            at = at + 1 & mask
        if not met[at]:
            start, length = new_ends[row] - new_ends[0], new_ends[row + 1] - new_ends[row]
            name_ends[size] = copy_bytes(new_names, start, length, names, name_ends[size - 1])
            met[at], keys[size] = size, new_keys[row]
            size += 1
        found[row] = met[at]
    return size


@kernel
def _add_share(
    ours: _Weighted,
    theirs: _Weighted,
    state: Parameters,
    numbers: Table,
    records: int,
    caution: float,
    sums: Table,
    shift: Floats,
) -> None:
    for row in range(len(numbers)):
        old, new, total = ours.slots[numbers[row]], theirs.slots[row], sums[numbers[row]]
        seen = records if numbers[row] == INTERCEPT else new.count - old.count
        total.count += seen
        inputs = seen * _mean_term(old, state)
        for k in range(LEARNERS):
            evidence = 1e6 * seen  # a constant α keeps no gradients, so it gets a plain average by records
            if not state.counters[IS_TEXTBOOK]:
                squares = max(new.gradients[0] - old.gradients[0] / (1 + seen * FORGETTING[0]), 0.0)
                evidence = caution * RATES[k] * squares / math.sqrt(new.gradients[k] + FIRST_GRADIENTS)
                # What the workers before this one added to G fades, as if their records had come first.
                faded = total.gradients[k] / (1 + seen * FORGETTING[k])
                total.gradients[k] = faded + new.gradients[k] - old.gradients[k]
            step = theirs.weights[row, k] - ours.weights[numbers[row], k]
            total.steps[k] += (1 + evidence) * step
            total.evidence[k] += evidence
            shift[k] += inputs * step


@kernel
def _take_steps(ours: _Weighted, state: Parameters, touched: Integers, sums: Table, tick: int, shift: Floats) -> None:
    for number in touched:
        slot, total = ours.slots[number], sums[number]
        inputs = total.count * _mean_term(slot, state)
        for k in range(LEARNERS):
            step = total.steps[k] / (1.0 + total.evidence[k])
            ours.weights[number, k] += step
            shift[k] -= inputs * step
            if not state.counters[IS_TEXTBOOK]:
                slot.gradients[k] = max(slot.gradients[k] + total.gradients[k], 0.0)
        if number != INTERCEPT:
            slot.count += total.count
            slot.last_seen = tick


@inline
def _mean_term(slot: np.record, state: Parameters) -> float:
    """Its mean x, with its gain. Two knots share each value."""
    share = 0.5 if OCTAVE <= slot.reading <= KNOT else 1.0
    return mean_input(slot, state.scales) * state.groups[slot.group].gain * share
