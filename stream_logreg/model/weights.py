"""The blend as one linear model, by name and in the user's own units.

log-odds = intercept + Σ weight × value over a record's features, where a scaled number's value is clipped to its
range, and a centred number that is missing takes its centre. That is exact for a plain model. In any other, a number's
weight is the slope of the line that best fits its curve.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stream_logreg.model.effects import deviations, effects_of
from stream_logreg.model.names import names_of
from stream_logreg.model.state import CLIP, INTERCEPT, UNSCALED, ModelState
from stream_logreg.model.uncertainty import SURE, standard_errors
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.settings import Settings


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    odds_ratio: float  # for one unit more, or for being present
    count: int
    influence: float  # the root mean square of what it adds to a record's log-odds
    standard_error: float
    is_sure: bool  # of its sign: its 95% interval leaves out 0
    step: float  # a round number near a number's deviation, and otherwise 1
    step_odds_ratio: float


class Weights:
    def __init__(self, model: ModelState, settings: Settings) -> None:
        self._model = model = model.trimmed()
        self._settings = settings
        self.scaled, sizes, is_shown = effects_of(model)
        self._shown = np.flatnonzero(is_shown)[1:]
        # A rare feature moves few predictions.
        self._influence = sizes * np.sqrt(np.minimum(model.slots["count"] / max(model.learned, 1), 1))
        self._numbers = np.flatnonzero(model.slots["scale"] != UNSCALED)
        self._scales = model.scales[model.slots["scale"][self._numbers]]
        self.values = self.scaled.copy()
        self.values[self._numbers] *= self._scales["inverse"]
        shift = (self.values[self._numbers] * self._scales["centre"]).sum()
        self.intercept = float(self.values[INTERCEPT] - shift) + math.log(settings.negative_rate)

    def __len__(self) -> int:
        return len(self._shown)

    def ranked(self, top: int | None = None, match: str | None = None, field: int | None = None) -> Integers:
        """Slots, the most influential first, after any named just `match`. A number has one, whatever its curve."""
        slots = self._shown if field is None else self._shown[self._model.slots["field"][self._shown] == field]
        lack = -self._influence[slots]
        if match:
            text, names = match.casefold(), [name.casefold() for name in names_of(self._model, slots)]
            lack[np.array([name == text for name in names], bool)] = -np.inf
            is_found = np.array([text in name for name in names], bool)
            slots, lack = slots[is_found], lack[is_found]
        if top is not None and top < len(slots):
            best = np.sort(np.argpartition(lack, top)[:top])
            slots, lack = slots[best], lack[best]
        return slots[np.argsort(lack, kind="stable")]

    def features(self, slots: Integers) -> Iterator[Feature]:
        values, errors, steps = self.values[slots], self._errors[slots], self._steps[slots]
        usual = values, _odds_ratios(values), self._model.slots["count"][slots], self._influence[slots]
        columns = *usual, errors, abs(values) > SURE * errors, steps, _odds_ratios(values * steps)
        return map(Feature, self._distinct_names(slots), *(column.tolist() for column in columns), strict=True)

    def as_dict(self, slots: Integers | None = None) -> dict[str, Any]:
        """For a plain model, all that it takes to reproduce a prediction."""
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
            "standard_errors": dict(zip(names, self._errors[slots].tolist(), strict=True)),
            "numbers": dict(zip((names[place] for place in places), numbers, strict=True)),
            "scaled_intercept": float(self.scaled[INTERCEPT]),
        }

    def by_name(self) -> dict[str, float]:
        slots = self.ranked()
        return dict(zip(self._distinct_names(slots), self.values[slots].tolist(), strict=True))

    @cached_property
    def _errors(self) -> Floats:
        errors = standard_errors(self._model, self._settings, self.scaled)
        errors[self._numbers] *= self._scales["inverse"]
        return errors

    @cached_property
    def _steps(self) -> Floats:
        steps, spreads = np.ones(len(self.values)), np.maximum(deviations(self._scales), 1e-300)
        powers = 10 ** np.floor(np.log10(spreads))
        rounded = powers * np.array([1, 2, 5, 10])[np.searchsorted([1.5, 3.2, 7.1], spreads / powers)]
        is_whole = (self._scales["previous"] % 1 == 0) & (self._scales["origin"] % 1 == 0)  # as a flag or a count is
        steps[self._numbers] = np.where(self._scales["inverse"] > 0, np.maximum(rounded, is_whole), 1)
        return steps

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


def _odds_ratios(log_odds: Floats) -> Floats:
    return np.exp(np.clip(log_odds, -700, 700))
