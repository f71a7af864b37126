"""What recurs in a time: its hour, weekday and month, and its gap to the record's other times."""

import numpy as np

from stream_logreg.features.bindings import Context
from stream_logreg.features.derive import bin_of
from stream_logreg.features.entries import Output, put_entry
from stream_logreg.features.times import NO_DATE, UNCLEAR_DATE
from stream_logreg.native.arrays import Table
from stream_logreg.native.calendar import DAY_SECONDS, date_of
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.spans import mix
from stream_logreg.records.batch import INDICATOR
from stream_logreg.records.readings import GAP, HOUR, MONTH, WEEKDAY

TIME = np.dtype([("key", "i8"), ("field", "i8"), ("seconds", "i8")])
MOST_TIMES = 6  # of a record, that have gaps
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday


@rare
def put_time(seconds: int, shown: int, binding: np.record, context: Context, out: Output, used: int) -> int:
    progress, days = context.progress[0], seconds // DAY_SECONDS
    used = _put(HOUR, seconds % DAY_SECONDS // 3600, binding, out, used)
    if shown & UNCLEAR_DATE:
        progress.unclear_dates = binding.field
    if shown & (NO_DATE | UNCLEAR_DATE):
        return used
    if progress.times < MOST_TIMES and not binding.is_item:
        time = context.times[progress.times]
        time.key, time.field, time.seconds = binding.key, binding.field, seconds
        progress.times += 1
    used = _put(WEEKDAY, (days + _FIRST_WEEKDAY) % 7, binding, out, used)
    return _put(MONTH, date_of(days)[1] - 1, binding, out, used)


@rare
def put_gaps(times: Table, out: Output, used: int) -> int:
    """Their keys say which of two comes first, so that the order of a record's fields does not."""
    for first in range(len(times)):
        for second in range(len(times)):
            a, b = times[first], times[second]
            if a.key > b.key and used < out.limit:
                code = bin_of((a.seconds - b.seconds) / 3600)
                key = mix(mix(a.key + GAP, b.key), code)
                used = put_entry(out.entries, used, key, 1.0, INDICATOR, GAP, a.field, b.field, code)
    return used


@inline
def _put(reading: int, code: int, binding: np.record, out: Output, used: int) -> int:
    if used == out.limit:
        return used
    key = mix(mix(binding.key, reading), code)
    put_entry(out.entries, used, key, 1.0, INDICATOR, reading, binding.field, 0, code)
    return used + 1
