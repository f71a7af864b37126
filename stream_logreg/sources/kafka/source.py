"""A Kafka topic as a source of chunks, with its offsets in the checkpoint."""

import logging
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, Full, Queue

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.records.positions import Moves, position_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.cluster import Cluster, parse_start
from stream_logreg.sources.kafka.contact import Contact
from stream_logreg.sources.kafka.errors import Unavailable
from stream_logreg.sources.kafka.group import Group
from stream_logreg.sources.kafka.merge import empty_chunk, is_backlog
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.kafka.reader import Reader, Scope
from stream_logreg.sources.kafka.security import read_security
from stream_logreg.sources.kafka.seek import seek_topic
from stream_logreg.sources.source import ALL_OF_IT, Health, Needs, Offsets, Seek, Source

log = logging.getLogger("stream_logreg")

_TICK_SECONDS = 0.5
_VERIFY_SECONDS = 0.5

Handed = Chunk | BaseException | None  # None is the end


class TopicSource(Source):
    has_envelopes = True

    def __init__(
        self,
        url: str,
        positions: Moves,
        run: RunOptions,
        format: Format,
        partitions: Callable[[int], bool] = lambda _: True,
        prefix: str = "",
    ) -> None:
        """`run.start` applies only if `positions` has nothing for this topic. Nothing connects before `read`."""
        self._address = parse_address(url, prefix)
        self._security = read_security(run.kafka_config, self._address)
        self.name, self.key, self.live = url, self._address.key, not run.until_end
        self._start = self._position_in(positions)
        self._scope = Scope(parse_start(run.start or "earliest"), run.until_end, format, partitions, run.is_prompt)
        self._contact = Contact(url)
        self._cluster = Cluster(self._address, self._security)
        self._reader = Reader(self._cluster, self._start, self._scope, self._contact)
        self._group = Group(run.group, self._address, self._security) if run.group else None
        self.tick_seconds = _TICK_SECONDS

    def read(self, needs: Needs = ALL_OF_IT) -> Generator[Chunk]:
        """The first chunk is empty, and holds the start."""
        # The reader has a thread of its own, so that it fetches ahead and a silent broker can't stop the ticks.
        handed: Queue[Handed] = Queue(1)
        closed = threading.Event()
        thread = threading.Thread(target=self._read, args=(handed, closed), name="kafka-reader", daemon=True)
        thread.start()
        try:
            item, must_save = handed.get(), not self._start
            while isinstance(item, Chunk):
                chunk, end = item, item.position(len(item))
                # A start at "latest" has to be on disk as numbers before anything can arrive after it.
                chunk.save_now, must_save = must_save, False
                lag = self.health(end).lag if len(chunk) else 0
                chunk.caught_up, chunk.is_bulk = self.live and not lag, is_backlog(chunk, lag)
                yield chunk
                try:
                    item = handed.get(timeout=self.tick_seconds)
                except Empty:
                    item = self._tick_after(end)
            if item:
                raise item
        finally:
            closed.set()
            self._cluster.interrupt()
            with suppress(Empty):
                handed.get_nowait()
            thread.join(_TICK_SECONDS)

    def close(self) -> None:
        self._scope.format.close()

    def seek(self, to: str) -> list[Seek]:
        with self._cluster:
            return [seek_topic(self._cluster, self._start or TopicPosition(), to)]

    def knows(self) -> bool:
        return self._start is not None

    def health(self, positions: Moves) -> Health:
        contact, position = self._contact, self._position_in(positions)
        lag, tombstones = (position.lag(contact.ends), position.tombstones) if position else (None, 0)
        problem = contact.problem or self._scope.format.problem
        return Health(lag, contact.answered_at, problem, tombstones, contact.is_away)

    def offsets(self, positions: Moves) -> Offsets:
        position = self._position_in(positions)
        return Offsets(position.offsets if position else {}, self._contact.ends)

    def verify(self) -> None:
        """Refuse if the cluster or topic has been replaced. An absent broker or topic is the reader's concern."""
        if self._reader.position.partitions:
            with suppress(Unavailable), Cluster(self._address, self._security, _VERIFY_SECONDS) as cluster:
                cluster.same_topic(self._reader.position)

    def saved(self, positions: Moves) -> None:
        """Tell the group, if there is one, what a checkpoint now holds."""
        if self._group and (position := self._position_in(positions)):
            self._group.commit({n: each for n, each in position.partitions.items() if self._scope.includes(n)})

    def _position_in(self, positions: Moves) -> TopicPosition | None:
        return position_of(TopicPosition, positions, self.key)

    def _tick_after(self, end: Moves) -> Chunk:
        return empty_chunk(self._address, self._scope.format, lambda _: end)

    def _read(self, handed: Queue[Handed], closed: threading.Event) -> None:
        def hand(item: Handed) -> None:
            while not closed.is_set():
                with suppress(Full):
                    handed.put(item, timeout=_TICK_SECONDS)
                    return

        try:
            with self._cluster:
                for chunk in self._reader.steps():
                    if chunk is not None:
                        hand(chunk)
                    if closed.is_set():
                        break
            hand(None)
        except BaseException as error:
            hand(error)
