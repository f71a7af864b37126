"""What features add to the log-odds, with each number's slope and curve taken as one."""

from typing import NamedTuple

import numpy as np

from stream_logreg.model.groups import AS_CODE, CURVE
from stream_logreg.model.state import CLIP, UNSCALED, ModelState
from stream_logreg.native.arrays import Floats, Integers, Table


class Effects(NamedTuple):
    """By slot."""

    weights: Floats  # in scaled units; a number's is the slope of the line that best fits its curve
    sizes: Floats  # the root mean square of what it adds, in the records that have it
    is_whole: Table  # false for the pieces of a curve, and for a number that is read as codes


class Lines(NamedTuple):
    """By group, for those that are readings of a curve."""

    slopes: Floats  # against the scaled number
    bends: Floats  # the root mean square of what the line leaves over


def effects_of(model: ModelState, shares: Floats | None = None) -> Effects:
    slots, weights, numbers = model.slots[: model.size], model.blended(shares), numbers_in_groups(model)
    lines, own = fit_lines(model, weights), slots["group"][numbers].astype(np.int64)
    readings = own[:, None] + 1 + np.arange(len(CURVE))
    weights[numbers] += lines.slopes[readings].sum(axis=1) * (model.groups["is_rising"][own] == 0)
    sizes, scaled = abs(weights), np.flatnonzero(slots["scale"] != UNSCALED)
    scales = model.scales[slots["scale"][scaled]]
    sizes[scaled] *= deviations(scales) * scales["inverse"]
    octaves, knots, integers = lines.bends[readings].T  # the first two bend alike
    sizes[numbers] = np.sqrt(sizes[numbers] ** 2 + (octaves + knots) ** 2 + integers**2)
    is_piece = np.isin(model.groups["reading"], CURVE) | (model.groups["derives"] == AS_CODE)
    return Effects(weights, sizes, ~is_piece[slots["group"]])


def numbers_in_groups(model: ModelState) -> Integers:
    """The slots of those that have a scale, a slope and a group of their own."""
    slots, groups = model.slots[: model.size], model.groups
    found = np.flatnonzero(slots["scale"] != UNSCALED)
    return found[((groups["number"] != 0) & (groups["derives"] != AS_CODE))[slots["group"][found]]]


def fit_lines(model: ModelState, weights: Floats) -> Lines:
    """By least squares, with each place on a curve counted as often as it was met."""
    pieces = _Pieces(model)
    x, y = pieces.x, pieces.centred(weights[pieces.slots])
    slopes = pieces.means(x * y) / pieces.spreads
    return Lines(
        slopes * pieces.coverage, np.sqrt(pieces.means((y - slopes[pieces.groups] * x) ** 2) * pieces.coverage)
    )


def slope_parts(model: ModelState) -> tuple[Integers, Floats]:
    """The slots of the curves' pieces, and what one unit of each one's weight adds to its line's slope."""
    pieces = _Pieces(model)
    return pieces.slots, pieces.counts * pieces.x * (pieces.coverage / pieces.spreads / pieces.seen)[pieces.groups]


class _Pieces:
    """The slots that are places on a curve. Each one's `x` is its scaled number."""

    def __init__(self, model: ModelState) -> None:
        slots, numbers = model.slots[: model.size], numbers_in_groups(model)
        owners = np.zeros(len(model.groups), np.int64)
        owners[slots["group"][numbers, None].astype(np.int64) + 1 + np.arange(len(CURVE))] = numbers[:, None]
        self.slots = np.flatnonzero(owners[slots["group"]])
        self.groups, self.counts = slots["group"][self.slots], slots["count"][self.slots]
        self._scales = model.scales[slots["scale"][owners[self.groups]]]
        seen = np.bincount(self.groups, self.counts, len(owners))
        self.seen = np.maximum(seen, 1)
        self.coverage = np.minimum(seen / np.maximum(slots["count"][owners], 1), 1)  # few values may be whole numbers
        self.x = self.centred(_scaled(self._scales, slots["value"][self.slots]))
        self.spreads = np.maximum(self.means(self.x * self.x), 1e-9)

    def means(self, values: Floats) -> Floats:
        """By group."""
        return np.bincount(self.groups, self.counts * values, len(self.seen)) / self.seen

    def centred(self, values: Floats) -> Floats:
        return values - self.means(values)[self.groups] * self._scales["centred"]


def curve_of(model: ModelState, number: int, values: Floats) -> Floats:
    """What the number in that slot adds to the log-odds at each of these values."""
    slots, weights, own = model.slots[: model.size], model.blended(), int(model.slots["group"][number])
    scale, group = model.slots["scale"][number], model.groups[own]
    effects = weights[number] * (values if scale == UNSCALED else _scaled(model.scales[scale], values))
    if not group["number"]:
        return effects
    octave = np.ldexp(np.sign(values) / 2, np.frexp(values)[1])
    beyond = np.where(octave != 0, abs(np.frexp(values)[0]) * 2 - 1, 0)
    place = np.clip(values, group["low"], group["high"]) / (group["knot_gap"] or 1)
    knot, gap = np.floor(place), group["knot_gap"]
    shared: list[list[tuple[Floats, Floats | float]]] = [
        [(octave, 1 - beyond), (2 * octave, beyond)],
        [(knot * gap, 1 - (place - knot)), ((knot + 1) * gap, place - knot)],
        [(values, 1.0)],
    ]
    for offset, parts in enumerate(shared, 1):
        pieces = np.flatnonzero(slots["group"] == own + offset)
        known = dict(zip(slots["value"][pieces].tolist(), weights[pieces].tolist(), strict=True))
        effects += sum(share * np.array([known.get(each, 0.0) for each in at.tolist()]) for at, share in parts)
    return effects


def _scaled(scales: Table, values: Floats) -> Floats:
    reach = CLIP * scales["spread"]
    return (np.clip(values, scales["middle"] - reach, scales["middle"] + reach) - scales["centre"]) * scales["inverse"]


def deviations(scales: Table) -> Floats:
    """Of numbers, in their own units. A sparse one's is from zero."""
    count = np.maximum(scales["count"] + scales["old_count"], 1)
    young = np.maximum(scales["squares"] - scales["offsets"] ** 2 / np.maximum(scales["count"], 1), 0)
    within = np.sqrt((young + scales["old_squares"]) / count)
    return np.where((scales["centred"] > 0) & (within > 0), within, np.minimum(scales["spread"], 1e99))
