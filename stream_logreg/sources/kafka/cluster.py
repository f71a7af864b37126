"""What the brokers know of one topic. An instance belongs to one thread."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from kafka import errors
from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from stream_logreg.durations import parse_time
from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.address import Address, Server
from stream_logreg.sources.kafka.errors import PATIENCE_SECONDS, MissingTopic, NeedsSeek, Recovering, Unavailable, check
from stream_logreg.sources.kafka.position import TopicPosition
from stream_logreg.sources.kafka.security import Security
from stream_logreg.sources.kafka.wire.connection import Connection

EARLIEST, LATEST = -2, -1  # what the protocol takes in place of a time
READ_COMMITTED = 1


@dataclass(frozen=True)
class TopicMetadata:
    cluster_id: str | None
    topic_id: str | None  # None before Kafka 2.8
    leaders: dict[int, Server | None]
    epochs: dict[int, int]

    def by_leader(self, partitions: Iterable[int]) -> dict[Server | None, list[int]]:
        groups: dict[Server | None, list[int]] = {}
        for number in partitions:
            groups.setdefault(self.leaders.get(number), []).append(number)
        return groups

    def change_since(self, position: TopicPosition) -> str | None:
        """Why the position's offsets mean nothing here, if that is so."""
        if position.cluster_id not in (None, self.cluster_id):
            return f"is on another cluster (id {self.cluster_id}, but the checkpoint has {position.cluster_id})"
        if position.topic_id not in (None, self.topic_id):
            return f"was deleted and recreated (id {self.topic_id}, but the checkpoint has {position.topic_id})"
        return None


class Cluster:
    def __init__(self, address: Address, security: Security, timeout: float = PATIENCE_SECONDS) -> None:
        self.address = address
        self._security = security
        self._timeout = timeout
        self._connections: dict[Server, Connection] = {}
        self._servers = list(address.servers)
        self._has_several_brokers = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in list(self._connections):
            self.disconnect(server)

    def connection(self, server: Server | None) -> Connection:
        if server is None:
            raise Recovering(f"a partition of {self.address.topic} has no leader; check the brokers")
        if server not in self._connections:
            self._connections[server] = Connection(server, self._security, self._timeout)
        return self._connections[server]

    def disconnect(self, server: Server | None) -> None:
        if server in self._connections:
            self._connections.pop(server).close()

    def interrupt(self) -> None:
        """The one method that another thread may call."""
        for connection in list(self._connections.values()):
            connection.interrupt()

    def ask(self, server: Server | None, request: Any) -> Any:
        try:
            return self.connection(server).ask(request)
        except Unavailable as failure:
            self.disconnect(server)
            if self._has_several_brokers:  # another will take over
                raise Recovering(failure) from None
            raise

    def ask_any(self, request: Any) -> Any:
        """Ask the broker that last answered, then the others."""
        for _ in self._servers[1:]:
            try:
                return self.ask(self._servers[0], request)
            except Unavailable:
                self.prefer_another_broker()
        return self.ask(self._servers[0], request)

    def prefer_another_broker(self) -> None:
        """One that has just started, or is cut off from the others, gives stale answers."""
        self._servers.append(self._servers.pop(0))

    def metadata(self) -> TopicMetadata:
        wanted = MetadataRequest.MetadataRequestTopic(name=self.address.topic)
        # Versions before 4 can't say "don't create it".
        answer = self.ask_any(MetadataRequest(topics=[wanted], allow_auto_topic_creation=False, min_version=4))
        brokers = {broker.node_id: (broker.host, broker.port) for broker in answer.brokers}
        self._servers = list(dict.fromkeys([*self._servers, *brokers.values()]))
        self._has_several_brokers |= len(brokers) > 1
        if answer.error_code or not brokers:  # such as REBOOTSTRAP_REQUIRED: start again from the user's addresses
            self.disconnect(self._servers[0])
            self._servers = list(dict.fromkeys([*self.address.servers, *self._servers[1:], self._servers[0]]))
            self.check(answer.error_code or errors.BrokerNotAvailableError.errno)
        (topic,) = answer.topics
        if topic.error_code or any(partition.leader_id not in brokers for partition in topic.partitions):
            self.prefer_another_broker()
        if topic.error_code == errors.UnknownTopicOrPartitionError.errno:
            raise MissingTopic(f"the topic {self.address.topic} does not exist; check its name, or create it")
        self.check(topic.error_code)
        partitions = sorted(topic.partitions, key=lambda partition: partition.partition_index)
        return TopicMetadata(
            answer.cluster_id,
            str(topic.topic_id) if topic.topic_id else None,
            {partition.partition_index: brokers.get(partition.leader_id) for partition in partitions},
            {partition.partition_index: partition.leader_epoch for partition in partitions},
        )

    def same_topic(self, position: TopicPosition) -> TopicMetadata:
        """The metadata, provided that this is still the topic that `position` was read from."""
        metadata = self.metadata()
        if change := metadata.change_since(position):
            raise NeedsSeek(
                f"The topic {self.address.topic} {change}, so the saved offsets don't apply.\n"
                "To keep the model and read this topic, run ",
                self.address.seek_command("earliest"),
            )
        return metadata

    def offsets(self, metadata: TopicMetadata, when: int) -> dict[int, int]:
        """Each partition's first committed offset at or after `when` (in ms), or else its end."""
        # The ends are asked first, so that a record which arrives between the two questions is not passed over.
        ends = self._list_offsets(metadata, LATEST)
        if when == LATEST:
            return ends
        found = self._list_offsets(metadata, when)
        return {number: found[number] if found[number] >= 0 else ends[number] for number in metadata.leaders}

    def _list_offsets(self, metadata: TopicMetadata, when: int) -> dict[int, int]:
        Wanted = ListOffsetsRequest.ListOffsetsTopic
        found = {}
        for leader, numbers in metadata.by_leader(metadata.leaders).items():
            partitions = [Wanted.ListOffsetsPartition(partition_index=number, timestamp=when) for number in numbers]
            topics = [Wanted(name=self.address.topic, partitions=partitions)]
            request = ListOffsetsRequest(isolation_level=READ_COMMITTED, topics=topics, min_version=2, max_version=7)
            for partition in self.ask(leader, request).topics[0].partitions:
                self.check(partition.error_code)
                found[partition.partition_index] = partition.offset
        return found

    def check(self, error_code: int) -> None:
        check(error_code, self.address.url)


def parse_start(text: str) -> int:
    """What `--from` and `seek --to` name: EARLIEST, LATEST, or milliseconds since 1970. With no zone, a time is UTC."""
    if text in ("earliest", "latest"):
        return EARLIEST if text == "earliest" else LATEST
    try:
        return max(0, round(parse_time(text) * 1000))
    except ValueError:
        raise Refusal(
            f"Can't read {text!r} as a place in a topic. Give earliest, latest or a time such as 2026-03-01T12:00Z; "
            "seek also takes offsets by partition, such as 0=1500,1=latest."
        ) from None
