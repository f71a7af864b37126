"""A review or an eviction between rounds. One worker makes it, and the others are sent only its outcome."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.cluster.changes import Changes, apply
from stream_logreg.model.benefit import end_rests, prolong_rests
from stream_logreg.model.eviction import keep_only, survivors
from stream_logreg.model.options import rule_of
from stream_logreg.model.review import review
from stream_logreg.model.state import NEXT_REVIEW, ModelState
from stream_logreg.native.arrays import Table
from stream_logreg.settings import Settings

ROUNDS_BETWEEN_REVIEWS = 7  # at least, unless they double the records learned. Workers must wait for a review


def is_crowded(model: ModelState, settings: Settings, features: int = 0, name_bytes: int = 0) -> bool:
    """With so many more."""
    rule, name_bytes = rule_of(settings)[0], name_bytes + model.name_ends[model.size - 1]
    return bool(model.size + features > rule["most_slots"] or name_bytes > rule["most_name_bytes"])


@dataclass
class Revision:
    changes: Changes
    kept: Table | None  # whether each slot is, unless all are

    @classmethod
    def make(cls, model: ModelState, settings: Settings, is_reviewed: bool, records: int) -> Revision:
        """After a round of so many records."""
        altered, kept = np.empty(0, np.int64), np.ones(model.size, bool)
        if is_reviewed:
            slots = model.slots[: model.size].view(np.int64)
            is_retrying = end_rests(model)
            before, kept = slots.copy(), ~review(model, settings)
            altered = np.flatnonzero((slots != before).view(np.int64))  # a row's eight answers are one word
            _plan_next_review(model, records, is_retrying)
        changes = Changes.of(model, altered, model.size)
        if not kept.all():
            keep_only(model, np.flatnonzero(kept))
        if is_crowded(model, settings):
            rule, left = rule_of(settings)[0], np.flatnonzero(kept)
            keep_only(model, best := survivors(model, rule["most_slots"], rule["most_name_bytes"], 0))
            kept[np.delete(left, best)] = False
        return cls(changes, None if kept.all() else kept)

    def repeat(self, model: ModelState) -> None:
        apply([self.changes], model, model.counters.copy())
        if self.kept is not None:
            keep_only(model, np.flatnonzero(self.kept))


def _plan_next_review(model: ModelState, records: int, is_retrying: bool) -> None:
    """Seldom, unless readings that had been dropped are being tried again: they cost time until they are judged."""
    soonest = model.learned + min(model.learned, ROUNDS_BETWEEN_REVIEWS * records)
    prolong_rests(model, soonest)
    if not is_retrying:
        model.counters[NEXT_REVIEW] = max(model.counters[NEXT_REVIEW], soonest)
    elif model.learned + records >= model.counters[NEXT_REVIEW]:
        model.counters[NEXT_REVIEW] = model.learned  # overdue, so that no head start puts it off
