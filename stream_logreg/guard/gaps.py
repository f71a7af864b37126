"""How long each class and field has been absent, against how long it has been before. Time is in records learned.

Fields are looked for in a sample of the records.
"""

import numpy as np

from stream_logreg.native.arrays import Table
from stream_logreg.native.jit import inline, kernel, rare
from stream_logreg.native.machine import item
from stream_logreg.records.packing import SAMPLE_STRIDE, fetch_sampled_ahead, is_sampled

CLASSES = 2  # the first signals are the classes, and the fields follow

SIGNAL = np.dtype(
    [
        ("last", "i8"),  # the last record that had it
        ("seen", "i8"),
        ("first", "i8"),
        ("gaps", "i8"),
        ("longest", "i8"),  # gap
        ("longest_at", "i8"),
        ("reported", "i8"),  # whether the present absence has been found too long
        ("missed_after", "i8"),  # where that absence began, until the guard has dealt with it
    ],
    align=True,  # as a checkpoint gives it back, or else resuming would compile `watch` again
)

SAMPLING_GAP = 12 * SAMPLE_STRIDE  # which a field that is always there may seem to have
LEAST_ABSENCE, TIMES_LONGEST = 3000, 6
_FADING = 1000  # a gap is forgotten after this many times its length
_LEAST_CLASS_GAPS = 20  # before which nothing is known about how labels bunch
_LEAST_FIELD_SIGHTINGS, _LEAST_FIELD_SHARE, _FIELD_TRIAL = 1000, 0.2, 100_000


@kernel
def watch(records: Table, entries: Table, signals: Table, now: int, judging: bool) -> int:
    """Go on from record `now`, which is returned. An absence that has become too long sets its `missed_after`."""
    for row in range(len(records)):
        fetch_sampled_ahead(records, row, entries)
        record = records[row]
        if record.cause:
            continue
        now += 1
        _sight(signals, record.label, now, judging, False)
        for at in range(record.first, min(record.stop, len(entries)) if is_sampled(record) else 0):
            _sight(signals, CLASSES + item(entries, at).field, now, judging, True)
    for number in range(len(signals) if judging else 0):
        _judge(signals, number, now)
    return now


@inline
def _sight(signals: Table, number: int, now: int, judging: bool, is_field: bool) -> None:
    signal = item(signals, number)
    gap = now - signal.last
    is_gap = gap > (SAMPLING_GAP if is_field else 1)
    # A class's short gaps come at random, so a branch for each would cost more than all the rest.
    may_matter = is_field or (gap > min(_longest(signal), LEAST_ABSENCE)) | (signal.reported != 0)
    if (is_gap & may_matter) | (not signal.seen):
        _end_gap(signals, number, now, judging)
    else:
        signal.gaps += is_gap
    signal.seen += (gap > 0) * (SAMPLE_STRIDE if is_field else 1)
    signal.last = now


@rare
def _end_gap(signals: Table, number: int, now: int, judging: bool) -> None:
    signal = signals[number]
    if not signal.seen:
        signal.first = now
        return
    if judging:
        _judge(signals, number, now - 1)
    gap = now - 1 - signal.last
    if not signal.reported and gap > _longest(signal):  # a fault must not make the next one look ordinary
        signal.longest, signal.longest_at = gap, now
    signal.gaps += 1
    signal.reported = 0


@inline
def _judge(signals: Table, number: int, now: int) -> None:
    signal = signals[number]
    absence = now - signal.last
    if absence <= LEAST_ABSENCE or absence <= TIMES_LONGEST * _longest(signal) or signal.reported:
        return
    if signal.gaps >= _LEAST_CLASS_GAPS if number < CLASSES else _is_regular(signal):
        signal.reported, signal.missed_after = 1, signal.last


@inline
def _longest(signal: np.record) -> int:
    return signal.longest - (signal.last - signal.longest_at) // _FADING


@inline
def _is_regular(signal: np.record) -> bool:
    """Not an optional field, nor one that came for a short while."""
    span = max(signal.last - signal.first, min(signal.last, _FIELD_TRIAL))
    return signal.seen >= _LEAST_FIELD_SIGHTINGS and signal.seen >= _LEAST_FIELD_SHARE * span
