"""Offsets committed to a consumer group, for lag dashboards. They are never read back."""

import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait

from kafka import errors
from kafka.protocol.consumer import OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.address import Address
from stream_logreg.sources.kafka.cluster import Cluster
from stream_logreg.sources.kafka.errors import PATIENCE_SECONDS, patiently
from stream_logreg.sources.kafka.position import PartitionPosition
from stream_logreg.sources.kafka.security import Security

log = logging.getLogger("stream_logreg")

_WAIT_SECONDS = 0.1


class Group:
    def __init__(self, name: str, address: Address, security: Security) -> None:
        self._name = name
        self._address = address
        self._security = security
        self._newest: deque[dict[int, PartitionPosition]] = deque(maxlen=1)
        self._worker = ThreadPoolExecutor(1, "kafka-group")  # Python waits for it before it exits.
        self._failing = False

    def commit(self, positions: dict[int, PartitionPosition]) -> None:
        self._newest.append(positions)
        wait([self._worker.submit(self._commit_newest)], _WAIT_SECONDS)

    def _commit_newest(self) -> None:
        if not self._newest:
            return
        positions = self._newest.pop()
        try:
            with Cluster(self._address, self._security) as cluster:
                patiently(lambda: self._send(cluster, positions), PATIENCE_SECONDS)
            self._failing = False
        except Refusal as refusal:
            if not self._failing:
                log.warning("Offsets are in the checkpoint, but not committed to the group %s. %s", self._name, refusal)
            self._failing = True

    def _send(self, cluster: Cluster, positions: dict[int, PartitionPosition]) -> None:
        coordinator = cluster.ask_any(FindCoordinatorRequest(key=self._name, max_version=3))
        cluster.check(coordinator.error_code)
        Offsets = OffsetCommitRequest.OffsetCommitRequestTopic
        partitions = [
            Offsets.OffsetCommitRequestPartition(
                partition_index=number, committed_offset=position.offset, committed_leader_epoch=position.epoch
            )
            for number, position in positions.items()
        ]
        topics = [Offsets(name=self._address.topic, partitions=partitions)]
        request = OffsetCommitRequest(group_id=self._name, topics=topics, max_version=8)
        for topic in cluster.ask((coordinator.host, coordinator.port), request).topics:
            for partition in topic.partitions:
                if partition.error_code in (errors.UnknownMemberIdError.errno, errors.RebalanceInProgressError.errno):
                    raise Refusal("Other consumers are using that group. Give --group a name of its own.")
                cluster.check(partition.error_code)
