"""One round of fetches, sent to all the leaders before any answer is awaited."""

import time
import uuid
from typing import Any

from kafka import errors
from kafka.protocol.consumer import FetchRequest

from stream_logreg.sources.kafka import stops
from stream_logreg.sources.kafka.cluster import EARLIEST, LATEST, READ_COMMITTED, Cluster, TopicMetadata
from stream_logreg.sources.kafka.errors import Unavailable
from stream_logreg.sources.kafka.partition import Partition
from stream_logreg.sources.kafka.wire.fetched import FetchedPartition, FetchResponse

_MAX_ANSWER_BYTES = 8 << 20
# Brokers take batches of up to about 1 MB by default, and a fetch that is smaller may bring no whole one.
_MIN_PARTITION_BYTES = 1100 << 10
STALE_LEADER_SECONDS = 30.0


class FetchRound:
    def __init__(self, cluster: Cluster, metadata: TopicMetadata, partitions: dict[int, Partition]) -> None:
        self._cluster = cluster
        self._metadata = metadata
        self._partitions = partitions
        self.ends: dict[int, int] = {}
        self.failure: Unavailable | None = None  # One leader's trouble doesn't hold up the others.

    def fetch(self, numbers: list[int], size: int, wait_ms: int) -> None:
        asked, answers = [], []
        for leader, led in self._metadata.by_leader(numbers).items():
            for number in led:
                self._partitions[number].end = None
            try:
                self._cluster.connection(leader).send(self._request(led, size, wait_ms))
                asked.append(leader)
            except Unavailable as failure:
                self._cluster.disconnect(leader)
                self.failure = failure
        for leader in asked:
            try:
                answers.append(self._cluster.connection(leader).receive())
            except Unavailable as failure:
                self._cluster.disconnect(leader)
                self.failure = failure
        for answer in answers:  # only now, since one may lead to a question for a leader that still owed its own
            try:
                self._accept(answer)
            except Unavailable as failure:
                self.failure = failure

    def _request(self, numbers: list[int], size: int, wait_ms: int) -> Any:
        wanted = [
            FetchRequest.FetchTopic.FetchPartition(
                partition=number,
                current_leader_epoch=self._metadata.epochs[number],
                fetch_offset=self._partitions[number].read.offset,
                last_fetched_epoch=self._partitions[number].read.epoch,
                partition_max_bytes=max(size, _MIN_PARTITION_BYTES),
            )
            for number in numbers
        ]
        topic_id = uuid.UUID(self._metadata.topic_id) if self._metadata.topic_id else None
        return FetchRequest(
            max_wait_ms=wait_ms,
            min_bytes=1,
            max_bytes=_MAX_ANSWER_BYTES,
            isolation_level=READ_COMMITTED,
            topics=[FetchRequest.FetchTopic(topic=self._cluster.address.topic, topic_id=topic_id, partitions=wanted)],
            forgotten_topics_data=[],
            min_version=4,  # the first with transactions
            max_version=13 if topic_id else 12,  # 13 asks by id, so a recreated topic can't answer in its place
        )

    def _accept(self, answer: FetchResponse) -> None:
        self._cluster.check(answer.error_code)
        for part in answer.partitions:
            try:
                self._accept_part(part, self._partitions[part.number])
            except Unavailable as failure:
                self.failure = failure
        if not any(part.records for part in answer.partitions):
            # Whatever the ends say, these have nothing to give, and must not be waited for.
            for part in answer.partitions:
                self._partitions[part.number].end = None

    def _accept_part(self, part: FetchedPartition, partition: Partition) -> None:
        if part.error_code == errors.OffsetOutOfRangeError.errno:
            raise self._out_of_range(partition)
        self._cluster.check(part.error_code)
        if part.agreed_end >= 0:
            agreed = min(part.agreed_end, partition.read.offset)
            raise stops.truncated(self._cluster.address, partition.number, partition.read.offset, agreed)
        partition.receive(part.records, part.aborted, part.end)
        self.ends[partition.number] = part.end

    def _out_of_range(self, partition: Partition) -> Exception:
        """The broker has one error for both sides of the log."""
        firsts = self._cluster.offsets(self._metadata, EARLIEST)
        if partition.read.offset >= firsts[partition.number]:
            agreed = min(self._cluster.offsets(self._metadata, LATEST)[partition.number], partition.read.offset)
            # A leader that was frozen answers so too, until it hears that it has been replaced.
            if agreed == partition.read.offset or self._metadata.epochs[partition.number] < partition.read.epoch:
                partition.doubted_since = partition.doubted_since or time.monotonic()
                if time.monotonic() - partition.doubted_since < STALE_LEADER_SECONDS:
                    self._cluster.prefer_another_broker()
                    return Unavailable(f"the leader of partition {partition.number} is behind what was read from it")
            return stops.truncated(self._cluster.address, partition.number, partition.read.offset, agreed)
        gaps = {number: range(each.read.offset, firsts.get(number, 0)) for number, each in self._partitions.items()}
        lost = {number: offsets for number, offsets in gaps.items() if offsets}
        return stops.lost_to_retention(self._cluster.address, lost, len(lost) == len(self._metadata.leaders))
