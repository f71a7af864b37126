"""Writing whole batches to a topic's partitions in turn. kafka-python's producer takes 30 µs for each message."""

from collections import Counter
from functools import partial
from itertools import cycle

import numpy as np
from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Bytes, Integers, Texts
from stream_logreg.sources.kafka.cluster import Cluster, TopicMetadata
from stream_logreg.sources.kafka.errors import RECOVERY_SECONDS, Recovering, patiently
from stream_logreg.sources.kafka.wire.encoding import MOST_RECORD_OVERHEAD, record_batch

_ALL_REPLICAS = -1
_REPLICATION_MS = 4000  # less than a connection waits
_TOO_LARGE = (errors.MessageSizeTooLargeError.errno, errors.RecordListTooLargeError.errno)


class Producer:
    """Each batch has sequence numbers, by which the broker drops one that it is sent again."""

    def __init__(self, cluster: Cluster, metadata: TopicMetadata) -> None:
        self._cluster, self.delivered = cluster, 0
        self._metadata: TopicMetadata | None = metadata
        self._partitions, self._sent = cycle(metadata.leaders), Counter[int]()
        self._identity = patiently(self._identify, RECOVERY_SECONDS)
        self._batch_bytes = 900 << 10  # within a topic's usual limit

    def send(self, messages: Texts) -> None:
        """Returns when all are acknowledged."""
        data, starts, ends = messages
        sizes = np.concatenate([[0], np.cumsum(ends - starts + MOST_RECORD_OVERHEAD)])
        first = 0
        while first < len(starts):
            stop = max(int(sizes.searchsorted(sizes[first] + self._batch_bytes, "right")) - 1, first + 1)
            if self._deliver(data, starts[first:stop], ends[first:stop]):
                first = stop
            elif stop - first > 1:
                self._batch_bytes = (sizes[stop] - sizes[first]) // 2
            else:
                raise Refusal(
                    f"Message {self.delivered + 1:,} has {ends[first] - starts[first]:,} bytes, which is more than "
                    f"{self._cluster.address.topic} takes. Raise the topic's max.message.bytes."
                )

    def _identify(self) -> tuple[int, int]:
        request = InitProducerIdRequest(transactional_id=None, transaction_timeout_ms=0, max_version=4)
        answer = self._cluster.ask_any(request)
        self._cluster.check(answer.error_code)
        return answer.producer_id, answer.producer_epoch

    def _deliver(self, data: Bytes, starts: Integers, ends: Integers) -> bool:
        """False if they are too large for one batch."""
        partition = next(self._partitions)
        if is_taken := patiently(partial(self._offer, partition, Texts(data, starts, ends)), RECOVERY_SECONDS):
            self._sent[partition] += len(starts)
            self.delivered += len(starts)
        return is_taken

    def _offer(self, partition: int, messages: Texts) -> bool:
        metadata = self._metadata or self._cluster.metadata()
        self._metadata = None  # after a failure, leaders may have moved
        Topic = ProduceRequest.TopicProduceData
        batch = record_batch(*messages, self._identity, self._sent[partition] % 2**31)
        parts = [Topic.PartitionProduceData(index=partition, records=batch)]
        topics = [Topic(name=self._cluster.address.topic, partition_data=parts)]
        request = ProduceRequest(acks=_ALL_REPLICAS, timeout_ms=_REPLICATION_MS, topic_data=topics, max_version=9)
        answer = self._cluster.ask(metadata.leaders.get(partition), request)
        code = answer.responses[0].partition_responses[0].error_code
        if code == errors.UnknownProducerIdError.errno:  # retention has deleted all that it knew us by
            self._identity, self._sent = self._identify(), Counter[int]()
        if code == errors.CorruptRecordError.errno:
            raise Recovering("the broker found a batch damaged on its way")
        if code not in (*_TOO_LARGE, errors.DuplicateSequenceNumberError.errno):
            self._cluster.check(code)
        self._metadata = metadata
        return code not in _TOO_LARGE
