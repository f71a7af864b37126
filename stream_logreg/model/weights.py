"""The blend as one linear model, by name and in the user's own units.

log-odds = intercept + Σ weight × value over a record's features, where a scaled number's value is clipped to its
range, and a centred number that is missing takes its centre.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_logreg.model.state import CLIP, INTERCEPT, UNSCALED, ModelState
from stream_logreg.native.arrays import Integers
from stream_logreg.settings import Settings


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    odds_ratio: float  # for one unit more, or for being present
    count: int
    influence: float  # the root mean square of what it adds to a record's log-odds


def names_of(model: ModelState, slots: Integers) -> list[str]:
    """The intercept's is empty."""
    text, ends = model.names.data, model.name_ends
    spans = zip(ends[np.maximum(slots - 1, 0)].tolist(), ends[slots].tolist(), strict=True)
    return [str(text[start:end], "utf-8", "replace") for start, end in spans]


class Weights:
    def __init__(self, model: ModelState, settings: Settings) -> None:
        self._model = model = model.trimmed()
        self.scaled = model.blended()
        self._numbers = np.flatnonzero(model.slots["scale"] != UNSCALED)
        self._scales = model.scales[model.slots["scale"][self._numbers]]
        self.values = self.scaled.copy()
        self.values[self._numbers] *= self._scales["inverse"]
        shift = (self.values[self._numbers] * self._scales["centre"]).sum()
        self.intercept = float(self.values[INTERCEPT] - shift) + math.log(settings.negative_rate)

    def ranked(self, top: int | None = None, match: str | None = None) -> Integers:
        """Slots, the most influential first."""
        slots = np.arange(1, self._model.size)
        if match:
            slots = slots[
                np.array([match.casefold() in name.casefold() for name in names_of(self._model, slots)], bool)
            ]
        lack = -self._influence()[slots]
        if top is not None and top < len(slots):
            best = np.sort(np.argpartition(lack, top)[:top])
            slots, lack = slots[best], lack[best]
        return slots[np.argsort(lack, kind="stable")]

    def features(self, slots: Integers) -> Iterator[Feature]:
        values = self.values[slots]
        columns = (
            values,
            np.exp(np.clip(values, -700, 700)),
            self._model.slots["count"][slots],
            self._influence()[slots],
        )
        return map(Feature, self._distinct_names(slots), *(column.tolist() for column in columns))

    def as_dict(self, slots: Integers | None = None) -> dict[str, Any]:
        """All that it takes to reproduce a prediction."""
        slots = self.ranked() if slots is None else slots
        names = self._distinct_names(slots)
        places = np.flatnonzero(self._model.slots["scale"][slots] != UNSCALED)
        scales = self._model.scales[self._model.slots["scale"][slots[places]]]
        reach = CLIP * scales["spread"]
        columns = scales["centre"], scales["middle"] - reach, scales["middle"] + reach, self.scaled[slots[places]]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        numbers = [dict(zip(("centre", "low", "high", "scaled_weight"), row, strict=True)) for row in rows]
        return {
            "intercept": self.intercept,
            "weights": dict(zip(names, self.values[slots].tolist(), strict=True)),
            "numbers": dict(zip((names[place] for place in places), numbers, strict=True)),
            "scaled_intercept": float(self.scaled[INTERCEPT]),
        }

    def _influence(self) -> np.ndarray:
        """A number's usual size is its spread, and an indicator's is 1. A rare feature moves few predictions."""
        size = abs(self.scaled)
        size[self._numbers] = abs(self.values[self._numbers]) * self._deviations()
        return size * np.sqrt(np.minimum(self._model.slots["count"] / max(self._model.learned, 1), 1))

    def _deviations(self) -> np.ndarray:
        scales = self._scales
        count = np.maximum(scales["count"] + scales["old_count"], 1)
        young = np.maximum(scales["squares"] - scales["offsets"] ** 2 / np.maximum(scales["count"], 1), 0)
        within = np.sqrt((young + scales["old_squares"]) / count)
        return np.where((scales["centred"] > 0) & (within > 0), within, np.minimum(scales["spread"], 1e99))

    def _distinct_names(self, slots: Integers) -> list[str]:
        """A field `a=b` and the value `b` of a field `a` are two features with one name: the later gets a suffix."""
        names = names_of(self._model, slots)
        if len(set(names)) < len(names):
            taken: set[str] = set()
            for place in np.argsort(slots):
                while names[place] in taken:
                    names[place] += "'"
                taken.add(names[place])
        return names
