"""Sending messages to a topic, which is created if it is missing."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from kafka import KafkaAdminClient, errors

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Texts
from stream_logreg.sinks.producer import Producer
from stream_logreg.sources.kafka.address import Address, host_and_port, parse_address
from stream_logreg.sources.kafka.cluster import Cluster, TopicMetadata
from stream_logreg.sources.kafka.errors import MissingTopic, patiently
from stream_logreg.sources.kafka.security import Security, read_security
from stream_logreg.sources.kafka.wire.connection import CLIENT_ID

log = logging.getLogger("stream_logreg")

_LINGER_SECONDS = 0.005


def send_messages(
    url: str, messages: Iterable[Texts], *, rate: float | None = None, config: str | Path | None = None
) -> int:
    """Send each record in order, at most `rate` a second, and return how many once all are acknowledged."""
    address = parse_address(url)
    security = read_security(config, address)
    with Cluster(address, security) as cluster:
        producer = Producer(cluster, existing_or_new(cluster, security))
        try:
            for texts in _paced(messages, rate) if rate else messages:
                producer.send(texts)
        except Refusal as refusal:
            if not producer.delivered:
                raise
            raise Refusal(f"{refusal}\nThe first {producer.delivered:,} messages were delivered.") from None
        return producer.delivered


def existing_or_new(cluster: Cluster, security: Security, partitions: int = -1) -> TopicMetadata:
    """A new topic has so many partitions, or the broker's usual number."""
    if not (metadata := patiently(lambda: _metadata_if_any(cluster))):
        _create(cluster.address, security, partitions)
    return metadata or patiently(cluster.metadata)


def _metadata_if_any(cluster: Cluster) -> TopicMetadata | None:
    try:
        return cluster.metadata()
    except MissingTopic:
        return None


def _create(address: Address, security: Security, partitions: int) -> None:
    options = {"bootstrap_servers": list(map(host_and_port, address.servers)), "client_id": CLIENT_ID, **vars(security)}
    try:
        with closing(KafkaAdminClient(**options)) as admin, suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({address.topic: {"num_partitions": partitions}})
            log.warning("The topic %s did not exist, so it was created.", address.topic)
    except errors.KafkaError as error:
        raise Refusal(f"The topic {address.topic} does not exist, and could not be created: {error}") from None


def _paced(messages: Iterable[Texts], rate: float) -> Iterator[Texts]:
    """The records that have fallen due, every few milliseconds."""
    due = time.monotonic()
    for texts in messages:
        first = 0
        while first < len(texts.starts):
            time.sleep(max(due - time.monotonic(), 0))
            now = time.monotonic()
            due = max(due, now - 1)  # After a stall, catch up on one second at most.
            stop = int(min(first + 1 + (now - due + _LINGER_SECONDS) * rate, len(texts.starts)))
            yield texts.chosen(slice(first, stop))
            due, first = due + (stop - first) / rate, stop
