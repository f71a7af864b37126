"""The join's rules: which events are admitted, which label each takes, and what is forgotten."""

import logging
import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from stream_logreg.checkpoint.join import NEVER, LabelFlow, Shortfall, Silence
from stream_logreg.durations import show_duration
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.pipeline.join.clocks import Clocks
from stream_logreg.pipeline.join.delays import counted, new_delays, still_seen
from stream_logreg.pipeline.join.inputs import Arrivals
from stream_logreg.pipeline.join.labels import NO_MATCH, Events, HeldLabels
from stream_logreg.pipeline.join.shortfalls import Times, counted_to, slice_end
from stream_logreg.pipeline.join.state import JoinState
from stream_logreg.pipeline.join.waiting import Segment
from stream_logreg.records.batch import UNLABELLED, Batch

log = logging.getLogger("stream_logreg")

_LEAST_EXPECTED, _FAR_FEWER = 20, 1 / 3  # labels, for a silence to have lost them
_BACKLOG_WAITS = 10  # how long after a silence events may be stamped late


class Matcher:
    """An event's label depends only on the two sources' records, and not on how far either was read when."""

    def __init__(self, state: JoinState, wait: int, spare_labels: int) -> None:
        if not state.delays or state.delays.wait != wait:
            state = replace(state, delays=new_delays(wait, state.counts.matched + state.counts.negatives))
        self.state, self._wait, self._spare_labels = state, wait, spare_labels
        self._labels = HeldLabels(state.labels, wait)
        self._warned: set[str] = set()
        self._all_seen_for = math.inf

    def add_events(self, batch: Batch, new: Arrivals) -> None:
        state = self.state
        straggling = (new.timings["is_wrong"] != 0) | (new.stamps < state.horizon)
        rows, ids, times = new.rows, new.ids, new.stamps
        if straggling.any():
            where = batch.where(rows[straggling.argmax()])
            self._warn("Events over a wait out of time order are skipped, as at %s. Check their clock.", where)
            rows, ids, times = rows[~straggling], ids[~straggling], times[~straggling]
        if len(rows):
            waiting = state.waiting.adding(Segment.of(batch, rows, ids, times))
            state = replace(state, waiting=waiting, seen=[*state.seen, (ids, times)])
        state = replace(state, event_silences=state.event_silences + [s for s in new.silences if not s.is_lost])
        self.state = _counting(state, stragglers=int(straggling.sum()))

    def add_labels(self, batch: Batch, new: Arrivals) -> None:
        if (wrong := new.timings["is_wrong"]).any():
            where = batch.where(new.rows[wrong.argmax()])
            self._warn("Labels are out of time order, as at %s. They take the time of those around them.", where)
        values = batch.records["label"][new.rows]
        self._labels.add(new.ids, new.stamps, new.timings, np.where(values == UNLABELLED, 1, values))
        self.state = replace(self.state, labels=self._labels.rows)
        self.add_label_silences(new.silences)

    def add_label_silences(self, silences: list[Silence]) -> None:
        """One that is shorter than the wait leaves every event some time for its label."""
        if long := [silence for silence in silences if silence.end - silence.start > self._wait]:
            silences = sorted(self.state.label_silences + long, key=lambda silence: silence.start)
            self.state = replace(self.state, label_silences=silences)

    def forget_after(self, latest: int) -> None:
        """What a jump of the labels' clock led to, if it has been taken back."""
        state = self.state
        if latest > NEVER and max([state.lost_until, *(each.end for each in state.label_silences)]) > latest:
            silences = [each for each in state.label_silences if each.end <= latest]
            self.state = replace(state, label_silences=silences, lost_until=min(state.lost_until, latest))

    @property
    def shortfall(self) -> Shortfall | None:
        return self.state.flow.shortfall if self.state.flow else None

    def watch_flow(self, clocks: Clocks, moment: int, has_all_events: bool) -> None:
        """Count the events and labels up to a moment, before any of those events is released."""
        flow, wait = self.state.flow, self._wait
        beginning = clocks.beginning + wait  # until when the labels are still building up
        if clocks.beginning == NEVER or moment < beginning:
            return
        if not flow or not beginning <= flow.until <= clocks.latest:  # as after a `seek`
            start = beginning if not flow or flow.until < beginning else moment
            flow = LabelFlow(start, start)
        for silence in self.state.label_silences:  # which is judged by itself
            if flow.until < silence.end and silence.start < moment:
                flow = self._counted_to(flow, max(silence.start, flow.until), has_all_events)
                flow = replace(flow, since=silence.end, until=silence.end, events=0, labels=0)
        if moment >= min(slice_end(flow, wait), flow.until + wait):
            flow = self._counted_to(flow, moment, has_all_events)
        self.state = replace(self.state, flow=flow, labels=self._labels.rows)

    def _counted_to(self, flow: LabelFlow, moment: int, has_all_events: bool) -> LabelFlow:
        events, labels = self.state.waiting.between(flow.until, moment)[1], self._labels.arrivals(flow.until)
        times, latest = Times(np.sort(events, kind="stable"), np.sort(labels), has_all_events), flow
        for latest, ended in counted_to(flow, moment, times, self._wait):
            if ended:
                self._end_shortfall(ended, latest.until)
        return latest

    def give_up_shortfall(self) -> None:
        if (flow := self.state.flow) and flow.shortfall:
            self._end_shortfall(flow.shortfall, flow.until)
            self.state = replace(self.state, flow=LabelFlow(flow.until, flow.until), labels=self._labels.rows)

    def _end_shortfall(self, shortfall: Shortfall, end: int) -> None:
        backlog, length = shortfall.most_owed - shortfall.owed, show_duration((end - shortfall.start) / 1000)
        if backlog > shortfall.most_owed / 3:
            self._labels.backdate(shortfall.start, end, backlog)
            log.warning("Some labels were held up for about %s, and their events waited for them.", length)
        else:
            log.warning(
                f"For about {length}, some {shortfall.owed:,.0f} fewer labels came than is usual, and no backlog "
                "followed. The events of that time are learned with the labels that did come."
            )

    def has_backlog(self, silent_from: int) -> bool:
        """Whether any label since a silence would have been late without it."""
        rows = self._labels.rows
        labels = rows[(rows["came"] == silent_from) & (rows["time"] > silent_from)]
        overdue, _ = self.state.waiting.between(NEVER, int(labels["time"].max(initial=NEVER)) - self._wait)
        return bool(np.isin(overdue, labels["id"]).any())

    def judge_silence(self) -> None:
        """The first one's backlog is in. If few of the labels that were due have come, its events will be skipped."""
        (silence, *rest), counts = self.state.label_silences, self.state.counts
        within = self.state.waiting.between(silence.start, silence.end - self._wait)
        values = self._labels.values_for(self._events(*within))
        expected = len(values) * counts.matched / max(counts.matched + counts.negatives, 1)
        is_short = expected >= _LEAST_EXPECTED and np.count_nonzero(values != NO_MATCH) < _FAR_FEWER * expected
        lost_until = silence.end if is_short or silence.is_lost else NEVER
        if lost_until > self.state.lost_until:
            length = show_duration((silence.end - silence.start) / 1000)
            log.warning("No labels came for %s, so the events of that time are skipped.", length)
        self.state = replace(self.state, label_silences=rest, lost_until=max(self.state.lost_until, lost_until))

    def skip(self, before: int) -> None:
        waiting = self.state.waiting
        if waiting.oldest < before:
            counts = waiting.counts_before(before)
            self.state = _counting(replace(self.state, waiting=waiting.without(counts)), skipped=int(counts.sum()))

    def release(self, before: int) -> Iterator[tuple[Batch, Callable[[int], JoinState]]]:
        """Labelled events, each batch with the state after any number of them."""
        start = self.state
        if start.waiting.oldest >= before:
            return
        for run, gone, owners in start.waiting.due(before):
            batch, values = run.as_batch(), self._labels.values_for(self._events(run.ids, run.times))
            batch.records["label"] = np.maximum(values, 0)
            state_after = cache(partial(_after, replace(self.state, waiting=start.waiting), gone, owners, values))
            self.state = state_after(len(batch))
            yield batch, state_after

    def settle(self, events_covered: int, labels_covered: int, has_all_events: bool) -> None:
        """Count the labels whose fate is known, and forget what can no longer matter."""
        state, wait = self.state, self._wait
        oldest = min(state.waiting.oldest, events_covered - wait)
        silences = [silence for silence in state.event_silences if self._backlog_end(silence) >= oldest]
        keep_from = min([oldest, *(silence.start for silence in silences)])
        watched_until = labels_covered if has_all_events else min(events_covered, labels_covered)
        watched_until = self.shortfall.start if self.shortfall else watched_until
        events = [self._events(*each) for each in state.seen]
        settled = self._labels.settle(events, oldest, keep_from, self._spare_labels, watched_until)
        progress = labels_covered, state.counts.matched + state.counts.negatives
        assert state.delays
        provisional = settled.other_delays if has_all_events else np.empty(0, np.int64)
        delays = counted(state.delays, settled.delays, provisional, self._all_seen_for, progress)
        seen, self._all_seen_for = still_seen(state.seen, min(labels_covered, oldest + wait), wait)
        horizon = max(state.horizon, settled.dropped_until + wait + 1)
        parts = {"seen": seen, "horizon": horizon, "event_silences": silences, "delays": delays}
        self.state = _counting(replace(state, labels=self._labels.rows, **parts), **settled.counts)

    def _events(self, ids: Integers, times: Integers) -> Events:
        """Those that follow a silence may be its backlog, and so be stamped long after their labels."""
        earliest = times - self._wait
        for silence in reversed(self.state.event_silences):
            earliest[(times >= silence.end) & (times <= self._backlog_end(silence))] = silence.start - self._wait
        return Events(ids, times, earliest)

    def _backlog_end(self, silence: Silence) -> int:
        return silence.end + min(silence.end - silence.start, _BACKLOG_WAITS * self._wait)

    def _warn(self, message: str, where: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, where)


def _after(state: JoinState, gone: Integers, owners: Integers, values: Table, count: int) -> JoinState:
    waiting = state.waiting.without(gone + np.bincount(owners[:count], minlength=len(gone)))
    negatives = int(np.count_nonzero(values[:count] == NO_MATCH))
    return _counting(replace(state, waiting=waiting), matched=int(count) - negatives, negatives=negatives)


def _counting(state: JoinState, **more: int) -> JoinState:
    sums = {name: getattr(state.counts, name) + count for name, count in more.items()}
    return replace(state, counts=replace(state.counts, **sums, pending=state.waiting.count))
