"""Writing whole batches to a topic's partitions. kafka-python's producer takes 30 µs for each message."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np
from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Texts
from stream_logreg.sources.kafka.cluster import Cluster, TopicMetadata
from stream_logreg.sources.kafka.errors import RECOVERY_SECONDS, Recovering, patiently
from stream_logreg.sources.kafka.wire.encoding import record_batch, record_sizes

_ALL_REPLICAS = -1
_REPLICATION_MS = 4000  # less than a connection waits
_TOO_LARGE = (errors.MessageSizeTooLargeError.errno, errors.RecordListTooLargeError.errno)


class Producer:
    """Each batch has sequence numbers, by which the broker drops one that it is sent again."""

    transactional_id: str | None = None

    def __init__(self, cluster: Cluster, metadata: TopicMetadata) -> None:
        self._cluster, self.delivered = cluster, 0
        self._metadata: TopicMetadata | None = metadata
        self._partitions, self._sent = cycle(metadata.leaders), Counter[int]()
        self._identity = self._patiently(self._identify)
        self._batch_bytes = 900 << 10  # within a topic's usual limit

    def send(self, values: Texts, keys: Texts | None = None, partition: int | None = None) -> None:
        """Returns when all are acknowledged. Without a `partition`, each batch goes to the next."""
        keys = keys or Texts(values.data, values.starts, values.starts)
        sizes, first = np.concatenate([[0], np.cumsum(record_sizes(values, keys))]), 0
        while first < len(values.starts):
            stop = max(int(sizes.searchsorted(sizes[first] + self._batch_bytes, "right")) - 1, first + 1)
            part, to = slice(first, stop), next(self._partitions) if partition is None else partition
            if self._patiently(partial(self._offer, to, values.chosen(part), keys.chosen(part))):
                self._sent[to] += stop - first
                self.delivered, first = self.delivered + stop - first, stop
            elif stop - first > 1:
                self._batch_bytes = (sizes[stop] - sizes[first]) // 2
            else:
                raise Refusal(
                    f"Message {self.delivered + 1:,} has {values.ends[first] - values.starts[first]:,} bytes, which is "
                    f"more than {self._cluster.address.topic} takes. Raise the topic's max.message.bytes."
                )

    def _patiently[Result](self, attempt: Callable[[], Result]) -> Result:
        return patiently(attempt, RECOVERY_SECONDS)

    def _identify(self) -> tuple[int, int]:
        request = InitProducerIdRequest(transactional_id=None, transaction_timeout_ms=0, max_version=4)
        answer = self._cluster.ask_any(request)
        self._cluster.check(answer.error_code)
        return answer.producer_id, answer.producer_epoch

    def _offer(self, partition: int, values: Texts, keys: Texts) -> bool:
        """False if they are too large for one batch."""
        metadata = self._metadata or self._cluster.metadata()
        self._metadata = None  # after a failure, leaders may have moved
        Topic = ProduceRequest.TopicProduceData
        batch = record_batch(values, keys, self._identity, self._sent[partition] % 2**31, bool(self.transactional_id))
        parts = [Topic.PartitionProduceData(index=partition, records=batch)]
        topics = [Topic(name=self._cluster.address.topic, partition_data=parts)]
        terms = {"transactional_id": self.transactional_id, "acks": _ALL_REPLICAS, "timeout_ms": _REPLICATION_MS}
        answer = self._cluster.ask(
            metadata.leaders.get(partition), ProduceRequest(topic_data=topics, max_version=9, **terms)
        )
        code = answer.responses[0].partition_responses[0].error_code
        if code not in (*_TOO_LARGE, errors.DuplicateSequenceNumberError.errno):
            self._check(code)
        self._metadata = metadata
        return code not in _TOO_LARGE

    def _check(self, code: int) -> None:
        if code == errors.UnknownProducerIdError.errno:  # retention has deleted all that it knew us by
            self._identity, self._sent = self._identify(), Counter[int]()
        if code == errors.CorruptRecordError.errno:
            raise Recovering("the broker found a batch damaged on its way")
        self._cluster.check(code)
