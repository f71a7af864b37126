"""Dropping features: at --max-features those that have done least, longest ago, and those of fields left out."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from stream_logreg.model.groups import new_groups
from stream_logreg.model.state import (
    BY_SLOT,
    FEATURES,
    INTERCEPT,
    LEARNERS,
    RECORDS_PER_TICK,
    SCALES,
    UNSCALED,
    ModelState,
)
from stream_logreg.native.arrays import Bytes, Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.readings import KNOT, OCTAVE, SLOPE

KEPT_SHARE = 0.75  # dropping many at once spreads the cost of rebuilding the index
_LEAST_WEIGHT = 0.01
_ROWS_AT_ONCE = 1 << 14


def survivors(model: ModelState, most: int, most_bytes: int, incoming: int) -> Integers:
    """The slots to keep, so as to leave room for `incoming` new features at least. They depend on the model alone."""
    slots = model.slots[: model.size]
    age = np.uint32(model.learned // RECORDS_PER_TICK % 2**32) - slots["last_seen"]
    usefulness = (abs(model.blended()) + _LEAST_WEIGHT) * slots["count"] / (age + 1.0)
    usefulness[INTERCEPT] = np.inf
    count = min(int(most * KEPT_SHARE), most - incoming, model.size)
    kept = _best(usefulness, count)
    name_lengths = np.diff(model.name_ends[: model.size], prepend=0)
    while name_lengths[kept].sum() > most_bytes * KEPT_SHARE:
        count = int(count * KEPT_SHARE)
        kept = _best(usefulness, count)
    return kept


def drop_fields(model: ModelState, fields: Collection[int]) -> None:
    """The intercept takes over what their features added to the average record, so that predictions stay centred."""
    slots = model.slots[: model.size]
    is_dropped = np.isin(slots["field"], list(fields)) | np.isin(slots["partner"], list(fields))
    is_indicator = is_dropped & (slots["scale"] == UNSCALED) & (slots["reading"] != SLOPE)
    shares = (
        slots["count"]
        * is_indicator
        * np.where(np.isin(slots["reading"], (OCTAVE, KNOT)), 0.5, 1)
        / max(model.learned, 1)
    )
    model.weights[INTERCEPT] += [model.blended(learner) @ shares for learner in np.eye(LEARNERS)]
    is_idle = np.isin(model.groups["field"], list(fields))
    model.groups[is_idle] = new_groups(int(is_idle.sum()))
    keep_only(model, np.flatnonzero(~is_dropped))


def keep_only(model: ModelState, kept: Integers) -> None:
    """Close up the arrays round the slots `kept`, which are in order, and clear the rest."""
    size, scale_of = model.size, model.slots["scale"]
    kept_scales = np.zeros(model.counters[SCALES], bool)
    has_scale = kept[scale_of[kept] != UNSCALED]
    kept_scales[scale_of[has_scale]] = True
    scale_of[has_scale] = (kept_scales.cumsum() - 1)[scale_of[has_scale]]
    _close_up(model.scales, np.flatnonzero(kept_scales), len(kept_scales))
    _close_up_names(model.names, model.name_ends, kept)
    for array in (getattr(model, name) for name in BY_SLOT):
        if len(array):
            _close_up(array, kept, size)
    model.counters[FEATURES], model.counters[SCALES] = len(kept), len(has_scale)


def _best(usefulness: NDArray[np.float64], count: int) -> Integers:
    """The slots of the `count` highest, with ties going to the newest."""
    count = max(count, 1)
    threshold = np.partition(usefulness, -count)[-count]
    kept = usefulness > threshold
    kept[np.flatnonzero(usefulness == threshold)[kept.sum() - count :]] = True
    return np.flatnonzero(kept)


def _close_up(array: Table, kept: Integers, size: int) -> None:
    blocks = as_blocks(array)
    for first in range(0, len(kept), _ROWS_AT_ONCE):  # in steps, so as not to hold a second copy
        rows = kept[first : first + _ROWS_AT_ONCE]
        blocks[first : first + len(rows)] = blocks.take(rows)
    array[len(kept) : size].view(np.uint8)[:] = 0


@kernel
def _close_up_names(names: Bytes, name_ends: Integers, kept: Integers) -> None:
    for slot in range(1, len(kept)):
        if kept[slot] > slot:
            start, end = name_ends[kept[slot] - 1], name_ends[kept[slot]]
            name_ends[slot] = copy_bytes(names, start, end - start, names, name_ends[slot - 1])
