"""A review or an eviction between rounds. One worker makes it, and the others are sent only its outcome."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.cluster.changes import Changes, apply
from stream_logreg.model.eviction import keep_only, survivors
from stream_logreg.model.options import rule_of
from stream_logreg.model.review import review
from stream_logreg.model.state import ModelState
from stream_logreg.native.arrays import Bytes, Integers, as_words
from stream_logreg.settings import Settings


def is_crowded(model: ModelState, settings: Settings, features: int = 0, name_bytes: int = 0) -> bool:
    """With so many more."""
    most, most_bytes = _bounds(settings)
    return bool(model.size + features > most or model.name_ends[model.size - 1] + name_bytes > most_bytes)


@dataclass
class Revision:
    changes: Changes
    kept: list[Bytes]  # a bit for each slot, for each time that some were dropped

    @classmethod
    def make(cls, model: ModelState, settings: Settings, is_reviewed: bool) -> "Revision":
        altered, forgotten = np.empty(0, np.int64), np.zeros(model.size, bool)
        if is_reviewed:
            slots = as_words(model.slots[: model.size])
            before, forgotten = slots.copy(), review(model, settings)
            altered = np.flatnonzero((slots != before).view(np.int64))  # a row's eight answers are one word
        revision = cls(Changes.of(model, altered, model.size), [])
        if forgotten.any():
            revision._drop(model, np.flatnonzero(~forgotten))
        if is_crowded(model, settings):
            revision._drop(model, survivors(model, *_bounds(settings), 0))
        return revision

    @property
    def nbytes(self) -> int:
        return self.changes.nbytes + sum(map(len, self.kept))

    def repeat(self, model: ModelState) -> None:
        apply([self.changes], model, model.counters.copy())
        for bits in self.kept:
            keep_only(model, np.flatnonzero(np.unpackbits(bits).view(bool)))

    def _drop(self, model: ModelState, kept: Integers) -> None:
        is_kept = np.zeros(model.size, bool)
        is_kept[kept] = True
        self.kept.append(np.packbits(is_kept))
        keep_only(model, kept)


def _bounds(settings: Settings) -> tuple[int, int]:
    rule = rule_of(settings)[0]
    return int(rule["most_slots"]), int(rule["most_name_bytes"])
