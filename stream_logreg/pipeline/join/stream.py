"""Two feeds as one stream of labelled events: which to read next, and when an event's wait is over."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
from msgspec.structs import replace as changed

from stream_logreg.checkpoint.positions import JOIN
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.labels import Labels
from stream_logreg.pipeline.join.feed import Feed
from stream_logreg.pipeline.join.matcher import Matcher
from stream_logreg.pipeline.join.state import JoinState, unlearned_of
from stream_logreg.pipeline.stream import Stream
from stream_logreg.records.batch import Batch
from stream_logreg.records.positions import Moves, PositionAfter, Positions
from stream_logreg.sources.source import Health

log = logging.getLogger("stream_logreg")

MOST_EVENT_BYTES = 2 << 30
MOST_LABELS = 16_000_000
_TURN_SECONDS = 2.0  # how long a busy feed may keep an idle one from being asked
_STALL_SECONDS = 2.0
_SETTLE_SECONDS, _SETTLE_SHARE = 1.0, 0.05  # settling comes this often at most, and takes this share of the time


class JoinStream(Stream):
    def __init__(self, events: Stream, labels: Stream, decoder: Decoder, classes: Labels, positions: Positions) -> None:
        """`classes` is how the label source's values are read."""
        super().__init__([*events.sources, *labels.sources], self._batches())
        self.replayable, state = False, JoinState.restored(positions.get(JOIN), decoder.fields.names)
        self._wait = max(round((decoder.settings.wait or 0) * 1000), 1)
        self._events = Feed(events, positions, state.event_clocks, self._wait)
        self._labels = Feed(labels, positions, state.label_clocks, self._wait)
        self._matcher, self._classes = Matcher(state, self._wait), classes
        self._settle_at, self._unsettled = 0.0, True
        self._note: str | None = None

    def fraction(self) -> float | None:
        return self._events.stream.fraction()

    def health(self, positions: Moves) -> dict[str, Health]:
        health, name = super().health(positions), self._labels.stream.name
        if note := self._note:
            own = health.get(name, Health())
            health[name] = msgspec.structs.replace(own, note="; ".join(filter(None, [own.note, note])))
        return health

    def _batches(self) -> Iterator[Batch]:
        try:
            yield from self._report(self._matcher.state.unlearned)
            while feed := self._next_feed():
                yield from self._step(feed)
            self._settle()
            yield self._marker()
            self._say_what_is_left()
        finally:
            for feed in (self._events, self._labels):
                getattr(feed.batches, "close", lambda: None)()

    @property
    def _is_full(self) -> bool:
        return self._matcher.state.waiting.size >= MOST_EVENT_BYTES

    def _next_feed(self) -> Feed | None:
        """Labels are read only as events need them, so a halt in the events piles nothing up. None is the end."""
        events, labels, state = self._events, self._labels, self._matcher.state
        if len(state.labels) >= MOST_LABELS and self._unsettled:
            self._settle()
        has_room = len(self._matcher.state.labels) < MOST_LABELS
        needed = state.waiting.count > 0 and labels.covered <= state.waiting.oldest + self._wait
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
        return min(wanted, key=lambda f: (f.idle and now < f.read_at + _TURN_SECONDS, f.idle * f.read_at), default=None)

    def _step(self, feed: Feed) -> Iterator[Batch]:
        matcher, before, counts = self._matcher, feed.positions, self._matcher.state.counts
        batch, arrivals = feed.read()
        if len(batch):
            (matcher.add_events if feed is self._events else matcher.add_labels)(batch, arrivals)
        if len(arrivals.rows) < len(batch):
            yield from self._report(unlearned_of(batch))
        yield from self._release()
        moved = feed.positions != before or matcher.state.counts != counts
        self._unsettled |= moved
        if self._unsettled and time.monotonic() >= self._settle_at:
            self._settle()
            moved = True
        self._watch_for_stall()
        flags: dict[str, Any] = {"save_now": batch.save_now, "caught_up": self._events.exhausted and feed.idle}
        yield self._marker(**flags) if moved else Batch.empty(**flags)

    def _release(self) -> Iterator[Batch]:
        events, matcher = self._events, self._matcher
        covered = self._labels.covered
        # An earlier event may still come, until the events too have moved on by a wait.
        moment = covered if events.exhausted or self._is_full else min(covered, events.clocks.slowest)
        matcher.skip(min(self._labels.clocks.beginning, covered))
        for batch, state_after in matcher.release(moment - self._wait):
            yield replace(batch, position=self._position(state_after))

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
        sources, negative = self._events.positions | self._labels.positions, self._classes.first_negative
        clocks = {"event_clocks": self._events.stored(), "label_clocks": self._labels.stored()}
        return lambda count: sources | {JOIN: changed(state_after(count), **clocks, first_negative=negative)}

    def _settle(self) -> None:
        began = time.monotonic()
        self._matcher.settle(self._events.clocks.slowest, self._labels.covered)
        self._settle_at = began + max(_SETTLE_SECONDS, (time.monotonic() - began) / _SETTLE_SHARE)
        self._unsettled = False

    def _watch_for_stall(self) -> None:
        """Events are overdue if their own source has passed their wait, or the labels have been silent for as long."""
        labels, waiting = self._labels, self._matcher.state.waiting
        deadline, silence = waiting.oldest + self._wait, time.monotonic() - labels.heard_at
        overdue = self._is_full or self._events.clocks.slowest > deadline or 1000 * silence > self._wait
        stalled = waiting.count and labels.idle and labels.covered <= deadline and overdue and silence > _STALL_SECONDS
        if stalled and not self._note:
            log.warning(
                "%s has stalled. Events wait for it, and none becomes a negative meanwhile.", labels.stream.name
            )
        elif self._note and not stalled:
            log.info("%s has resumed.", labels.stream.name)
        paused = ", and no more are read until it resumes" if self._is_full else ""
        self._note = f"stalled: {waiting.count:,} events wait for labels{paused}" if stalled else None

    def _say_what_is_left(self) -> None:
        counts, name = self._matcher.state.counts, self._labels.stream.name
        if counts.skipped:
            log.info("%s events from before the labels begin have been skipped.", f"{counts.skipped:,}")
        if counts.pending:
            log.info("%s events stay pending, since %s ends before their wait does.", f"{counts.pending:,}", name)
        for feed in (self._events, self._labels):
            if not feed.ended and not feed.stream.live:
                log.warning(
                    "The buffer is full, so the rest of %s is unread. Name it again next time.", feed.stream.name
                )
