"""Adding records to the levels: every record's label and score, and the features of a sample."""

from typing import NamedTuple

import numpy as np

from stream_logreg.guard.levels import (
    AGREEMENT,
    CHANGES,
    OF_FIELD,
    POSITIVES,
    REPEATS,
    SIGN,
    SIZE,
    SKILL,
    add,
    add_by_class,
    end_blocks,
)
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.native.machine import bits_of_float, item, low_product, shift_right
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.packing import fetch_sampled_ahead, is_sampled
from stream_logreg.records.readings import BIN, MONTH

BLOCK = 1000  # records
FEATURE_BITS, RECORD_BITS = 13, 12

# A field's values in the last two sampled records that had it, as hashes.
VALUES = np.dtype([(name, "i8") for name in ("record", "latest", "previous", "is_unique")], align=True)
# Features that share a hash. Their labels' excess over the usual share changes far more slowly than any weight does.
ASSOCIATION = np.dtype([("excess", "f4"), ("count", "f4")], align=True)

_SPREAD = 0x61C8864680B583EB
_PRIOR_COUNT, _FADED_EVERY, _KEPT_ASSOCIATION, _KEPT_RECORDS = 20.0, 32, 0.75, 0.75
_MAGNITUDE, _ONE, _OCTAVE = (1 << 63) - 1, 1023 << 52, 1 << 52  # in a float's bits
_QUARTER_OCTAVES = 50  # the bits of a float that they ignore


class Sums(NamedTuple):
    levels: Table
    values: Table  # by field
    associations: Table
    records: Table  # fading counts, by hash
    counters: Integers  # the records in the open block, and the blocks before it


@kernel
def gather(records: Table, entries: Table, log_odds: Floats, sums: Sums, now: int, judging: bool) -> None:
    """Go on from record `now`."""
    for row in range(len(records)):
        fetch_sampled_ahead(records, row, entries)
        record = records[row]
        if record.cause:
            continue
        now += 1
        add(sums.levels[POSITIVES], float(record.label))
        add_by_class(sums.levels[SKILL], min(max(log_odds[row], -20.0), 20.0), record.label)
        if is_sampled(record):
            _add_features(entries[record.first : record.stop], record.label, sums, now)
        sums.counters[0] += 1
        if sums.counters[0] == BLOCK:
            _end_block(sums, now, judging)


@kernel
def end_block_early(sums: Sums, now: int, judging: bool) -> None:
    _end_block(sums, now, judging)


@inline
def _end_block(sums: Sums, now: int, judging: bool) -> None:
    end_blocks(sums.levels, now, judging)
    sums.counters[0], sums.counters[1] = 0, sums.counters[1] + 1
    for at in range(len(sums.records)):
        sums.records[at] *= np.float32(_KEPT_RECORDS) * (sums.records[at] > np.float32(0.01))
    for at in range(0 if sums.counters[1] % _FADED_EVERY else len(sums.associations)):
        sums.associations[at].excess *= _KEPT_ASSOCIATION
        sums.associations[at].count *= _KEPT_ASSOCIATION


@inline
def _add_features(entries: Table, label: int, sums: Sums, now: int) -> None:
    positives, score, whole = sums.levels[POSITIVES], 0.0, 0
    excess = np.float32(label - positives.total / positives.n)
    for at in range(len(entries)):
        entry = item(entries, at)
        if BIN <= entry.reading <= MONTH or entry.field >= len(sums.values):  # made from another, or from a clock
            continue
        bits = bits_of_float(entry.value + 0.0)
        association = item(sums.associations, _place(entry.key + (bits >> _QUARTER_OCTAVES), FEATURE_BITS))
        score += association.excess / (association.count + np.float32(_PRIOR_COUNT))
        association.excess, association.count = association.excess + excess, association.count + np.float32(1)
        value = low_product(entry.key ^ bits ^ shift_right(bits, 32), _SPREAD)
        whole += value * (not item(sums.values, entry.field).is_unique)
        _add_value(entry, bits, value, sums, now)
    add_by_class(sums.levels[AGREEMENT], score, label)
    if whole:
        place = _place(whole ^ shift_right(whole, 32), RECORD_BITS)
        add(sums.levels[REPEATS], _octaves(bits_of_float(1.0 + sums.records[place])))
        sums.records[place] += 1


@inline
def _add_value(entry: np.record, bits: int, value: int, sums: Sums, now: int) -> None:
    values, own = item(sums.values, entry.field), OF_FIELD * entry.field
    if values.record != now:
        add(item(sums.levels, own + CHANGES), 1.0 * (values.latest != values.previous))
        values.record, values.previous, values.latest = now, values.latest, 0
    values.latest += value
    if entry.scaling != INDICATOR and bits:
        add_by_class(item(sums.levels, own + SIZE), _octaves(bits), 0)
        add(item(sums.levels, own + SIGN), 1.0 * (bits < 0))


@inline
def _place(key: int, bits: int) -> int:
    return shift_right(low_product(key, _SPREAD), 64 - bits)


@inline
def _octaves(bits: int) -> float:
    """Near enough the log₂ of a float's size."""
    return ((bits & _MAGNITUDE) - _ONE) * (1 / _OCTAVE)
