"""Folding every worker's changes into one shard of the model.

A weight moves by Σ(1 + aᵢ)Δᵢ / (1 + Σaᵢ), where aᵢ is worker i's evidence: how far its records could move that weight
towards their own best value. Steps with little evidence add up, as they would in sequence. Steps with much have
each arrived at an answer, and are averaged.

Rare features all take a part of any error that the records have in common, so adding up their steps would correct it
once for each worker. The intercept takes back that excess: the mean log-odds move as far as the workers moved them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.new_features import add_new_features
from stream_logreg.cluster.scales import mean_input, pool_scales
from stream_logreg.model.group_sums import stored_weights
from stream_logreg.model.groups import SUMS
from stream_logreg.model.growth import set_capacity
from stream_logreg.model.rule import FORGETTING
from stream_logreg.model.state import (
    BLEND,
    FEATURES,
    FIRST_GRADIENTS,
    GRADIENTS,
    INTERCEPT,
    IS_TEXTBOOK,
    LEARNED,
    LEARNERS,
    RATES,
    RECORDS_PER_TICK,
    SLOT,
    WEIGHTS,
    ModelState,
    Parameters,
)
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.lanes import (
    Lanes,
    clip,
    each,
    each_narrow,
    lane,
    lanes,
    load_narrow,
    load_wide,
    narrow,
    root,
    store_narrow,
    store_wide,
    widen,
)
from stream_logreg.native.machine import item
from stream_logreg.records.readings import KNOT, OCTAVE
from stream_logreg.settings import Settings

# Features that come together share one error, so each is nearer its answer than its own gradients say.
CAUTION = 3.0

_SUMS = np.dtype(
    [("steps", "f8", LEARNERS), ("evidence", "f4", LEARNERS), ("gradients", "f4", LEARNERS), ("count", "i8")]
)
_EVIDENCE, _GRADIENTS = 2, 3  # their places among a row's narrow lanes


@dataclass
class Shard:
    """Every `count`th slot from `number` on, as they were when a round began, in a model of their own."""

    model: ModelState
    number: int
    count: int

    @classmethod
    def of(cls, model: ModelState, number: int, count: int) -> Shard:
        slots = model.slots[number : model.size : count]
        copies = {name: getattr(model, name).copy() for name in ("counters", "blend", "groups")}
        copies["counters"][FEATURES] = size = max(len(slots), 1)  # an index has no use for slot 0
        nameless = np.zeros(size, np.int64)
        own = replace(model, slots=slots, keys=nameless, name_ends=nameless, names=model.names[:0], **copies)
        set_capacity(own, 2 * size)
        return cls(own, number, count)

    def merge(self, shares: list[Changes], fields: list[Integers | None], settings: Settings) -> Changes:
        """`fields` has the agreed number of each of a worker's fields, where they differ. The shard is used up."""
        model, first_new = self.model, self.model.size
        new = add_new_features(model, shares, fields, settings.init, first_new)
        places = [np.append(share.numbers // self.count, own) for share, own in zip(shares, new, strict=True)]
        records = np.array([share.counters[LEARNED] - model.learned for share in shares])
        pool_scales(model, shares, places, settings.scaling)
        merge = _Merge(np.zeros(model.size, _SUMS), np.zeros(LEARNERS), -1 if self.number else INTERCEPT)
        for share, numbers, count in zip(shares, places, records, strict=True):
            _add_share(model.parameters, share.slots.view(SLOT), numbers, count, merge)
        model.counters[LEARNED] += records.sum()
        touched = np.flatnonzero(merge.sums["count"])
        _take_steps(model.parameters, touched, merge)
        for name in (BLEND.names or ()) if records.any() else ():
            model.blend[name] = np.average([share.blend[name] for share in shares], axis=0, weights=records)
        groups = slice(self.number, None, self.count)
        _pool_groups(model.groups[groups], [share.groups for share in shares], records)
        changes = Changes.of(model, touched, first_new, groups)
        changes.numbers = changes.numbers * self.count + self.number
        if settings.scaling != "none":  # or else a feature's mean is unknown
            changes.shift = merge.shift / max(records.sum(), 1)
        return changes


def _pool_groups(groups: Table, theirs: list[Table], records: Integers) -> None:
    """Sums add up. The rest is averaged, since each worker has arrived at an answer."""
    for name in SUMS:
        groups[name] += sum(their[name] - groups[name] for their in theirs)
    for name in ("mean", "gain", "gradients", "centred_on") if records.any() else ():
        groups[name] = np.average([their[name] for their in theirs], axis=0, weights=records)
    groups["previous"] = theirs[-1]["previous"]


class _Merge(NamedTuple):
    sums: Table  # by slot
    shift: Floats  # how far the workers moved the sum of the log-odds, less how far the merge has
    intercept: int  # its slot, if this shard has it


@kernel
def _add_share(state: Parameters, theirs: Table, numbers: Integers, records: int, merge: _Merge) -> None:
    slots, sums, is_textbook, shift = state.slots, merge.sums, state.counters[IS_TEXTBOOK], load_wide(merge.shift, 0)
    for row in range(len(numbers)):
        number = numbers[row]
        old = item(slots, number)
        seen = records if number == merge.intercept else item(theirs, row).count - old.count
        item(sums, number).count += seen
        # A constant α keeps no gradients, so it gets a plain average by records.
        evidence = each_narrow(1e6 * seen) if is_textbook else _add_gradients(slots, number, theirs, row, seen, sums)
        step = stored_weights(theirs, row, is_textbook) - stored_weights(slots, number, is_textbook)
        store_wide(sums, number, load_wide(sums, number) + (each(1.0) + widen(evidence)) * step)
        store_narrow(sums, number, _EVIDENCE, load_narrow(sums, number, _EVIDENCE) + evidence)
        shift = shift + each(seen * _mean_term(old, state)) * step
    store_wide(merge.shift, 0, shift)


@inline
def _add_gradients(slots: Table, number: int, theirs: Table, row: int, seen: int, sums: Table) -> Lanes:
    """Returns the worker's evidence. What the workers before it added to G fades, as if their records came first."""
    old, new = load_narrow(slots, number, GRADIENTS), load_narrow(theirs, row, GRADIENTS)
    fading = fading_over(seen)
    store_narrow(sums, number, _GRADIENTS, load_narrow(sums, number, _GRADIENTS) / narrow(fading) + (new - old))
    squares = max(lane(widen(new), 0) - lane(widen(old), 0) / lane(fading, 0), 0.0)
    rates = lanes(RATES[0], RATES[1], RATES[2], RATES[3])
    return narrow(rates * each(CAUTION * squares)) / root(new + each_narrow(FIRST_GRADIENTS))


@inline
def fading_over(records: int) -> Lanes:
    """About what G is divided by, in the course of so many."""
    return each(1.0) + each(1.0 * records) * lanes(FORGETTING[0], FORGETTING[1], FORGETTING[2], FORGETTING[3])


@kernel
def _take_steps(state: Parameters, touched: Integers, merge: _Merge) -> None:
    slots, sums, is_textbook, shift = state.slots, merge.sums, state.counters[IS_TEXTBOOK], load_wide(merge.shift, 0)
    for number in touched:
        slot, count = item(slots, number), item(sums, number).count
        step = load_wide(sums, number) / (each(1.0) + widen(load_narrow(sums, number, _EVIDENCE)))
        shift = shift - each(count * _mean_term(slot, state)) * step
        weights = stored_weights(slots, number, is_textbook) + step
        if is_textbook:
            store_wide(slots, number, weights)
        else:
            gradients = widen(load_narrow(slots, number, GRADIENTS) + load_narrow(sums, number, _GRADIENTS))
            store_narrow(slots, number, WEIGHTS, narrow(weights))
            store_narrow(slots, number, GRADIENTS, narrow(clip(gradients, each(0.0), each(np.inf))))
        if number != merge.intercept:
            slot.count, slot.last_seen = slot.count + count, state.counters[LEARNED] // RECORDS_PER_TICK
    store_wide(merge.shift, 0, shift)


@inline
def _mean_term(slot: np.record, state: Parameters) -> float:
    """Its mean x, with its gain. Two knots share each value."""
    share = 0.5 if OCTAVE <= slot.reading <= KNOT else 1.0
    return mean_input(slot, state.scales) * item(state.groups, slot.group).gain * share
