"""How far in time a source has been read: a clock for each partition. A file is one partition."""

import numpy as np

from stream_logreg.checkpoint.join import NEVER, Silence, new_clocks
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.native.jit import inline, kernel
from stream_logreg.pipeline.join.jumps import (
    UNDECIDED,
    Limits,
    Stamps,
    judge_jump,
    last_step_back,
    may_stand,
)

# What is made of one record's stamp: the range of its true time, and the start of any silence that it ends.
TIMING = np.dtype([("earliest", "i8"), ("latest", "i8"), ("silent_from", "i8"), ("is_wrong", "i8")])

_HISTORY = 10  # records, or returns, that show what is usual
_GAPS_EXPLAINED, _RUNS_EXPLAINED = 20, 8  # as multiples of the usual
_GAPS_REMEMBERED, _RECENT_GAPS, _RUNS_REMEMBERED = 1000, 8, 100
_RUSH = 1.5  # times the usual rate, in a backlog
_LONGEST_HOLD, _HOLD_WAITS = 3_600_000, 4


def longest_hold(wait: int) -> int:
    """For which events wait for labels that may be held up."""
    return max(_LONGEST_HOLD, _HOLD_WAITS * wait)


class Clocks:
    def __init__(self, wait: int, stored: Table | None) -> None:
        self._wait, self._rows = wait, new_clocks(1) if stored is None else stored.copy()

    def stored(self) -> Table:
        return self._rows.copy()

    def widen(self, partitions: int) -> None:
        if partitions > len(self._rows):
            self._rows = np.concatenate([self._rows, new_clocks(partitions - len(self._rows))])

    def advance(self, times: Integers, partitions: Integers, offsets: Integers, limits: Limits) -> Table:
        """By as many records as have `offsets`, or up to a jump that can't yet be judged. The rest are lookahead."""
        timings, stamps = np.empty(len(offsets), TIMING), Stamps(times, partitions, np.full(len(offsets), NEVER))
        return timings[: _advance(self._rows, stamps, offsets, limits, np.empty(len(self._rows), np.int64), timings)]

    @property
    def covered(self) -> Integers:
        """For each partition, the time before which every record has been read."""
        rows = self._rows
        return np.maximum(np.where(rows["silent_from"] > NEVER, rows["silent_from"], rows["time"]), rows["lifted"])

    @property
    def latest(self) -> int:
        return int(self._rows["time"].max())

    @property
    def beginning(self) -> int:
        """The time from which no partition lacks records."""
        firsts = self._rows["first"][self._rows["first"] > NEVER]
        return max(int(firsts.min()), int(self._rows["cut"].max())) if len(firsts) else NEVER

    def open_silences(self) -> Integers:
        """The starts of those whose backlog may still be coming."""
        return self._rows["silent_from"][self._rows["silent_from"] > NEVER]

    def close_silence(self, start: int) -> None:
        self._rows["silent_from"][self._rows["silent_from"] == start] = NEVER

    def silent_among(self, partitions: list[int]) -> list[int]:
        """Those that have had nothing while the others had far more than they usually do meanwhile."""
        rows = self._rows[partitions]
        run = self._rows["heard"].max() - rows["heard"]
        is_silent = (rows["returns"] >= _HISTORY) & (run > _RUNS_EXPLAINED * (rows["away"] + 1))
        return np.array(partitions, int)[is_silent].tolist()

    def lift(self, at_end: list[int], to: int) -> list[Silence]:
        """Let partitions with nothing to read follow the others, unless they are silent. Returns any given up."""
        rows, silent, given_up = self._rows, set(self.silent_among(at_end)), []
        for number in list(silent):
            if to - rows["time"][number] > longest_hold(max(self._wait, rows["longest"][number])):
                given_up.append(Silence(int(self.covered[number]), to, is_lost=True))
                rows["returns"][number] = 0
                silent.remove(number)
        quiet = [number for number in at_end if number not in silent]
        rows["lifted"][quiet] = np.maximum(rows["lifted"][quiet], to)
        return given_up


