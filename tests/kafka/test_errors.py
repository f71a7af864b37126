"""Kafka's errors, put into a real broker's answers; and a real quota."""

import re
import subprocess
import time
from collections import Counter

import pytest
from kafka import errors as named

from scripts.local_kafka import CACHE, VERSION
from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka import errors
from stream_logreg.sources.kafka.wire.connection import CLIENT_ID, Connection
from tests.kafka.clients import numbered, publish, read, stock_records, values_of, write

UNKNOWN_SERVER_ERROR, UNKNOWN_PRODUCER_ID, REBOOTSTRAP_REQUIRED, FROM_THE_FUTURE = -1, 59, 129, 999
# Where each answer has an error code.
PLACES = {
    "Metadata": lambda answer: [answer, answer.topics[0]],
    "ListOffsets": lambda answer: answer.topics[0].partitions[:1],
    "Fetch": lambda answer: [answer, *answer.partitions[:1]],
    "InitProducerId": lambda answer: [answer],
    "Produce": lambda answer: answer.responses[0].partition_responses[:1],
}


def spoil(monkeypatch, codes):
    """Each place in each kind of answer has each of these codes once. Returns how many each kind has had."""
    receive, counts = Connection.receive, Counter()

    def spoiled(connection):
        answer = receive(connection)
        kind = type(answer).__name__.partition("Response")[0]
        places = PLACES[kind](answer) if kind in PLACES else []
        if counts[kind] < len(codes) * len(places):
            places[counts[kind] // len(codes)].error_code = codes[counts[kind] % len(codes)]
            counts[kind] += 1
        return answer

    monkeypatch.setattr(Connection, "receive", spoiled)
    monkeypatch.setattr(errors, "RETRY_SECONDS", 0)
    monkeypatch.setattr("stream_logreg.sources.kafka.reader.RETRY_SECONDS", 0)
    return counts


def test_every_error_that_javas_client_retries_is_waited_out(broker, monkeypatch, tmp_path):
    (tmp_path / "List.java").write_text("""
        import org.apache.kafka.common.errors.RetriableException;
        import org.apache.kafka.common.protocol.Errors;
        class List { public static void main(String[] a) {
            for (Errors e : Errors.values())
                if (e.exception() instanceof RetriableException) System.out.println(e.code());
        }}""")
    listed = subprocess.check_output(["java", "-cp", f"{CACHE / VERSION}/*", tmp_path / "List.java"], text=True)
    retried = {int(code) for code in re.findall(r"^\d+$", listed, re.M)} - {named.CorruptRecordError.errno}
    assert len(retried) > 25
    topic = broker.create_topic()
    counts = spoil(monkeypatch, [UNKNOWN_SERVER_ERROR, REBOOTSTRAP_REQUIRED, FROM_THE_FUTURE, *retried])
    assert publish(broker.url(topic), numbered(100)) == 100
    counts.clear()
    assert values_of(read(broker.url(topic))[0]) == numbered(100)
    assert min(counts[kind] for kind in ("Metadata", "ListOffsets", "Fetch")) > len(retried)


@pytest.mark.parametrize(
    ("error", "message"), [(named.TopicAuthorizationFailedError, "ACLs"), (named.InvalidTopicError, "InvalidTopic")]
)
def test_an_error_that_will_not_pass_stops_at_once(broker, monkeypatch, error, message):
    topic = broker.create_topic()
    write(broker, topic, numbered(1))
    spoil(monkeypatch, [error.errno])
    with pytest.raises(Refusal, match=message):
        read(broker.url(topic))


def test_a_producer_that_the_broker_has_forgotten_starts_afresh(broker, monkeypatch):
    topic, ask, sent = broker.create_topic(), Connection.ask, []

    def forgetful(connection, request):
        if not type(request).__name__.startswith("Produce"):
            return ask(connection, request)
        sent.append(request.topic_data[0].partition_data[0].records[43:51])  # the producer's id
        if len(sent) == 2:
            request.topic_data[0].partition_data[0].index = 99  # so that it is not written
        answer = ask(connection, request)
        answer.responses[0].partition_responses[0].error_code = UNKNOWN_PRODUCER_ID * (len(sent) == 2)
        return answer

    monkeypatch.setattr(Connection, "ask", forgetful)
    assert publish(broker.url(topic), numbered(60_000)) == 60_000
    assert sent[1] != sent[2] and values_of(stock_records(broker, topic)) == numbered(60_000)


SET_QUOTA = """
import java.util.*;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.quota.*;

void main(String[] words) throws Exception {
    var change = new ClientQuotaAlteration.Op("producer_byte_rate", words.length > 2 ? Double.valueOf(words[2]) : null);
    var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, words[1]));
    try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", words[0]))) {
        admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, List.of(change)))).all().get();
    }
}
"""


def test_publishing_keeps_to_a_quota_on_one_connection(broker, monkeypatch, tmp_path):
    def quota(*rate):
        (tmp_path / "Quota.java").write_text(SET_QUOTA)
        java = ["java", "-cp", f"{CACHE / VERSION}/*", tmp_path / "Quota.java"]
        subprocess.run([*java, broker.address, CLIENT_ID, *rate], check=True, capture_output=True)
        time.sleep(1)

    def noted(connection):
        answer = receive(connection)
        answers.append((connection, getattr(answer, "throttle_time_ms", 0) or 0))
        return answer

    topic, answers, receive = broker.create_topic(), [], Connection.receive
    quota("50000")
    monkeypatch.setattr(Connection, "receive", noted)
    try:
        assert publish(broker.url(topic), [b"x" * 1000] * 1000) == 1000
        connections, pauses = zip(*answers, strict=True)
        assert len(set(connections)) == 1 and sum(pauses[:-1]) > 1000 * errors.PATIENCE_SECONDS
    finally:
        quota()
