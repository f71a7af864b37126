import subprocess
import sys
import time

import pytest

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.publish import publish
from tests.kafka.clients import numbered, stock_records, values_of


def test_a_missing_topic_is_created_aloud_and_gets_every_message_in_order(broker, caplog):
    assert publish(broker.url("published"), iter(numbered(5000))) == 5000
    assert values_of(stock_records(broker, "published")) == numbered(5000)
    assert "was created" in caplog.text


def test_a_rate_spaces_the_messages(broker):
    topic = broker.create_topic()
    began = time.monotonic()
    publish(broker.url(topic), numbered(51), rate=100)
    times = [record.time for record in stock_records(broker, topic)]
    assert times[-1] - times[0] > 400
    assert time.monotonic() - began < 5


@pytest.mark.parametrize("size", [5_000, 2_000_000])  # too large for the topic, and for the producer
def test_a_message_that_is_not_delivered_is_reported(broker, size):
    topic = broker.create_topic(configs={"max.message.bytes": "1000"})
    with pytest.raises(Refusal, match="Publishing .* failed: .*TooLarge"):
        publish(broker.url(topic), [b"x" * size])


def test_the_client_library_logs_nothing_to_the_terminal(broker):
    program = """
import logging, sys
from stream_logreg.sources.kafka.publish import publish
logging.basicConfig(level=logging.DEBUG)
publish(sys.argv[1], [b"{}"])
"""
    url = broker.url(broker.create_topic())
    done = subprocess.run([sys.executable, "-c", program, url], capture_output=True, check=True)
    assert done.stderr == b""
