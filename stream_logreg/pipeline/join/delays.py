"""How long after their events the labels come, and so whether the wait is long enough."""

import math
import time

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
_ALL_SEEN, _MOST_SEEN = 32_768, 8_000_000


def still_seen(seen: list[Seen], now: int, wait: int) -> tuple[list[Seen], float]:
    """Every recent event, and a sample of the others that thins with age. Also the age up to which none is dropped."""
    if not seen:
        return [], math.inf
    ids, times = (np.concatenate(column)[-_MOST_SEEN:] for column in zip(*seen, strict=True))
    if len(ids) <= _ALL_SEEN:
        return [(ids, times)], math.inf
    whole = max(LATE_WAITS * wait, now - int(times[-_ALL_SEEN]))
    if now - int(times.min()) <= whole:
        return [(ids, times)], whole
    kept = (ids >> 32 & 0xFFFFFF) / 2**24 * (now - times) <= whole
    return [(ids[kept], times[kept])], whole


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
