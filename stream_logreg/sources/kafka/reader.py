"""Reading a topic with blocking calls: attach, then fetch and merge, through outages."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stream_logreg.formats.format import Chunk, Format
from stream_logreg.sources.kafka import stops
from stream_logreg.sources.kafka.cluster import LATEST, Cluster
from stream_logreg.sources.kafka.contact import Contact
from stream_logreg.sources.kafka.errors import (
    PATIENCE_SECONDS,
    RECOVERY_SECONDS,
    RETRY_SECONDS,
    MissingTopic,
    NeedsSeek,
    Patience,
    Recovering,
    Unavailable,
)
from stream_logreg.sources.kafka.fetch import FetchRound
from stream_logreg.sources.kafka.merge import CHUNK_BYTES, take_chunk
from stream_logreg.sources.kafka.partition import Partition
from stream_logreg.sources.kafka.position import PartitionPosition, TopicPosition

log = logging.getLogger("stream_logreg")

_METADATA_SECONDS = 2.0  # how soon a new partition is noticed
_WAIT_MS = 400  # An idle leader keeps a round open this long, and so bounds the delay for the others' records.
_PROMPT_WAIT_MS = 25
_MIN_SHARE_BYTES, _ALL_SHARES_BYTES = 128 << 10, 24 << 20


@dataclass(frozen=True)
class Scope:
    start: int  # from `parse_start`, for a new source
    until_end: bool
    format: Format  # of the messages
    includes: Callable[[int], bool]  # a partition
    is_prompt: bool = False


class Reader:
    def __init__(self, cluster: Cluster, position: TopicPosition | None, scope: Scope, contact: Contact) -> None:
        self._cluster = cluster
        self.position = position or TopicPosition()  # where reading began
        self._scope = scope
        self._contact = contact
        self._partitions: dict[int, Partition] = {}
        self._stops: dict[int, int] = {}
        self._metadata_due = 0.0
        self._missing_since: float | None = None

    def steps(self) -> Iterator[Chunk | None]:
        """A chunk whenever the position moves, and None after each step in which it does not."""
        if not self.position.partitions or self._scope.until_end:
            yield from self._attach_patiently()
        yield self._take()
        while not self._finished():
            failed = False
            try:
                self._follow_metadata()
                self._fetch()
            except Unavailable as failure:
                self._note(failure)
                failed = True
            chunk = self._take_if_any()
            yield chunk
            if failed and chunk is None:
                time.sleep(RETRY_SECONDS)

    def _attach_patiently(self) -> Iterator[None]:
        patience = Patience(recovery_seconds=RECOVERY_SECONDS if self._scope.until_end else math.inf)
        while True:
            try:
                return self._attach()
            except Unavailable as failure:
                patience.wait_after(failure)
                if isinstance(failure, Recovering):
                    self._contact.failed(str(failure))
            yield None

    def _attach(self) -> None:
        """Turn "latest" and the end into numbers, for every partition."""
        if not self.position.partitions:
            metadata = self._cluster.metadata()
            starts = {
                n: PartitionPosition(offset) for n, offset in self._cluster.offsets(metadata, self._scope.start).items()
            }
            offsets = {number: start.offset for number, start in starts.items()}
            self.position = TopicPosition(metadata.cluster_id, metadata.topic_id, starts, starts=offsets)
        ends = self._cluster.offsets(self._cluster.same_topic(self.position), LATEST)
        self._contact.heard({number: end for number, end in ends.items() if self._scope.includes(number)})
        if self._scope.until_end:
            self._stops = ends
        self._follow_metadata()

    def _follow_metadata(self) -> None:
        if time.monotonic() < self._metadata_due:
            return
        self._metadata = self._cluster.same_topic(self.position)
        self._metadata_due = time.monotonic() + _METADATA_SECONDS
        self._missing_since = None
        for number in self._stops or self._metadata.leaders:
            if number not in self._partitions and self._scope.includes(number):
                saved = self.position.partitions.get(number)
                if saved is None:
                    log.info(
                        "%s has a new partition, %d. Reading it from its start.", self._cluster.address.url, number
                    )
                # From 0 rather than the earliest offset, so that a loss to retention is reported.
                self._partitions[number] = Partition(number, saved or PartitionPosition(0), self._stops.get(number))

    def _fetch(self) -> None:
        partitions = self._partitions.values()
        if not partitions:
            time.sleep(_WAIT_MS / 1000)
            return
        # A producer writes to one partition for a while, so a whole chunk may have to come from any.
        share = max(min(CHUNK_BYTES, _ALL_SHARES_BYTES // len(partitions)), _MIN_SHARE_BYTES)
        # A full answer favours the partitions that are named first.
        short = sorted((p for p in partitions if p.needs_fetch(share)), key=lambda p: (bool(p.runs), not p.behind))
        if not short:
            return
        busy = any(p.runs or p.behind or not p.confirmed for p in partitions)
        has_several = self._scope.is_prompt and len(set(self._metadata.leaders.values())) > 1
        wait_ms = _PROMPT_WAIT_MS if has_several else _WAIT_MS
        fetches = FetchRound(self._cluster, self._metadata, self._partitions)
        fetches.fetch([partition.number for partition in short], share, 0 if busy else wait_ms)
        for partition in short:
            partition.needs_fetch(share)
        if fetches.failure:
            self._contact.failed(str(fetches.failure))  # first, or the other ends would pass for fresh too
        if fetches.ends:
            self._contact.heard(fetches.ends)
        if fetches.failure:
            raise fetches.failure
        self._contact.recovered()

    def _note(self, failure: Unavailable) -> None:
        self._metadata_due = 0.0  # Leaders may have moved, and the ids must be checked again.
        if isinstance(failure, MissingTopic):
            self._missing_since = self._missing_since or time.monotonic()
            if time.monotonic() - self._missing_since > PATIENCE_SECONDS:
                raise NeedsSeek(
                    f"The topic {self._cluster.address.topic} no longer exists at this address. Check the address, or "
                    "create the topic again and run ",
                    self._cluster.address.seek_command("earliest"),
                )
        self._contact.failed(str(failure))

    def _take_if_any(self) -> Chunk | None:
        partitions = self._partitions.values()
        if not any(partition.runs for partition in partitions):
            return None
        before = [partition.taken for partition in partitions]
        chunk = self._take()
        return chunk if before != [partition.taken for partition in partitions] else None

    def _take(self) -> Chunk:
        return take_chunk(self._cluster.address, self._scope.format, self.position, list(self._partitions.values()))

    def _finished(self) -> bool:
        """A fault is raised only once the records before it have been handed over."""
        for partition in self._partitions.values():
            if partition.fault and not partition.runs:
                raise stops.unreadable(self._cluster.address, partition.number, partition.fault)
        return self._scope.until_end and all(p.exhausted and not p.runs for p in self._partitions.values())
