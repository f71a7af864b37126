"""A Kafka topic as a source of chunks, with its offsets in the checkpoint."""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any

from stream_logreg.records.chunk import Chunk, Positions
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.cluster import Cluster
from stream_logreg.sources.kafka.group import Group
from stream_logreg.sources.kafka.health import Health
from stream_logreg.sources.kafka.merge import empty_chunk
from stream_logreg.sources.kafka.moments import parse_moment
from stream_logreg.sources.kafka.position import cursors
from stream_logreg.sources.kafka.reader import Reader, Scope
from stream_logreg.sources.kafka.security import read_security
from stream_logreg.sources.kafka.wire.connection import Unavailable

_TICK_SECONDS = 0.5
_VERIFY_SECONDS = 0.5

Handed = Chunk | BaseException | None  # None is the end


class Topic:
    def __init__(
        self,
        url: str,
        positions: Positions,
        *,
        start: str | None = None,
        until_end: bool = False,
        group: str | None = None,
        config: str | Path | None = None,
        partitions: Callable[[int], bool] | None = None,
    ) -> None:
        """`start` applies only if `positions` has no entry for this topic. Nothing connects before `chunks`."""
        self._address = parse_address(url)
        self.key = self._address.key
        self._security = read_security(config)
        self._scope = Scope(parse_moment(start or "earliest"), until_end, partitions or (lambda _: True))
        self._health = Health(url)
        self._cluster = Cluster(self._address, self._security)
        self._reader = Reader(self._cluster, deepcopy(positions.get(self.key)), self._scope, self._health)
        self._group = Group(group, self._address, self._security) if group else None

    def chunks(self) -> Generator[Chunk, None, None]:
        """To be called once. The first chunk is empty and holds the start; another empty one marks each idle tick."""
        # The reader has a thread of its own, so that it fetches ahead and a silent broker can't stop the ticks.
        handed: Queue[Handed] = Queue(1)
        closed = threading.Event()
        thread = threading.Thread(target=self._read, args=(handed, closed), name="kafka-reader", daemon=True)
        thread.start()
        try:
            item = handed.get()
            while isinstance(item, Chunk):
                chunk = item
                yield chunk
                try:
                    item = handed.get(timeout=_TICK_SECONDS)
                except Empty:
                    item = self._tick_after(chunk.position(len(chunk)))
            if item:
                raise item
        finally:
            closed.set()
            self._cluster.interrupt()
            with suppress(Empty):
                handed.get_nowait()
            thread.join(_TICK_SECONDS)

    def health(self) -> dict[str, Any]:
        """`ends` by partition, `answered_at` (None at first), and the `problem` being retried, if any."""
        return self._health.report()

    def verify(self) -> None:
        """Refuse if the cluster or topic has been replaced. An absent broker or topic is the reader's concern."""
        if self._reader.entry:
            with suppress(Unavailable), Cluster(self._address, self._security, _VERIFY_SECONDS) as cluster:
                cluster.same_layout(self._reader.entry)

    def saved(self, positions: Positions) -> None:
        """Tell the group, if there is one, what a checkpoint now holds."""
        if self._group and self.key in positions:
            self._group.commit(
                {n: cursor for n, cursor in cursors(positions[self.key]).items() if self._scope.includes(n)}
            )

    def _tick_after(self, positions: Positions) -> Chunk:
        return empty_chunk(self._address, lambda _: deepcopy(positions))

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
