"""Which values of the label field are positive and which negative. Any other value rejects its record."""

import numpy as np

from stream_logreg.features.missing import is_missing, trimmed
from stream_logreg.native.arrays import Bytes, Integers, buffer_of
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import bits_of_float, byte_at
from stream_logreg.native.numbers import POINT, parse_number
from stream_logreg.native.spans import QUOTE, mix
from stream_logreg.records.cells import NUMERAL
from stream_logreg.settings import USUAL_POSITIVES, Settings

# Classes besides 0 and 1. The first record with an OPEN value settles it as the negative one.
UNKNOWN, OPEN = -2, 2

USUAL_NEGATIVES = ["false", "no", "n"]
_EXACT = 2.0**53  # past it, neighbouring ids would be one number
_APOSTROPHE = ord("'")


class Labels:
    def __init__(self, settings: Settings, first_negative: str | None) -> None:
        self._settings = settings
        self.first_negative: str | None
        self.settle(first_negative)

    def settle(self, first_negative: str | None) -> None:
        self.first_negative = first_negative
        positives, negatives = self._settings.positive, self._settings.negative
        found = [] if negatives or first_negative is None else [first_negative]
        is_open = not negatives and not found
        # 0 and -1 are both usual negatives, but where both occur, one is a third class.
        classes = dict.fromkeys(["0", "-1"] if is_open and not positives else [], OPEN)
        classes |= dict.fromkeys(negatives or found + ([] if positives else USUAL_NEGATIVES), 0)
        classes |= dict.fromkeys(positives or [value for value in USUAL_POSITIVES if value not in negatives], 1)
        pairs = [
            (key_of(case), kind) for value, kind in classes.items() for case in {value.lower(), value.upper(), value}
        ]
        # The last row gives the class of any other value.
        self.table = np.array([*dict(pairs).items(), (0, OPEN if is_open and positives else UNKNOWN)], np.int64)


def key_of(value: str) -> int:
    text = value.encode(errors="replace")
    return _label_key(buffer_of(text), 0, len(text))


@inline
def class_of(data: Bytes, cell: np.record, point: int, table: Integers) -> int:
    start, end = cell.start, cell.start + cell.length
    key, kind = value_key(data, cell, point), table[-1, 1]
    for row in range(len(table) - 1):
        kind = table[row, 1] if table[row, 0] == key else kind
    if kind == OPEN and (not np.isfinite(cell.number) or is_missing(data, start, end)):
        return UNKNOWN
    return kind


@inline
def value_key(data: Bytes, cell: np.record, point: int) -> int:
    if cell.type == NUMERAL and (abs(cell.number) < _EXACT or not cell.length):
        return bits_of_float(cell.number + 0.0)
    return _text_key(data, cell.start, cell.start + cell.length, point)


@kernel
def _label_key(data: Bytes, start: int, end: int) -> int:
    return _text_key(data, start, end, POINT)


@rare
def _text_key(data: Bytes, start: int, end: int, point: int) -> int:
    """The same for `Yes` and `'yes'`, and for `1`, `+1` and `1.0`."""
    start, end = trimmed(data, start, end, True)
    mark = byte_at(data, start)
    if end - start > 2 and mark == byte_at(data, end - 1) and mark in (QUOTE, _APOSTROPHE):
        start, end = start + 1, end - 1
    for mark in (point, POINT):
        number, is_number = parse_number(data, start, end, mark)
        if is_number and not _EXACT <= abs(number) < np.inf:
            return bits_of_float(number + 0.0)
    key = 1
    for at in range(start, end):
        byte = byte_at(data, at)
        key = mix(key, byte | 0x20 if 65 <= byte <= 90 else byte)
    return key
