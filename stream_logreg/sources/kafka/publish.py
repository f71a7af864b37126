"""Sending messages to a topic."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, errors

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.address import parse_address, spell
from stream_logreg.sources.kafka.cluster import LATEST, Cluster, MissingTopic, patiently
from stream_logreg.sources.kafka.connection import CLIENT_ID
from stream_logreg.sources.kafka.security import read_security

log = logging.getLogger("stream_logreg")

# The producer's queue has no bound of its own.
_MAX_UNSENT_BYTES = 8 << 20
_MESSAGE_OVERHEAD_BYTES = 200


def publish(url: str, messages: Iterable[bytes], *, rate: float | None = None, config: str | Path | None = None) -> int:
    """Send in order, at most `rate` a second, and return how many once all are acknowledged."""
    if rate is not None and not rate > 0:
        raise Refusal("--rate is in messages a second, and must be above 0.")
    address, security = parse_address(url), read_security(config)
    options = {"bootstrap_servers": list(map(spell, address.servers)), "client_id": CLIENT_ID, **vars(security)}
    try:
        # Asked first because the producer turns a wrong address or password into a long wait.
        with Cluster(address, security) as cluster:
            if not patiently(lambda: _exists(cluster)):
                _create(address.topic, options)
            patiently(lambda: cluster.offsets(cluster.layout(), LATEST))
        producer = KafkaProducer(**options, enable_idempotence=True, linger_ms=5, batch_size=256 << 10)
        try:
            producer.partitions_for(address.topic)  # Connect before the clock starts.
            return _send(producer, address.topic, _paced(messages, rate) if rate else messages)
        finally:
            producer.close(timeout=5)
    except errors.KafkaError as error:
        raise Refusal(f"Publishing to {url} failed: {error}\nEarlier messages may have been delivered.") from None


def _exists(cluster: Cluster) -> bool:
    try:
        cluster.layout()
    except MissingTopic:
        return False
    return True


def _create(topic: str, options: dict[str, Any]) -> None:
    with closing(KafkaAdminClient(**options)) as admin, suppress(errors.TopicAlreadyExistsError):
        admin.create_topics([topic])
        log.warning("The topic %s did not exist, so it was created with the broker's defaults.", topic)


def _send(producer: KafkaProducer, topic: str, messages: Iterable[bytes]) -> int:
    failures: list[Exception] = []
    count = unsent = 0
    for message in messages:
        producer.send(topic, message).add_errback(failures.append)
        count += 1
        unsent += len(message) + _MESSAGE_OVERHEAD_BYTES
        if unsent > _MAX_UNSENT_BYTES:
            producer.flush()
            unsent = 0
        if failures:
            raise failures[0]
    producer.flush()
    if failures:
        raise failures[0]
    return count


def _paced(messages: Iterable[bytes], rate: float) -> Iterator[bytes]:
    due = time.monotonic()
    for message in messages:
        now = time.monotonic()
        if due > now:
            time.sleep(due - now)
        yield message
        due = max(due, now - 1) + 1 / rate  # After a stall, catch up on one second at most.
