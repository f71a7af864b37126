"""A live topic: delay, idling, new partitions, outages and group commits."""

import itertools
import logging
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import psutil
import pytest
from confluent_kafka import Consumer
from kafka import KafkaConsumer, TopicPartition

from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import learn
from stream_logreg.settings import RunOptions
from stream_logreg.sources.kafka import reader
from stream_logreg.sources.kafka.cluster import Cluster
from stream_logreg.sources.kafka.fetch import FetchRound
from tests.kafka.clients import await_values, eventually, numbered, read, topic_source, write
from tests.kafka.commands import messages, topic_with
from tests.support import clicks, learned, wait_for


@pytest.fixture
def no_timeout(monkeypatch):
    """Whatever waits for the broker waits for good, and so fails the test."""
    monkeypatch.setattr(Cluster.__init__, "__defaults__", (3600,))


def await_ticks(chunks, count):
    assert [len(next(chunks)) for _ in range(count)] == [0] * count


def test_an_idle_topic_ticks_during_one_fetch_which_a_record_ends(broker, no_timeout, monkeypatch):
    topic, fetches, fetch = broker.create_topic(partitions=6), [], FetchRound.fetch
    monkeypatch.setattr(reader, "_WAIT_MS", 600_000)
    monkeypatch.setattr(FetchRound, "fetch", lambda *arguments: (fetches.append(arguments[-1]), fetch(*arguments)))
    with closing(topic_source(broker.url(topic), {}).read()) as chunks:
        write(broker, topic, numbered(1))
        assert await_values(chunks, 1) == numbered(1)
        fetches.clear()
        await_ticks(chunks, 4)
        assert fetches in ([], [600_000])
        write(broker, topic, [b"{}"], partitions=[4])
        assert await_values(chunks, 1) == [b"{}"]


def test_the_first_fetch_does_not_wait_for_records(broker, no_timeout, monkeypatch):
    monkeypatch.setattr(reader, "_WAIT_MS", 600_000)
    assert read(broker.url(broker.create_topic(partitions=2)))[0] == []


def test_an_idle_learner_does_next_to_nothing(broker, tmp_path):
    path, (_, url) = tmp_path / "m", topic_with(broker, messages(clicks(300)), partitions=2)
    stop, calls = threading.Event(), itertools.count()
    learn([url], {}, RunOptions(tmp_path / "compiled", until_end=True), "0.2s")
    threading.setprofile(lambda *_: next(calls))
    with ThreadPoolExecutor(1) as pool:
        learner = pool.submit(learn, [url], {}, RunOptions(path), "0.2s", stop=stop)
        try:
            wait_for(lambda: learner.done() or learned(path) == 300)
            before = next(calls)
            time.sleep(2)
            assert next(calls) - before < 100_000  # it makes about 10,000, and a loop that never rests millions
        finally:
            threading.setprofile(None)
            stop.set()
    assert learner.result().model.learned == 300


def test_closing_ends_the_thread_and_its_connections(broker):
    url = broker.url(broker.create_topic())
    before = {connection.laddr for connection in psutil.Process().net_connections()}
    threads = set(threading.enumerate())
    with closing(topic_source(url, {}).read()) as chunks:
        next(chunks)
        assert set(threading.enumerate()) - threads
    eventually(lambda: set(threading.enumerate()) <= threads)
    assert {connection.laddr for connection in psutil.Process().net_connections()} <= before


def test_added_partitions_are_read_from_their_start_even_from_latest(broker):
    topic = broker.create_topic()
    with closing(topic_source(broker.url(topic), {}, start="latest").read()) as chunks:
        before = next(chunks).position(0)
        with broker.admin() as admin:
            admin.create_partitions({topic: 3})
        eventually(lambda: len(broker.ends(topic)) == 3)
        write(broker, topic, numbered(6), partitions=(1, 2))
        assert sorted(await_values(chunks, 6)) == numbered(6)
    assert len(read(broker.url(topic), before)[0]) == 6


def test_a_frozen_broker_stops_neither_the_ticks_nor_a_checkpoint(broker, no_timeout):
    source = topic_source(broker.url(broker.create_topic()), {}, group="frozen")
    with closing(source.read()) as chunks:
        positions = next(chunks).position(0)
        broker.send(signal.SIGSTOP)
        try:
            source.verify()
            source.saved(positions)
            await_ticks(chunks, 2)
            eventually(lambda: source.health({}).answered_at < time.time() - 1)
        finally:
            broker.send(signal.SIGCONT)


def test_a_broker_restart_is_reported_and_loses_nothing(broker, caplog):
    caplog.set_level(logging.INFO)
    topic = broker.create_topic(partitions=2)
    write(broker, topic, numbered(4), partitions=(0, 1))
    running = topic_source(broker.url(topic), {})
    with closing(running.read()) as chunks:
        assert sorted(await_values(chunks, 4)) == numbered(4)
        positions = next(chunks).position(0)
        broker.stop(signal.SIGKILL)
        with closing(topic_source(broker.url(topic), positions).read()) as resumed:
            try:
                assert next(resumed).position(0) == positions
                await_ticks(chunks, 2)
                running.verify()
                eventually(lambda: "Still retrying" in caplog.text)
                assert "can't connect" in running.health({}).note
            finally:
                broker.start()
            write(broker, topic, numbered(4, 4), partitions=(0, 1))
            assert sorted(await_values(chunks, 4)) == sorted(await_values(resumed, 4)) == numbered(4, 4)
    assert "answers again" in caplog.text

    # The restart began a new leader epoch. Had the old one reached offset 3, the log would have lost a record.
    positions[running.key] = positions[running.key].moved(
        {0: msgspec.structs.replace(positions[running.key].partitions[0], offset=3)}
    )
    with pytest.raises(Refusal, match=r"was truncated.*\n.*--to 0=2"):
        read(broker.url(topic), positions)


def test_the_last_commit_lands_before_exit_and_is_never_read_back(broker):
    topic = broker.create_topic(partitions=2)
    write(broker, topic, numbered(5), partitions=(0, 1))
    program = """
import sys
from stream_logreg.errors import Refusal
from tests.kafka.clients import topic_source
source = topic_source(sys.argv[1], {}, until_end=True, group="dashboard")
for chunk in list(source.read()):
    source.saved(chunk.position(len(chunk)))
"""
    subprocess.run([sys.executable, "-c", program, broker.url(topic)], check=True, timeout=60)
    with closing(KafkaConsumer(bootstrap_servers=broker.address, group_id="dashboard")) as consumer:
        assert [consumer.committed(TopicPartition(topic, number)) for number in (0, 1)] == [3, 2]
    assert len(read(broker.url(topic), group="dashboard")[0]) == 5


def test_a_group_in_use_gives_a_warning_only(broker, caplog):
    topic = broker.create_topic()
    # Not kafka-python's, which may join before it knows the topic's partitions, and is then given none for minutes.
    with closing(Consumer({"bootstrap.servers": broker.address, "group.id": topic})) as other:
        other.subscribe([topic])
        eventually(lambda: other.poll(0.1) or other.assignment())
        topic_source(broker.url(topic), {}, group=topic).saved(read(broker.url(topic))[1])
        eventually(lambda: "Other consumers are using that group" in caplog.text)
