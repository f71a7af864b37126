import random
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from kafka.protocol.producer import ProduceRequest

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import texts_of
from stream_logreg.sinks.topic import send_messages
from stream_logreg.sources.kafka.errors import Unavailable
from stream_logreg.sources.kafka.wire.connection import Connection
from tests.kafka.clients import numbered, publish, stock_records, values_of


def test_a_missing_topic_is_created_aloud_and_gets_every_message_in_order(broker, caplog):
    assert publish(broker.url("published"), iter(numbered(5000))) == 5000
    assert values_of(stock_records(broker, "published")) == numbered(5000)
    assert "was created" in caplog.text


def test_a_rate_spaces_the_messages(broker, monkeypatch):
    topic, pauses = broker.create_topic(), []
    # Only its own pauses move this clock, so a busy machine leaves nothing to catch up on.
    clock = SimpleNamespace(
        monotonic=lambda: sum(pauses), sleep=lambda pause: pauses.append(pause) or time.sleep(pause)
    )
    monkeypatch.setattr("stream_logreg.sinks.topic.time", clock)
    publish(broker.url(topic), numbered(51), rate=100)
    times = [record.time for record in stock_records(broker, topic)]
    assert times[-1] - times[0] > 400
    assert pauses == pytest.approx([0] + [0.01] * 50)


def test_messages_of_every_size_are_read_back_by_the_librarys_consumer(broker):
    chance, topic = random.Random(0), broker.create_topic()
    sizes = [*range(200), *range(8180, 8200), 1_000_000, *(int(2 ** chance.uniform(0, 8)) for _ in range(20_000))]
    messages = [chance.randbytes(size) for size in sizes]
    publish(broker.url(topic), messages)
    assert values_of(stock_records(broker, topic)) == messages


def test_batches_shrink_to_a_topics_limit_and_a_message_past_it_is_reported(broker):
    topic = broker.create_topic(partitions=3, configs={"max.message.bytes": "1000"})
    with pytest.raises(Refusal, match="Message 501 has 5,000 bytes.*\nThe first 500 messages were delivered"):
        publish(broker.url(topic), [*numbered(500), b"x" * 5000, b"{}"])
    records = stock_records(broker, topic)
    assert sorted(values_of(records)) == sorted(numbered(500))
    assert {record.partition for record in records} == {0, 1, 2}


def test_a_batch_whose_answer_is_lost_is_sent_again_and_kept_once(broker, monkeypatch):
    topic, ask, lost = broker.create_topic(), Connection.ask, []

    def forgetful(connection, request):
        answer = ask(connection, request)
        if isinstance(request, ProduceRequest) and (lost.append(request) or len(lost) % 2):
            raise Unavailable("the answer was lost")
        return answer

    monkeypatch.setattr(Connection, "ask", forgetful)
    assert publish(broker.url(topic), numbered(60_000)) == 60_000
    assert len(lost) >= 4
    assert values_of(stock_records(broker, topic)) == numbered(60_000)


def test_publishing_goes_on_after_the_broker_is_killed(broker):
    topic = broker.create_topic()

    def chunks():
        yield texts_of(numbered(100))
        broker.stop(signal.SIGKILL)
        threading.Timer(1, broker.start).start()
        yield texts_of(numbered(100, 100))

    assert send_messages(broker.url(topic), chunks()) == 200
    assert values_of(stock_records(broker, topic)) == numbered(200)


def test_the_client_library_logs_nothing_to_the_terminal(broker):
    program = """
import logging, sys
from tests.kafka.clients import publish
logging.basicConfig(level=logging.DEBUG)
publish(sys.argv[1], [b"{}"])
"""
    url = broker.url(broker.create_topic())
    done = subprocess.run([sys.executable, "-c", program, url], capture_output=True, check=True)
    assert done.stderr == b""
