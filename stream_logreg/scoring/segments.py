"""Splitting scored records by one field's value."""

import re
from collections import Counter
from typing import Any

import numpy as np

from stream_logreg.features.missing import is_missing_word
from stream_logreg.native.arrays import Table
from stream_logreg.records.batch import Batch
from stream_logreg.records.ids import id_keys

MOST_SEGMENTS, _MOST_NUMBERS, _RANGES = 30, 20, 10
MISSING, OTHERS = "(missing)", "(others)"
_CODE = re.compile(r"0\d.*|(?=.{5})\d+[eE]\d+|.*_.*")  # `float` would take 02134, 4417e052 and 2026_01


class Segments:
    """The field must be the one that records have copied."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}  # by the hash of a value's text
        self._texts: list[str] = []

    def numbers_in(self, batch: Batch) -> Table:
        """Each record's value, as a number."""
        distinct, firsts, places = np.unique(id_keys(batch), return_index=True, return_inverse=True)
        for key, row in zip(distinct.tolist(), firsts.tolist(), strict=True):
            if self._numbers.setdefault(key, len(self._texts)) == len(self._texts):
                self._texts.append(batch.text(*batch.records[["id_start", "id_length"]][row].item()).strip())
        return np.array([self._numbers[key] for key in distinct.tolist()], np.int32)[places]

    def split(self, numbers: Table, is_cased: bool) -> list[tuple[str, Table]]:
        """Each segment's name and rows. Many numbers become ranges, and the rarest of many values go together."""
        counts = np.bincount(numbers, minlength=len(self._texts))
        values = np.array(list(map(_number_in, self._texts)))
        is_number = np.isfinite(values) & (counts > 0)
        names = [MISSING if is_missing_word(text) else text for text in self._texts]
        if len(np.unique(values[is_number])) > _MOST_NUMBERS:
            order, places = _ranges(values[is_number], counts[is_number])
        else:
            is_number &= abs(values) < 1e15  # a longer one is an id, whose last digits a float would lose
            distinct, places = np.unique(values[is_number], return_inverse=True)
            order = [f"{value:.15g}" for value in distinct]
        for number, place in zip(np.flatnonzero(is_number).tolist(), places.tolist(), strict=True):
            names[number] = order[place]
        spellings, sizes = dict[str, str](), Counter[str]()
        names = [spellings.setdefault(name if is_cased else name.casefold(), name) for name in names]
        for name, count in zip(names, counts.tolist(), strict=True):
            sizes[name] += count
        shown = list(dict.fromkeys([*order, *(name for name, count in sizes.most_common() if count)]))[:MOST_SEGMENTS]
        places_of = {name: place for place, name in enumerate(shown)}
        segments = np.array([places_of.get(name, len(shown)) for name in names])[numbers]
        found = [(name, np.flatnonzero(segments == place)) for place, name in enumerate([*shown, OTHERS])]
        return [(name, rows) for name, rows in found if len(rows)]


def _number_in(text: str) -> float:
    """NaN for a word or a code."""
    try:
        return np.nan if _CODE.fullmatch(text) else float(text)
    except ValueError:
        return np.nan


def _ranges(values: Table, counts: Table) -> tuple[list[str], Any]:
    """Of about equal size."""
    order = np.argsort(values)
    shares = counts[order].cumsum() / counts.sum()
    highs = np.unique(values[order][shares.searchsorted(np.arange(1, _RANGES + 1) / _RANGES - 1e-12)])
    places = highs.searchsorted(values)
    lows = [values[places == place].min() for place in range(len(highs))]
    names = [f"{low:.15g}" + f" to {high:.15g}" * bool(high > low) for low, high in zip(lows, highs, strict=True)]
    return names, places
