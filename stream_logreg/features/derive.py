"""Features made from other features: `--bins` and `--cross`."""

import math
from functools import cache

import numpy as np

from stream_logreg.features.entries import put_entry
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import bits_of_float, item, put
from stream_logreg.native.spans import mix
from stream_logreg.records.batch import BIN, CROSS, DENSE, INDICATOR, SPARSE
from stream_logreg.records.causes import ACCEPTED, TOO_MANY_FEATURES
from stream_logreg.records.cells import close_record
from stream_logreg.records.chunk import Bytes, Integers, Table

_FRACTION = (1 << 52) - 1
_ROOT_TWO = int(np.float64(math.sqrt(2)).view(np.int64)) & _FRACTION
_HALF_OCTAVES = 4096


@cache
def bin_names() -> Bytes:
    """What follows a number's name for each bin, as rows of zero-padded bytes."""
    edges = ["0", "0", *(f"{2 ** (index / 2 - 1023):.3g}" for index in range(2, _HALF_OCTAVES - 2)), "inf"]
    edges = [f"{float(edge):.0f}" if 1e3 <= float(edge) < 1e7 else edge for edge in edges]
    pairs = list(zip(edges[1:], edges[2:], strict=False))
    positive = [" is 0", *(f" in [{low}, {high})" for low, high in pairs)]
    negative = [" is 0", *(f" in (-{high}, -{low}]" for low, high in pairs)]
    names = np.zeros((2, _HALF_OCTAVES), "S32")
    names[0, : len(positive)], names[1, : len(negative)] = positive, negative
    return names.reshape(-1, 1).view(np.uint8)


@kernel
def derive(
    records: Table, plain: Table, fields: Table, bins: bool, crosses: int, most: int, entries: Table, sides: Integers
) -> int:
    """Copy records' entries with the derived ones after them, while the largest record would fit. Returns how many."""
    used = 0
    for row in range(len(records)):
        if used + most + 1 > len(entries):
            return row
        record = records[row]
        first, count = used, record.stop - record.first
        limit = first + most + 1
        for at in range(record.first, record.stop):
            entries[used] = item(plain, at)
            used += 1
        crossed = sides[: _find_sides(entries, first, count if crosses else 0, fields, sides)]
        for cross in range(crosses):
            used = _put_crosses(entries, first, used, limit, fields, 1 << cross, crossed)
        for place in range(count if bins else 0):
            number = item(entries, first + place)
            if number.kind != INDICATOR and used < limit:
                code = _bin_of(number.value)
                used = put_entry(entries, used, mix(number.key, code), 1.0, INDICATOR, BIN, number.field, place, code)
        cause = TOO_MANY_FEATURES if used == limit and record.cause == ACCEPTED else record.cause
        used = close_record(records, row, cause, first, used)
    return len(records)


@inline
def _bin_of(number: float) -> int:
    """The sign and `floor(2 * log2(abs(number)))`, read off the float's bits."""
    if number == 0:
        return 0
    bits = bits_of_float(number)
    half_octave = 2 * (bits >> 52 & 0x7FF) + (bits & _FRACTION >= _ROOT_TWO)
    return max(half_octave, 1) + _HALF_OCTAVES * (bits < 0)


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
            if not side.right_crosses & bit or made_already or (left == right and a.kind == INDICATOR):
                continue
            if used == limit:
                return used
            kind = DENSE if a.kind == DENSE or b.kind == DENSE else SPARSE if a.kind | b.kind else INDICATOR  # noqa: SIM109
            used = put_entry(entries, used, mix(seed, b.key), a.value * b.value, kind, CROSS, a.field, left, right)
    return used
