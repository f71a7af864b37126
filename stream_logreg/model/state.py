"""Everything that the model has learned, as plain arrays. Reading it needs no compiler."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stream_logreg.model.groups import new_groups
from stream_logreg.native.arrays import Bytes, Floats, Integers, Table

LEARNERS = 4
RATES, FIRST_GRADIENTS = (0.05, 0.2, 0.8, 1.5), 0.25  # a step is a rate over the root of G and this
INTERCEPT = 0  # its slot
UNSCALED = -1
CLIP = 5.0  # spreads from the middle

# One feature, in one cache line.
_FEATURE = [
    ("count", "i8"),
    ("last_seen", "u4"),  # in ticks, which wrap round
    ("scale", "i4"),  # its row of scales, or UNSCALED for an indicator
    ("value", "f8"),  # what it stands for, if its name does not say: a place on a number's curve, or an hour
    *((name, "u2") for name in ("group", "field", "partner", "reading")),  # a cross or a gap has a second field
]
# `gradients` is G, the fading sum of squared gradients.
SLOT = np.dtype([("weights", "f4", LEARNERS), ("gradients", "f4", LEARNERS), *_FEATURE], align=True)
WEIGHTS, GRADIENTS = range(2)
# The same memory under --alpha, which has no G and needs every digit.
_TEXTBOOK_SLOT = np.dtype([("weights", "f8", LEARNERS), *_FEATURE], align=True)
RECORDS_PER_TICK = 16

# One number's scale, and the sums that it is refreshed from.
SCALE = np.dtype(
    [
        (name, "f8")
        for name in (
            *("middle", "spread", "centre", "inverse", "previous", "until_refresh", "centred"),
            *("origin", "count", "offsets", "squares", "changes", "jumps"),
            *("old_mean", "old_count", "old_squares", "old_changes", "old_jumps"),
            *("least", "greatest"),
        )
    ],
    align=True,
)

# The L1 penalty that each learner is due for a feature, and the signed sum of what it has paid.
PENALTY = np.dtype([("due", "f8", LEARNERS), ("paid", "f8", LEARNERS)], align=True)

# Each learner's share of the prediction, and a correction to the intercept with its own G.
BLEND = np.dtype([("shares", "f8", LEARNERS), ("correction", "f8"), ("gradients", "f8")], align=True)

# Sums over records, weighted except for the first. They add, so windows and workers can be pooled.
TALLY = np.dtype(
    [(name, "f8") for name in ("records", "weight", "positives", "predicted", "loss", "correct")], align=True
)
BLOCK_RECORDS, RECENT_BLOCKS = 500, 21  # the last block is still filling
CURVE_POINTS, FIRST_STRIDE = 128, 16  # the lifetime sums as they were at even strides, which double as it fills
SCORE_BINS, SCORE_REACH = 4096, 16.0  # a histogram of log-odds for each class

# Counters.
FEATURES, SCALES, LEARNED, FULL_BATCH_PASS, IS_TEXTBOOK, NEXT_REVIEW = range(6)
FIRST_REVIEW = 8  # records


class Parameters(NamedTuple):
    """What the rule moves."""

    counters: Integers
    slots: Table
    scales: Table
    penalties: Table
    blend: Table
    groups: Table


class Tallies(NamedTuple):
    lifetime: Table
    recent: Table
    histogram: Floats
    curve: Table


# The arrays that have a row for each slot, besides the names' ends.
BY_SLOT = ("slots", "keys", "penalties")


def weights_in(slots: Table, counters: Integers) -> Table:
    return slots.view(_TEXTBOOK_SLOT if counters[IS_TEXTBOOK] else SLOT)["weights"]


@dataclass
class ModelState:
    """The arrays may be longer than what is in use."""

    counters: Integers
    slots: Table
    keys: Integers
    name_ends: Integers
    names: Bytes
    scales: Table
    penalties: Table  # empty without --l1
    blend: Table
    groups: Table
    lifetime: Table
    recent: Table
    histogram: Floats
    curve: Table = field(default_factory=lambda: np.zeros(CURVE_POINTS, TALLY))

    @classmethod
    def new(cls, adaptive: bool, init: float, l1: bool) -> ModelState:
        model = cls(
            counters=np.array([1, 0, 0, 0, not adaptive, FIRST_REVIEW]),
            slots=np.zeros(1, SLOT),
            keys=np.zeros(1, np.int64),
            name_ends=np.zeros(1, np.int64),
            names=np.zeros(0, np.uint8),
            scales=np.zeros(0, SCALE),
            penalties=np.zeros(int(l1), PENALTY),
            blend=np.array([(1 / LEARNERS if adaptive else (1, 0, 0, 0), 0, 0)], BLEND),
            groups=new_groups(1),
            lifetime=np.zeros(1, TALLY),
            recent=np.zeros(RECENT_BLOCKS, TALLY),
            histogram=np.zeros((2, SCORE_BINS)),
        )
        model.weights[:], model.slots["scale"] = init, UNSCALED
        return model

    @property
    def size(self) -> int:
        """The slots in use, with the intercept's."""
        return int(self.counters[FEATURES])

    @property
    def learned(self) -> int:
        return int(self.counters[LEARNED])

    @property
    def weights(self) -> Table:
        """Each learner's, for each slot in use, as the rule keeps them."""
        return weights_in(self.slots[: self.size], self.counters)

    @property
    def shares(self) -> Floats:
        return self.blend["shares"][0]

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.counters, self.slots, self.scales, self.penalties, self.blend, self.groups)

    @property
    def tallies(self) -> Tallies:
        return Tallies(self.lifetime, self.recent, self.histogram, self.curve)

    def copy(self) -> ModelState:
        return ModelState(**{name: np.array(array) for name, array in vars(self.trimmed()).items()})

    def trimmed(self) -> ModelState:
        """Views of just what is in use."""
        by_slot = {name: getattr(self, name)[: self.size] for name in (*BY_SLOT, "name_ends")}
        others = {"names": self.names[: self.name_ends[self.size - 1]], "scales": self.scales[: self.counters[SCALES]]}
        return ModelState(**vars(self) | by_slot | others)

    def blended(self, shares: Floats | None = None) -> Floats:
        """Each slot's weight in the blend: in scaled units, from its group's mean, and with its group's gain."""
        shares, groups = self.shares if shares is None else shares, self.slots["group"][: self.size]
        weights = np.einsum("ij,j->i", self.weights, shares)
        weights -= np.einsum("ij,j->i", self.groups["mean"], shares)[groups]
        weights *= self.groups["gain"][groups]
        weights[INTERCEPT] += self.blend["correction"][0]
        return weights