@kernel
def _advance(clocks: Table, stamps: Stamps, offsets: Integers, limits: Limits, spare: Integers, timings: Table) -> int:
    """Returns how many records are done."""
    number, disorder_until = 0, NEVER
    for partition in range(len(clocks)):
        number = max(number, clocks[partition].heard)
    for row in range(len(timings)):
        clock, at, timing = clocks[stamps.partitions[row]], stamps.times[row], timings[row]
        if stamps.returns[row] == NEVER and at > clock.time + limits.slack:
            usual = _explained(clock, limits) if clock.steps >= _HISTORY else 0
            is_usual = at - clock.time <= usual
            if disorder_until == NEVER and not is_usual:
                disorder_until = last_step_back(stamps, limits.slack, spare)
            stands = row > disorder_until and may_stand(at, clock.time, len(stamps.times) - row, limits)
            if (is_usual or not stands) and judge_jump(
                stamps, row, clock.time, usual, clock.doubted > 0, limits
            ) == UNDECIDED:
                return row
        _note_turn(clock, number + row + 1)
        if clock.first == NEVER and stamps.returns[row] == NEVER:
            clock.first, clock.cut = at, at if offsets[row] > clock.doubted else NEVER
        _take(clocks, clock, at, stamps.returns[row], limits, timing)
    return len(timings)


@inline
def _explained(clock: np.record, limits: Limits) -> int:
    """The longest gap that is no silence."""
    return max(limits.slack, int(max(clock.gap, clock.recent_gap) * (_GAPS_EXPLAINED + 2 * clock.doubted)))


@inline
def _note_turn(clock: np.record, number: int) -> None:
    run = number - clock.heard - 1
    if run and clock.heard:
        run = min(run, _RUNS_EXPLAINED * (clock.away + 1)) if clock.returns >= _HISTORY else run
        clock.returns += 1
        clock.away += (run - clock.away) / min(clock.returns, _RUNS_REMEMBERED)
    clock.heard = number


@inline
def _take(clocks: Table, clock: np.record, at: int, came_back_to: int, limits: Limits, timing: np.record) -> None:
    is_behind = at < clock.time - limits.slack
    if is_behind and clock.doubted >= clock.lead and at >= clock.before - limits.wait:
        # More records now dispute the last jump than bore it out.
        clock.time, clock.silent_from, is_behind = at, NEVER, False
        for partition in range(len(clocks)):
            clocks[partition].lifted = NEVER
    timing.silent_from, timing.is_wrong = NEVER, is_behind or came_back_to > NEVER
    if timing.is_wrong:
        clock.doubted += 1
        timing.earliest = clock.time if clock.time > NEVER else came_back_to
        ahead = int(2 * clock.doubted * clock.gap) + limits.wait
        timing.latest = clock.time + ahead if is_behind else max(came_back_to, clock.time)
    else:
        timing.silent_from = _believe(clock, at, limits)
        timing.earliest, timing.latest = clock.time, at
    if clock.silent_from > NEVER:
        timing.earliest = clock.silent_from


@inline
def _believe(clock: np.record, at: int, limits: Limits) -> int:
    """Returns the start of the silence that it ends, if any."""
    since, explained = clock.time, _explained(clock, limits)
    step = max(at - since, 0) if since > NEVER else 0
    is_silence = step > explained and clock.steps >= _HISTORY
    if step > explained or since == NEVER:
        clock.before, clock.lead = since, 0
    if is_silence:
        clock.silent_from, clock.backlog_until, clock.backlog, clock.lately = since, at + min(step, limits.wait), 0, 0
    if clock.silent_from > NEVER:
        _follow_backlog(clock, at, limits.wait)
    if since > NEVER and (is_silence or clock.silent_from == NEVER):
        clock.steps += 1
        usual = (explained if is_silence else step) / (1 + clock.doubted)
        clock.gap += (usual - clock.gap) / min(clock.steps, _GAPS_REMEMBERED)
        clock.recent_gap += (usual - clock.recent_gap) / min(clock.steps, _RECENT_GAPS)
    clock.time, clock.longest = max(since, at), max(clock.longest, step)
    clock.lead, clock.doubted = clock.lead + 1, 0
    return since if is_silence else NEVER


@inline
def _follow_backlog(clock: np.record, at: int, wait: int) -> None:
    """It goes on for as long as records rush in, and are fewer than would have come with no silence."""
    clock.backlog, clock.lately = clock.backlog + 1, clock.lately + 1
    if at > clock.backlog_until:
        if clock.lately * clock.gap > _RUSH * wait and clock.backlog * clock.gap < at - clock.silent_from:
            clock.backlog_until, clock.lately = at + wait, 0
        else:
            clock.silent_from = NEVER
