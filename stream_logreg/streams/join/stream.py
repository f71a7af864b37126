"""Two feeds as one stream of labelled events: which to read next, and when an event's wait is over."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from stream_logreg.checkpoint.contents import JOIN
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Positions
from stream_logreg.streams.decoder import Decoder
from stream_logreg.streams.join.feed import Feed
from stream_logreg.streams.join.matcher import Matcher
from stream_logreg.streams.join.state import State, rejects_of
from stream_logreg.streams.side import Side
from stream_logreg.streams.stream import Chain

log = logging.getLogger("stream_logreg")

MOST_EVENT_BYTES = 2 << 30
MOST_LABELS = 16_000_000
_TURN_SECONDS = 2.0  # how long a busy feed may keep an idle one from being asked
_STALL_SECONDS = 2.0
_SETTLE_SECONDS, _SETTLE_SHARE = 1.0, 0.05  # settling comes this often at most, and takes this share of the time


class JoinStream(Chain):
    def __init__(self, events: Side, labels: Side, decoder: Decoder, label_decoder: Decoder, positions: Positions):
        super().__init__([events.stream, labels.stream])
        self.live, self.replayable = events.stream.live or labels.stream.live, False
        settings, state = decoder.settings, State.restored(positions.get(JOIN), decoder.schema.fields)
        self._wait = max(round((settings.wait or 0) * 1000), 1)
        self._events = Feed(events, positions, state.feeds.get("events"), self._wait, settings.time)
        self._labels = Feed(labels, positions, state.feeds.get("labels"), self._wait, settings.time)
        self._matcher = Matcher(state, self._wait)
        self._classes = label_decoder.labels
        self._classes.settle(state.first_negative)
        self._settle_at, self._unsettled = 0.0, True
        self._note: str | None = None

    def batches(self) -> Iterator[Batch]:
        try:
            yield from self._report(self._matcher.state.rejects)
            while feed := self._next_feed():
                yield from self._step(feed)
            self._settle()
            yield self._marker()
            self._say_what_is_left()
        finally:
            for feed in (self._events, self._labels):
                getattr(feed.batches, "close", lambda: None)()

    def health(self, positions: Positions) -> dict[str, Any]:
        health = self._events.side.stream.health(positions) | self._labels.side.stream.health(positions)
        if note := self._note:
            own = health.get(self._labels.side.name, {"lag": None, "answered_at": None})
            health[self._labels.side.name] = own | {"note": "; ".join(filter(None, [own.get("note"), note]))}
        return health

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
        finishing = events.ended and not labels.side.stream.live
        wanted = [labels] if has_room and not labels.ended and (needed or finishing or not labels.positions) else []
        wanted += [events] if not events.ended and not self._is_full else []
        if needed and not has_room and (not wanted or events.exhausted):
            raise Refusal(
                f"{MOST_LABELS:,} labels are held, and {labels.side.name} still does not cover the oldest event's wait."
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
            yield from self._report(rejects_of(batch))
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

    def _report(self, rejects: Batch) -> Iterator[Batch]:
        """The sources' positions are already past these, so those not yet counted are part of the state."""
        state = self._matcher.state = replace(self._matcher.state, rejects=Batch.empty())
        if len(rejects):
            position = self._position(lambda count: replace(state, rejects=rejects.part(count, len(rejects))))
            yield replace(rejects, position=position)

    def _marker(self, **flags: bool) -> Batch:
        state = self._matcher.state
        return Batch.empty(self._position(lambda _: state), **flags)

    def _position(self, state_after: Callable[[int], State]) -> Callable[[int], Positions]:
        sources = self._events.positions | self._labels.positions
        feeds = {"events": self._events.stored(), "labels": self._labels.stored()}
        negative = self._classes.first_negative
        return lambda count: sources | {JOIN: replace(state_after(count), feeds=feeds, first_negative=negative)}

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
            log.warning("%s has stalled. Events wait for it, and none becomes a negative meanwhile.", labels.side.name)
        elif self._note and not stalled:
            log.info("%s has resumed.", labels.side.name)
        paused = ", and no more are read until it resumes" if self._is_full else ""
        self._note = f"stalled: {waiting.count:,} events wait for labels{paused}" if stalled else None

    def _say_what_is_left(self) -> None:
        counts, name = self._matcher.state.counts, self._labels.side.name
        if counts["skipped"]:
            log.info("%s events from before the labels begin have been skipped.", f"{counts['skipped']:,}")
        if counts["pending"]:
            log.info("%s events stay pending, since %s ends before their wait does.", f"{counts['pending']:,}", name)
        for feed in (self._events, self._labels):
            if not feed.ended and not feed.side.stream.live:
                log.warning("The buffer is full, so the rest of %s is unread. Name it again next time.", feed.side.name)
