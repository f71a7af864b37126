"""Writing messages together with the offsets that they came from, so that a crash leaves both or neither."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from kafka import errors
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.metadata import FindCoordinatorRequest
from kafka.protocol.producer import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
    TxnOffsetCommitRequest,
)

from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.sinks.producer import Producer
from stream_logreg.sources.kafka.address import Server
from stream_logreg.sources.kafka.cluster import Cluster, TopicMetadata
from stream_logreg.sources.kafka.contact import Contact
from stream_logreg.sources.kafka.errors import RETRY_SECONDS, MissingTopic, Unavailable
from stream_logreg.sources.kafka.position import PartitionPosition, TopicPosition

_GROUP, _TRANSACTION = 0, 1  # kinds of coordinator
_TIMEOUT_MS = 120_000
_BRIEF_SECONDS, _BRIEF_TRIES = 0.001, 100  # while the last transaction's markers are written
_ENDED = (errors.ProducerFencedError, errors.InvalidProducerEpochError, errors.InvalidTxnStateError)
_ENDED_CODES = {each.errno for each in (*_ENDED, errors.InvalidProducerIdMappingError, errors.UnknownProducerIdError)}


class _Busy(Unavailable):
    pass


class TransactionalProducer(Producer):
    """`name` is both its transactional id and the group that holds the offsets.

    Making one ends any transaction that another of that name left open, and shuts that one out.
    """

    def __init__(self, cluster: Cluster, metadata: TopicMetadata, name: str) -> None:
        self.transactional_id = self._name = name
        self._coordinators: dict[int, Server] = {}
        self._contact, self._added = Contact(cluster.address.url), set[int]()
        super().__init__(cluster, metadata)

    def committed(self, topic: str, metadata: TopicMetadata) -> TopicPosition | None:
        """Where the last transaction left a topic."""
        wanted = [OffsetFetchRequest.OffsetFetchRequestTopic(name=topic, partition_indexes=list(metadata.leaders))]
        request = OffsetFetchRequest(
            group_id=self._name, topics=wanted, require_stable=True, min_version=7, max_version=7
        )
        answer = self._ask(_GROUP, request, lambda answer: [answer, *_partitions(answer.topics)])
        found = [each for each in _partitions(answer.topics) if each.committed_offset >= 0]
        places = {p.partition_index: PartitionPosition(p.committed_offset, p.committed_leader_epoch) for p in found}
        topic_id = next((each.metadata for each in found if each.metadata), metadata.topic_id)
        return TopicPosition(metadata.cluster_id, topic_id, places) if found else None

    def add(self, partitions: Iterable[int]) -> None:
        """To the transaction, before anything is sent to them."""
        if new := sorted(set(partitions) - self._added):
            topics = [
                AddPartitionsToTxnRequest.AddPartitionsToTxnTopic(name=self._cluster.address.topic, partitions=new)
            ]
            terms = {f"v3_and_below_{name}": value for name, value in (self._terms() | {"topics": topics}).items()}
            self._ask(
                _TRANSACTION,
                AddPartitionsToTxnRequest(max_version=3, **terms),
                lambda answer: answer.results_by_topic_v3_and_below[0].results_by_partition,
                "partition_error_code",
            )
            self._added.update(new)

    def commit(self, topic: str, position: TopicPosition) -> None:
        """A crash before step 3 leaves a transaction that the next producer aborts, and that no consumer sees."""
        # 1. Put the group's offsets in the transaction.
        self._ask(_TRANSACTION, AddOffsetsToTxnRequest(group_id=self._name, max_version=3, **self._terms()))
        # 2. Write them. The topic's id goes with them, to show up a topic that has been made anew.
        Offsets = TxnOffsetCommitRequest.TxnOffsetCommitRequestTopic
        partitions = [
            Offsets.TxnOffsetCommitRequestPartition(
                partition_index=number,
                committed_offset=each.offset,
                committed_leader_epoch=each.epoch,
                committed_metadata=position.topic_id,
            )
            for number, each in position.partitions.items()
        ]
        offsets = {"group_id": self._name, "topics": [Offsets(name=topic, partitions=partitions)]}
        request = TxnOffsetCommitRequest(max_version=3, **offsets, **self._terms())
        self._ask(_GROUP, request, lambda answer: _partitions(answer.topics))
        # 3. Commit.
        self._ask(_TRANSACTION, EndTxnRequest(committed=True, max_version=3, **self._terms()))
        self._added.clear()

    def _terms(self) -> dict[str, Any]:
        return {"transactional_id": self._name, "producer_id": self._identity[0], "producer_epoch": self._identity[1]}

    def _identify(self) -> tuple[int, int]:
        request = InitProducerIdRequest(transactional_id=self._name, transaction_timeout_ms=_TIMEOUT_MS, max_version=4)
        answer = self._ask(_TRANSACTION, request)
        return answer.producer_id, answer.producer_epoch

    def _ask(
        self, kind: int, request: Any, parts: Callable[[Any], list] = lambda answer: [answer], code: str = "error_code"
    ) -> Any:
        """Each of the answer's `parts` has an error `code`."""

        def attempt() -> Any:
            server = self._coordinators.pop(kind, None) or self._find_coordinator(kind)
            answer = self._cluster.ask(server, request)
            codes = [getattr(part, code) for part in parts(answer)]
            if not any(codes) or errors.ConcurrentTransactionsError.errno in codes:
                self._coordinators[kind] = server
            for each in codes:
                self._check(each)
            return answer

        return self._patiently(attempt)

    def _find_coordinator(self, kind: int) -> Server:
        answer = self._cluster.ask_any(
            FindCoordinatorRequest(key=self._name, key_type=kind, min_version=1, max_version=3)
        )
        self._check(answer.error_code)
        return answer.host, answer.port

    def _patiently[Result](self, attempt: Callable[[], Result]) -> Result:
        """For as long as the brokers are away. Every request here may be sent twice."""
        tries = 0
        while True:
            try:
                result = attempt()
            except MissingTopic as failure:
                raise PassingRefusal(f"Kafka: {failure}.") from None
            except Unavailable as failure:
                self._contact.failed(str(failure))
                tries += 1
                time.sleep(_BRIEF_SECONDS if isinstance(failure, _Busy) and tries < _BRIEF_TRIES else RETRY_SECONDS)
            else:
                self._contact.recovered()
                return result

    def _check(self, code: int) -> None:
        if code == errors.ConcurrentTransactionsError.errno:
            raise _Busy("an earlier transaction has not ended")
        if code in _ENDED_CODES:
            raise PassingRefusal(
                f"Another scorer has taken the name {self._name}, or the broker gave up on a transaction. Nothing is "
                "lost or repeated. If this is the only one, run it again; otherwise give each its own --group."
            )
        if code == errors.UnknownMemberIdError.errno:
            raise Refusal(f"Other consumers are using the group {self._name}. Give --group a name of its own.")
        super()._check(code)


def _partitions(topics: list[Any]) -> list[Any]:
    return [partition for topic in topics for partition in topic.partitions]
