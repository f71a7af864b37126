"""How long after their events the labels come, and so whether the wait is long enough."""

import math
import time
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from stream_logreg.checkpoint.join import NEVER, Delays, ShortWait
from stream_logreg.durations import round_up
from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.pipeline.join.labels import LATE_WAITS

Seen = tuple[Integers, Integers]  # some events' ids and times

_BINS, _BINS_PER_OCTAVE = 160, 4
_LEAST_LABELS, _LABELS_REMEMBERED = 20, 20_000
_MANY, _MOST, _NEARLY_ALL = 0.2, 0.5, 0.98
_ALL_SEEN, _MOST_SEEN, _LONG_RUN = 32_768, 8_000_000, 16_384  # events


def still_seen(seen: list[Seen], now: int, wait: int) -> tuple[list[Seen], float]:
    """Every recent event, and a sample of the others that thins with age. Also the age up to which none is dropped."""
    seen = _latest(list(_in_long_runs(seen)), _MOST_SEEN)
    if sum(len(ids) for ids, _ in seen) <= _ALL_SEEN:
        return seen, math.inf
    whole = max(LATE_WAITS * wait, now - int(_latest(seen, _ALL_SEEN)[0][1][0]))
    return [run for ids, times in seen if len((run := _thinned(ids, times, now, whole))[0])], whole


def _in_long_runs(seen: list[Seen]) -> Iterator[Seen]:
    """Short runs are joined. There may be millions of events, so long ones are not copied."""
    for is_long, runs in groupby(seen, lambda run: len(run[0]) >= _LONG_RUN):
        if is_long:
            yield from runs
        else:
            ids, times = map(np.concatenate, zip(*runs, strict=True))
            yield ids, times


def _latest(seen: list[Seen], count: int) -> list[Seen]:
    kept = []
    for ids, times in reversed(seen):
        if count > 0 and len(ids):
            kept.append((ids[-count:], times[-count:]))
        count -= len(ids)
    return kept[::-1]


def _thinned(ids: Integers, times: Integers, now: int, whole: int) -> Seen:
    if now - int(times.min()) <= whole:
        return ids, times
    kept = (ids >> 32 & 0xFFFFFF) / 2**24 * (now - times) <= whole
    return ids[kept], times[kept]


def new_delays(wait: int, learned: int) -> Delays:
    return Delays(wait, np.zeros(_BINS), (NEVER, learned), (NEVER, learned))


def counted(delays: Delays, new: Integers, provisional: Integers, whole: float, progress: tuple[int, int]) -> Delays:
    """`progress` is the labels' time, and how many events have been learned."""
    if delays.began[0] == NEVER:
        delays = replace(delays, began=(progress[0], delays.began[1]))
    counts = delays.counts * math.exp(-len(new) / _LABELS_REMEMBERED) + _histogram(new, delays.wait, whole)
    shares = (counts + _histogram(provisional, delays.wait, whole)).cumsum()
    if shares[-1] < _LEAST_LABELS:
        return replace(delays, counts=counts)
    missed = float(1 - shares[0] / shares[-1])
    if missed <= _MANY:
        return replace(delays, counts=counts, was_enough=progress, short_wait=None)
    octaves = int(shares.searchsorted(_NEARLY_ALL * shares[-1])) / _BINS_PER_OCTAVE
    enough = round(1000 * round_up(delays.wait / 1000 * 2**octaves))
    # At first no label has had the time to be late, which says nothing for the wait.
    unharmed = (delays.was_enough if delays.was_enough[0] - delays.began[0] > enough else delays.began)[1]
    since = (delays.short_wait and delays.short_wait.alarm_since) or (time.time() if missed > _MOST else None)
    return replace(delays, counts=counts, short_wait=ShortWait(missed, enough, since, unharmed))


def _histogram(delays: Integers, wait: int, whole: float) -> Floats:
    """A label whose event was one of a sample stands for the others."""
    bins = np.ceil(_BINS_PER_OCTAVE * np.log2(np.maximum(delays / wait, 1))).astype(int)
    return np.bincount(np.minimum(bins, _BINS - 1), np.maximum(delays / whole, 1), _BINS).astype(float)
