"""Two inputs as one stream of labelled events: which to read next, and when an event's wait is over."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from stream_logreg.checkpoint.join import FOREVER, JOIN, Silence
from stream_logreg.durations import show_duration
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.pipeline.join.clocks import longest_hold
from stream_logreg.pipeline.join.inputs import JoinInput
from stream_logreg.pipeline.join.label_field import LabelField
from stream_logreg.pipeline.join.matcher import Matcher
from stream_logreg.pipeline.join.quiet import QUIET_SECONDS
from stream_logreg.pipeline.join.shortfalls import slice_end
from stream_logreg.pipeline.join.state import JoinState, unlearned_of
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Moves, PositionAfter, Positions
from stream_logreg.sources.source import Health

log = logging.getLogger("stream_logreg")

MOST_EVENT_BYTES = 2 << 30
MOST_LABELS = 16_000_000
_SPARE_SHARE = 320  # one in so many of those is kept after its time
_TURN_SECONDS = 2.0  # how long a busy input may keep an idle one from being asked
_STALL_SECONDS = 2.0
_SETTLE_SECONDS, _SETTLE_SHARE = 1.0, 0.02  # settling comes this often at most, and takes this share of the time


class JoinStream(Stream):
    def __init__(
        self, events: Stream, labels: Stream, decoder: Decoder, field: LabelField, positions: Positions
    ) -> None:
        super().__init__([*events.sources, *labels.sources], self._batches())
        self.replayable, state = False, JoinState.restored(positions.get(JOIN), decoder.fields.names)
        self._wait = max(round((decoder.settings.wait or 0) * 1000), 1)
        self._events = JoinInput(events, positions, state.event_clocks, self._wait, slack=self._wait)
        self._labels = JoinInput(labels, positions, state.label_clocks, self._wait, slack=self._wait // 10)
        self._matcher, self._field = Matcher(state, self._wait, MOST_LABELS // _SPARE_SHARE), field
        self._settle_at, self._unsettled = 0.0, True
        self._note: str | None = None

    def fraction(self, records: int) -> float | None:
        """Events that wait are as far on as they can be."""
        return self._events.stream.fraction(self._events.records)

    def health(self, positions: Moves) -> dict[str, Health]:
        health, name = super().health(positions), self._labels.stream.name
        if note := self._note:
            own = health.get(name, Health())
            health[name] = changed(own, note="; ".join(filter(None, [own.note, note])))
        return health

    def _batches(self) -> Iterator[Batch]:
        try:
            yield from self._report(self._matcher.state.unlearned)
            while side := self._next_input():
                yield from self._step(side)
            self._settle()
            yield self._marker()
            self._say_what_is_left()
        finally:
            for side in (self._events, self._labels):
                getattr(side.batches, "close", lambda: None)()

    @property
    def _is_full(self) -> bool:
        return self._matcher.state.waiting.size >= MOST_EVENT_BYTES

    def _next_input(self) -> JoinInput | None:
        """Labels are read only as events need them, so a halt in the events piles nothing up. None is the end."""
        events, labels, state = self._events, self._labels, self._matcher.state
        if len(state.labels) >= MOST_LABELS and self._unsettled:
            self._settle()
        has_room = len(self._matcher.state.labels) < MOST_LABELS
        wanted_until = max([state.waiting.oldest + self._wait, *(each.end - 1 for each in state.label_silences[:1])])
        if state.flow and state.flow.shortfall:
            wanted_until = max(wanted_until, slice_end(state.flow, self._wait))
        needed = state.waiting.count > 0 and labels.covered <= wanted_until
        # The next run may name only newer label files, so these are read to their end.
        finishing = events.ended and not labels.stream.live
        wanted = [labels] if has_room and not labels.ended and (needed or finishing or not labels.positions) else []
        wanted += [events] if not events.ended and not self._is_full else []
        if needed and not has_room and (not wanted or events.exhausted):
            raise Refusal(
                f"{MOST_LABELS:,} labels are held, and {labels.stream.name} does not yet cover the oldest wait."
                "\nNothing was lost. Run again with a shorter --wait, or `seek` the labels forward."
            )
        now = time.monotonic()
        return min(wanted, key=lambda s: (s.idle and now < s.read_at + _TURN_SECONDS, s.idle * s.read_at), default=None)

    def _step(self, side: JoinInput) -> Iterator[Batch]:
        matcher, before, counts = self._matcher, side.positions, self._matcher.state.counts
        batch, arrivals = side.read()
        if len(batch) or arrivals.silences:
            (matcher.add_events if side is self._events else matcher.add_labels)(batch, arrivals)
        if len(arrivals.rows) < len(batch):
            yield from self._report(unlearned_of(batch))
        yield from self._release()
        moved = side.positions != before or matcher.state.counts != counts
        self._unsettled |= moved
        if self._unsettled and time.monotonic() >= self._settle_at:
            self._settle()
            moved = True
        self._watch_for_stall()
        flags: dict[str, Any] = {"save_now": batch.save_now, "caught_up": self._events.exhausted and side.idle}
        yield self._marker(**flags) if moved else Batch.empty(**flags)

    def _release(self) -> Iterator[Batch]:
        events, labels, matcher = self._events, self._labels, self._matcher
        # An earlier event may still come, until the events too have moved on.
        all_events_until = FOREVER if events.exhausted or self._is_full else events.covered
        self._close_silences(all_events_until)
        matcher.forget_after(labels.clocks.latest)
        moment = min(labels.covered, all_events_until)
        matcher.watch_flow(labels.clocks, moment, not self._is_full)
        if len(matcher.state.labels) >= MOST_LABELS:
            matcher.give_up_shortfall()
        moment = min(moment, matcher.shortfall.start) if matcher.shortfall else moment
        while True:
            silence = next(iter(matcher.state.label_silences), Silence(FOREVER, FOREVER + 1))
            matcher.skip(min(max(labels.clocks.beginning, matcher.state.lost_until), labels.covered))
            for batch, state_after in matcher.release(min(moment, silence.start) - self._wait):
                yield replace(batch, position=self._position(state_after))
            if moment < silence.end:
                return
            matcher.judge_silence()

    def _close_silences(self, all_events_until: int) -> None:
        """Where an input runs dry just after a silence, a backlog would have begun to show."""
        for side in (self._events, self._labels):
            for start in side.clocks.open_silences().tolist() if side.has_run_dry else ():
                can_tell = all_events_until >= side.clocks.latest
                if side is self._events or (can_tell and not self._matcher.has_backlog(start)):
                    side.clocks.close_silence(start)
                    given_up = side.lift()
                    if side is self._labels:
                        self._matcher.add_label_silences(given_up)

    def _report(self, unlearned: Batch) -> Iterator[Batch]:
        """The sources' positions are already past these, so those not yet counted are part of the state."""
        state = self._matcher.state = changed(self._matcher.state, unlearned=Batch.empty())
        if len(unlearned):
            position = self._position(lambda count: changed(state, unlearned=unlearned.part(count, len(unlearned))))
            yield replace(unlearned, position=position)

    def _marker(self, **flags: bool) -> Batch:
        state = self._matcher.state
        return Batch.empty(self._position(lambda _: state), **flags)

    def _position(self, state_after: Callable[[int], JoinState]) -> PositionAfter:
        sources = self._events.positions | self._labels.positions
        parts: dict[str, Any] = {"event_clocks": self._events.stored(), "label_clocks": self._labels.stored()}
        parts |= {"first_negative": self._field.first_negative, "needs_label": self._field.is_needed}
        return lambda count: sources | {JOIN: changed(state_after(count), **parts)}

    def _settle(self) -> None:
        began = time.monotonic()
        self._matcher.settle(self._events.covered, self._labels.covered, self._events.exhausted)
        self._settle_at = began + max(_SETTLE_SECONDS, (time.monotonic() - began) / _SETTLE_SHARE)
        self._unsettled = False

    def _watch_for_stall(self) -> None:
        """Events are overdue if their own source has passed their wait, or the labels have been silent for as long."""
        labels, waiting = self._labels, self._matcher.state.waiting
        deadline, silence, silent = waiting.oldest + self._wait, labels.quiet_seconds, labels.silent_partitions
        is_passed = self._is_full or self._events.covered > deadline
        is_idle = labels.idle and silence > _STALL_SECONDS and (is_passed or 1000 * silence > self._wait)
        is_lagging = silent and labels.stream.live and labels.clocks.latest - labels.covered > 1000 * QUIET_SECONDS
        stalled = waiting.count and labels.covered <= deadline and (is_idle or (is_lagging and is_passed))
        what = f"Partition {silent[0]} of {labels.stream.name}" if is_lagging else labels.stream.name
        if self._matcher.shortfall and waiting.count and not stalled:
            stalled, what = True, f"{labels.stream.name} has far fewer labels than usual, as if a producer"
        if stalled and not self._note:
            log.warning("%s has stalled. Events wait for it, and none becomes a negative meanwhile.", what)
        elif self._note and not stalled:
            log.info("%s has resumed.", labels.stream.name)
        paused = ", and no more are read until it resumes" if self._is_full else ""
        self._note = f"stalled: {waiting.count:,} events wait for labels{paused}" if stalled else None

    def _say_what_is_left(self) -> None:
        counts, name = self._matcher.state.counts, self._labels.stream.name
        if counts.skipped:
            log.info(
                "%s events from before the labels begin, or a gap in them, were skipped.",
                f"{counts.skipped:,}",
            )
        if counts.pending and self._matcher.shortfall:
            log.warning(
                f"{counts.pending:,} events stay pending, since {name} ends with far fewer labels than usual. They "
                f"wait for the rest until its time is {show_duration(longest_hold(self._wait) / 1000)} past the drop."
            )
        elif counts.pending:
            log.info("%s events stay pending, since %s ends before their wait does.", f"{counts.pending:,}", name)
        if counts.pending and (silent := self._labels.silent_partitions):
            log.warning("Partition %d of %s fell silent before the others.", silent[0], name)
        for side in (self._events, self._labels):
            if not side.ended and not side.stream.live:
                log.warning(
                    "The buffer is full, so the rest of %s is unread. Name it again next time.", side.stream.name
                )
