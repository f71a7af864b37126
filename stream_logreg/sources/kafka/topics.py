"""Several topics as one source, roughly in time order. Their partitions are numbered in turn."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields

import numpy as np

from stream_logreg.formats.format import Chunk
from stream_logreg.native.arrays import Integers, new_buffer
from stream_logreg.records.batch import BETWEEN_TOPICS, Envelopes
from stream_logreg.records.positions import Moves
from stream_logreg.sources.kafka.source import TopicSource
from stream_logreg.sources.source import ALL_OF_IT, Health, Needs, Offsets, Source, pooled_health

_IDLE_SECONDS, _BUSY_SECONDS = 0.2, 0.5


@dataclass
class _Topic:
    source: TopicSource
    chunks: Iterator[Chunk]
    held: Chunk  # what has been read, and not yet passed on
    has_ended: bool = False

    @property
    def is_behind(self) -> bool:
        """More records are known to follow."""
        health = self.source.health(self.held.position(len(self.held)))
        return not self.has_ended and not health.note and (bool(health.lag) or not self.source.live)

    def refill(self, idle_seconds: float) -> None:
        if not len(self.held) and not self.has_ended:
            self.source.tick_seconds = _BUSY_SECONDS if self.is_behind else idle_seconds
            chunk = next(self.chunks, None)
            self.held, self.has_ended = self.held if chunk is None else chunk, chunk is None


class Topics(Source):
    has_envelopes = True

    def __init__(self, sources: list[TopicSource]) -> None:
        self._sources, self.live = sources, sources[0].live
        self.name = BETWEEN_TOPICS.join(source.name for source in sources)

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        with ExitStack() as stack:
            readers = [stack.enter_context(closing(source.read())) for source in self._sources]
            topics = [_Topic(source, each, next(each)) for source, each in zip(self._sources, readers, strict=True)]
            first = self._merged(topics)
            first.save_now = not self.knows()
            yield first
            while not all(topic.has_ended for topic in topics):
                for topic in topics:
                    is_busy = any(len(each.held) or each.is_behind for each in topics)
                    topic.refill(0 if is_busy else _IDLE_SECONDS / len(topics))
                yield self._merged(topics)

    def knows(self) -> bool:
        return all(source.knows() for source in self._sources)

    def health(self, positions: Moves) -> Health:
        return pooled_health([source.health(positions) for source in self._sources])

    def offsets(self, positions: Moves) -> Offsets:
        each, count = [source.offsets(positions) for source in self._sources], len(self._sources)
        width = max(len(offsets.reached) for offsets in each)
        # A topic with fewer partitions has empty ones for the rest.
        reached = {n * count + at: offsets.reached.get(n, 0) for at, offsets in enumerate(each) for n in range(width)}
        ends = {n * count + at: 0 for at, offsets in enumerate(each) for n in range(len(offsets.reached), width)}
        return Offsets(
            reached, ends | {n * count + at: end for at, offsets in enumerate(each) for n, end in offsets.ends.items()}
        )

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def verify(self) -> None:
        for source in self._sources:
            source.verify()

    def saved(self, positions: Moves) -> None:
        for source in self._sources:
            source.saved(positions)

    def _merged(self, topics: list[_Topic]) -> Chunk:
        """The records up to where a topic with a backlog runs out, since its next may be the earliest."""
        ranks = [np.minimum.accumulate(_envelopes(topic.held).times[::-1])[::-1] for topic in topics]
        limits = [
            rank[-1] if len(rank) else -np.inf for rank, topic in zip(ranks, topics, strict=True) if topic.is_behind
        ]
        counts = [int(rank.searchsorted(min(limits, default=np.inf), "right")) for rank in ranks]
        parts = [topic.held.part(0, count) for topic, count in zip(topics, counts, strict=True)]
        for topic, count in zip(topics, counts, strict=True):
            topic.held = topic.held.part(count, len(topic.held))
        order = np.argsort(
            np.concatenate([rank[:count] for rank, count in zip(ranks, counts, strict=True)]), kind="stable"
        )
        chunk = _interleaved(parts, order, self.name)
        chunk.caught_up = self.live and not any(len(topic.held) or topic.is_behind for topic in topics)
        chunk.is_bulk = len(chunk) > 0 and any(topic.held.is_bulk for topic in topics)
        return chunk


def _envelopes(chunk: Chunk) -> Envelopes:
    assert chunk.envelopes
    return chunk.envelopes


def _interleaved(parts: list[Chunk], order: Integers, origin: str) -> Chunk:
    """`order` is of all their records, end to end."""
    envelopes, counts = list(map(_envelopes, parts)), list(map(len, parts))
    texts = [
        p.data[e.key_starts[0] : e.header_ends[-1]] if len(p) else p.data[:0]
        for p, e in zip(parts, envelopes, strict=True)
    ]
    ends = np.cumsum(list(map(len, texts)))
    data, owners = new_buffer(int(ends[-1])), np.repeat(np.arange(len(parts)), counts)[order]
    np.concatenate(texts, out=data[: ends[-1]])
    shifts = (ends - [each.header_ends[-1] if len(each.times) else 0 for each in envelopes])[owners]

    def column(of: list, name: str) -> Integers:
        return np.concatenate([getattr(each, name) for each in of])[order]

    def position(count: int) -> Moves:
        taken = np.bincount(owners[:count], minlength=len(parts)).tolist()
        return {key: each for part, own in zip(parts, taken, strict=True) for key, each in part.position(own).items()}

    partitions, times, *spans = (column(envelopes, field.name) for field in fields(Envelopes))
    merged = Envelopes(partitions * len(parts) + owners, times, *(span + shifts for span in spans))
    values = column(parts, "starts") + shifts, column(parts, "ends") + shifts
    return Chunk(data, int(ends[-1]), *values, column(parts, "places"), origin, parts[0].format, position, merged)
