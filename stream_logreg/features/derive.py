"""Features made from other features: `--bins` and `--cross`."""

import math

import numpy as np

from stream_logreg.features.entries import Output, put_entry
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import bits_of_float, item, put
from stream_logreg.native.spans import mix
from stream_logreg.records.batch import CENTRED, INDICATOR
from stream_logreg.records.readings import BIN, CROSS, HALF_OCTAVES

_FRACTION = (1 << 52) - 1
_ROOT_TWO = int(np.float64(math.sqrt(2)).view(np.int64)) & _FRACTION


@rare
def put_derived(out: Output, used: int, fields: Table, rules: np.record, crossed: Integers) -> int:
    """Add them after a record's other entries, until it is full. `crossed` is working memory."""
    entries, first, count = out.entries, out.first, used - out.first
    places = crossed[: _find_sides(entries, first, count if rules.crosses else 0, fields, crossed)]
    for cross in range(rules.crosses):
        used = _put_crosses(entries, first, used, out.limit, fields, 1 << cross, places)
    for place in range(count if rules.bins else 0):
        number = item(entries, first + place)
        if number.scaling != INDICATOR and used < out.limit:
            code = bin_of(number.value)
            used = put_entry(entries, used, mix(number.key, code), 1.0, INDICATOR, BIN, number.field, place, code)
    return used


@inline
def bin_of(number: float) -> int:
    """The sign and `floor(2 * log2(abs(number)))`, read off the float's bits."""
    if number == 0:
        return 0
    bits = bits_of_float(number)
    half_octave = 2 * (bits >> 52 & 0x7FF) + (bits & _FRACTION >= _ROOT_TWO)
    return max(half_octave, 1) + HALF_OCTAVES * (bits < 0)


@inline
def _find_sides(entries: Table, first: int, count: int, fields: Table, sides: Integers) -> int:
    """List the places of the entries that are in any cross. Returns how many."""
    found = 0
    for place in range(count):
        field = item(fields, item(entries, first + place).field)
        put(sides, found, place)
        found += field.left_crosses | field.right_crosses != 0
    return found


@inline
def _put_crosses(entries: Table, first: int, used: int, limit: int, fields: Table, bit: int, places: Integers) -> int:
    for left in places:
        a = item(entries, first + left)
        if not item(fields, a.field).left_crosses & bit:
            continue
        seed, on_both_sides = mix(a.key, CROSS), item(fields, a.field).right_crosses & bit
        for right in places:
            b = item(entries, first + right)
            side = item(fields, b.field)
            made_already = on_both_sides and right < left and side.left_crosses & bit
            if not side.right_crosses & bit or made_already or (left == right and a.scaling == INDICATOR):
                continue
            if used == limit:
                return used
            scaling = CENTRED if CENTRED in (a.scaling, b.scaling) else max(a.scaling, b.scaling)
            used = put_entry(entries, used, mix(seed, b.key), a.value * b.value, scaling, CROSS, a.field, left, right)
    return used
