"""Taking in a merge on top of what a worker has learned since it sent its changes.

That is set aside, so that the model becomes the same as every other copy. Then it is put back:
model = merged + (own now − own at the cut). It goes out with the rest of the worker's next changes.
"""

from dataclasses import dataclass, replace

import numpy as np

from stream_logreg.cluster.changes import Changes, touched_since
from stream_logreg.cluster.merge import fading_over
from stream_logreg.cluster.new_features import add_new_features, first_weights
from stream_logreg.cluster.scales import add_scales, refresh_scales
from stream_logreg.model.group_sums import stored_weights
from stream_logreg.model.groups import SUMS
from stream_logreg.model.state import (
    GRADIENTS,
    INTERCEPT,
    IS_TEXTBOOK,
    LEARNED,
    SLOT,
    UNSCALED,
    WEIGHTS,
    ModelState,
    Parameters,
    weights_in,
)
from stream_logreg.native.arrays import Integers, Table, as_blocks
from stream_logreg.native.jit import kernel
from stream_logreg.native.lanes import clip, each, load_narrow, narrow, store_narrow, store_wide, widen
from stream_logreg.native.machine import item
from stream_logreg.settings import Settings

_EVICTED = -1  # in place of a slot


def snapshot(model: ModelState) -> Parameters:
    """All that learning moves."""
    return Parameters(*(part.view(np.uint8).copy().view(part.dtype) for part in model.trimmed().parameters))


@dataclass
class OwnChanges:
    now: Changes
    at_cut: Parameters  # with only the slots of `now`, row for row
    first_new: int

    @classmethod
    def set_aside(cls, model: ModelState, cut: Parameters, first_new: int, init: float) -> OwnChanges:
        """Undo what was learned since the `cut`. From `first_new` on, the merge will number the slots anew."""
        touched, size = touched_since(model, cut.slots["count"]), len(cut.slots)
        now, known = Changes.of(model, touched, first_new), touched.searchsorted(size)
        slots = np.zeros(len(touched), SLOT)
        as_blocks(cut.slots).take(touched[:known], out=as_blocks(slots)[:known], mode="clip")
        slots["scale"][known:] = UNSCALED
        weights_in(slots, cut.counters)[known:] = first_weights(cut.groups, now.slots["group"][known:], init)

        as_blocks(model.slots).put(touched[:known], as_blocks(slots)[:known])
        model.slots[size : model.size].view(np.uint8)[:] = 0
        model.trimmed().scales.view(np.uint8)[:] = 0
        model.scales[: len(cut.scales)], model.counters[:] = cut.scales, cut.counters
        return cls(now, cut._replace(slots=slots), first_new)

    def put_back(self, model: ModelState, kept: Table | None, settings: Settings) -> None:
        """`kept` says which slots are left, if the merge ended in an eviction."""
        now, cut, known, first_new = self.now, self.at_cut, self.now.numbers, self.first_new
        if kept is not None:
            known, first_new = np.where(kept, kept.cumsum() - 1, _EVICTED)[known], int(kept[:first_new].sum())
        (new,) = add_new_features(model, [now], [None], settings.init, first_new)
        places, records = np.append(known, new), now.counters[LEARNED] - cut.counters[LEARNED]
        is_left = places[now.scaled] != _EVICTED
        left = replace(now, scaled=now.scaled[is_left], scales=now.scales[is_left])
        add_scales(model, left, places[left.scaled], cut.slots[left.scaled], cut.scales)
        _add_slots(model.parameters, places, now.slots, cut.slots, records)
        model.counters[LEARNED] += records
        refresh_scales(model, places[left.scaled], settings.scaling)
        _add_groups(model.groups, now.groups, cut.groups)
        # The shares must stay above 0, and soon forget where they began.
        correction = model.blend["correction"] + now.blend["correction"] - cut.blend["correction"]
        model.blend[:], model.blend["correction"] = now.blend, correction


def _add_groups(groups: Table, now: Table, cut: Table) -> None:
    for name in (*SUMS, "mean"):
        groups[name] += now[name] - cut[name]
    groups["gain"] *= np.divide(now["gain"], cut["gain"], out=np.ones(len(cut)), where=cut["gain"] > 0)
    for name in ("gradients", "centred_on", "previous"):
        groups[name] = now[name]


@kernel
def _add_slots(state: Parameters, places: Integers, now: Table, cut: Table, records: int) -> None:
    slots, is_textbook = state.slots, state.counters[IS_TEXTBOOK]
    for row in range(len(places)):
        number, seen = places[row], item(now, row).count - item(cut, row).count
        if number == _EVICTED:
            continue
        slot = item(slots, number)
        slot.count, slot.last_seen = slot.count + seen, item(now, row).last_seen
        step = stored_weights(now, row, is_textbook) - stored_weights(cut, row, is_textbook)
        weights = stored_weights(slots, number, is_textbook) + step
        if is_textbook:
            store_wide(slots, number, weights)
            continue
        # What the other workers added to G fades, since their records came first.
        others = widen(load_narrow(slots, number, GRADIENTS) - load_narrow(cut, row, GRADIENTS))
        faded = others / fading_over(records if number == INTERCEPT else seen)
        gradients = clip(widen(load_narrow(now, row, GRADIENTS)) + faded, each(0.0), each(np.inf))
        store_narrow(slots, number, WEIGHTS, narrow(weights))
        store_narrow(slots, number, GRADIENTS, narrow(gradients))
