"""What only a cluster of several brokers can do, and the short soak."""

import signal
import time
from contextlib import closing

import pytest
from kafka import TopicPartition

from scripts.soaking.run import soak
from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka import errors
from tests.kafka.clients import await_values, numbered, publish, read, topic_source, values_of, write
from tests.kafka.three_brokers import ThreeBrokers


@pytest.fixture(scope="module")
def brokers(broker_tools, tmp_path_factory):
    with ThreeBrokers(tmp_path_factory.mktemp("brokers")) as running:
        yield running


@pytest.mark.parametrize("partition", [0, 1, 2])
def test_a_loss_to_retention_is_named_whichever_leader_answers_first(brokers, partition):
    topic = brokers.create_topic(partitions=3)
    assert len(set(brokers.leaders(topic))) == 3
    _, positions = read(brokers.url(topic))
    write(brokers, topic, numbered(30), partitions=range(3))
    with brokers.admin() as admin:
        admin.delete_records({TopicPartition(topic, partition): 4})
    lost = f"Retention deleted .* 0 to 3 of partition {partition}"
    with closing(topic_source(brokers.url(topic), positions).read()) as chunks, pytest.raises(Refusal, match=lost):
        await_values(chunks, 31)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_reading_and_publishing_can_start_during_an_election(brokers, monkeypatch, how):
    monkeypatch.setattr(errors, "PATIENCE_SECONDS", 0.3)
    topic = brokers.create_topic(partitions=3)
    write(brokers, topic, numbered(30), partitions=range(3))
    time.sleep(1)  # for the followers to hear that all is committed
    leader = brokers.leaders(topic)[0]
    leader.send(how)
    try:
        assert sorted(values_of(read(brokers.url(topic))[0])) == sorted(numbered(30))
        assert publish(brokers.url(topic), numbered(5, 30)) == 5
    finally:
        leader.send(signal.SIGCONT) if how == signal.SIGSTOP else leader.stop()
        leader.start()
        brokers.await_all()
    assert len(read(brokers.url(topic))[0]) == 35


def test_a_short_soak(brokers, tmp_path):
    results = soak(brokers, tmp_path, kills=30, seed=0)
    assert results.problems == []
    assert results.figures["learner kills"] >= 30 and results.figures["broker faults"] > 0
    assert results.figures["events learned"] > 0.8 * results.figures["events sent"]
