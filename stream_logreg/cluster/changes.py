"""The part of a model that a round touched. Workers keep the driver's slot numbers, so known features need no key."""

from dataclasses import dataclass, replace

import numpy as np

from stream_logreg.model.engine import Engine
from stream_logreg.model.groups import GROUP
from stream_logreg.model.state import FEATURES, SCALES, UNSCALED, ModelState
from stream_logreg.native.arrays import PADDING, Bytes, Integers, Table, as_words


@dataclass
class Changes:
    numbers: Table  # of the touched slots, in order
    slots: Table
    scales: Table  # of those among them that have one, in the same order
    first_new: int  # the features from this slot on came in this round
    keys: Integers  # theirs
    name_ends: Integers  # with the end of the name before them first
    names: Bytes
    counters: Integers
    blend: Table
    groups: Table

    @classmethod
    def of(cls, model: ModelState, touched: Integers, first_new: int) -> "Changes":
        slots = as_words(model.slots).take(touched, axis=0).view(model.slots.dtype)[:, 0]
        scales = model.scales[slots["scale"][slots["scale"] != UNSCALED]]
        ends = model.name_ends[first_new - 1 : model.size]
        names = np.concatenate([model.names[ends[0] : ends[-1]], np.zeros(PADDING, np.uint8)])
        new = model.keys[first_new : model.size].copy(), ends.copy(), names
        whole = model.counters.copy(), model.blend.copy(), model.groups.copy()
        return cls(touched.astype(np.int32), slots, scales, first_new, *new, *whole)

    @classmethod
    def whole(cls, model: ModelState) -> "Changes":
        """What turns a new model into this one."""
        return cls.of(model, np.arange(model.size), 1)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, np.ndarray))

    def renumbered(self, fields: Integers) -> "Changes":
        """With each field's new number."""
        slots = self.slots.copy()
        slots["field"], slots["partner"] = fields[slots["field"]], fields[slots["partner"]]
        return replace(self, slots=slots)

    def apply(self, engine: Engine) -> None:
        """Make a worker's model the driver's. Its own changes must be among those that were merged into these."""
        model, first, stop = engine.model, self.first_new, self.first_new + len(self.keys)
        engine.reserve(max(stop - model.size, 1), len(self.names))
        model.scales[self.counters[SCALES] : model.counters[SCALES]] = 0
        as_words(model.slots)[self.numbers] = as_words(self.slots)
        model.scales[self.slots["scale"][self.slots["scale"] != UNSCALED]] = self.scales
        model.keys[first:stop], model.name_ends[first - 1 : stop] = self.keys, self.name_ends
        model.names[self.name_ends[0] : self.name_ends[-1]] = self.names[:-PADDING]
        model.counters[:], model.blend[:] = self.counters, self.blend
        model.groups = self.groups.astype(GROUP)
        (engine.reindex if model.counters[FEATURES] > first else engine.index_groups)()
