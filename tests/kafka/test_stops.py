"""Each stop names its cause, and `seek` leads out of it."""

import re
import socket
import subprocess
import sys
from contextlib import closing

import msgspec
import pytest
from kafka import TopicPartition

from scripts.local_kafka import free_port
from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka import errors, fetch, reader
from stream_logreg.sources.kafka.address import parse_address
from tests.kafka.clients import await_values, eventually, numbered, read, seek, topic_source, values_of, write
from tests.support import clicks, learn, run
from tests.support import write as write_file


@pytest.fixture
def impatient(monkeypatch):
    for module in (errors, reader):
        monkeypatch.setattr(module, "PATIENCE_SECONDS", 0.3)


def follow_advice(url, positions, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        read(url, positions)
    assert len(str(refusal.value).splitlines()) <= 2
    (to,) = re.findall(rf"`stream-logreg seek CHECKPOINT {url} --to (\S+)`", str(refusal.value))
    return seek(url, positions, to)


def delete(broker, topic):
    with broker.admin() as admin:
        admin.delete_topics([topic])
        eventually(lambda: topic not in admin.list_topics())


def test_a_scorer_is_not_told_to_seek(broker, tmp_path):
    learn(write_file(tmp_path / "a.jsonl", clicks(100)), checkpoint=tmp_path / "m")
    events, scores = broker.create_topic(), broker.create_topic()
    command = "predict", tmp_path / "m", broker.url(events), "--to", broker.url(scores), "--until-end"
    write(broker, events, numbered(2))
    run(*command)
    write(broker, events, numbered(4))
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(events, 0): 4})
    assert "run this command with a new --group, and --from where it should start." in run(*command, fails=True).stderr


@pytest.fixture
def timeouts(monkeypatch):
    """What each new connection asks for. It gets only as long as `impatient` allows."""
    asked, connect = [], socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda to, timeout: asked.append(timeout) or connect(to, 0.3))
    return asked


def test_a_closed_port_is_named_when_patience_ends(impatient, timeouts):
    port = free_port()
    with pytest.raises(Refusal, match=rf"can't connect to 127.0.0.1:{port} \(Connection refused\)"):
        next(topic_source(f"kafka://127.0.0.1:{port}/clicks", {}).read())
    assert 0 < len(timeouts) <= 3


def test_a_silent_server_is_given_up_after_one_timeout_of_five_seconds(impatient, timeouts):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(Refusal, match="no answer .*timed out"):
        read(f"kafka://127.0.0.1:{server.getsockname()[1]}/clicks")
    assert timeouts == [5]


def test_one_good_address_among_bad_is_enough(broker):
    topic = broker.create_topic()
    write(broker, topic, numbered(2))
    assert len(read(f"kafka://127.0.0.1:{free_port()},{broker.address}/{topic}")[0]) == 2


def test_a_wrong_topic_is_named_and_not_created(broker, impatient):
    with pytest.raises(Refusal, match="the topic clciks does not exist"):
        read(broker.url("clciks"))
    with broker.admin() as admin:
        assert "clciks" not in admin.list_topics()


def test_a_topic_deleted_under_the_reader_stops_it(broker, impatient):
    topic = broker.create_topic()
    source = topic_source(broker.url(topic), {})
    chunks = source.read()
    next(chunks)
    delete(broker, topic)
    source.verify()  # What was learned may still be saved.
    with pytest.raises(Refusal, match="no longer exists"):
        await_values(chunks, 1)


def test_a_recreated_topic_stops_reading_saving_and_resuming(broker):
    topic = broker.create_topic()
    url = broker.url(topic)
    write(broker, topic, numbered(3))
    _, positions = read(url)
    source = topic_source(url, positions)
    with closing(source.read()) as chunks:
        next(chunks)
        source.verify()
        delete(broker, topic)
        broker.create_topic(topic)
        write(broker, topic, numbered(5, 10))
        with pytest.raises(Refusal, match="deleted and recreated"):
            source.verify()
        with pytest.raises(Refusal, match="deleted and recreated"):
            await_values(chunks, 1)
    positions, description = follow_advice(url, positions, "deleted and recreated")
    assert "old offsets are dropped" in description
    assert values_of(read(url, positions)[0]) == numbered(5, 10)


def test_another_cluster_is_refused(broker):
    topic = broker.create_topic()
    _, positions = read(broker.url(topic))
    positions[f"kafka:{topic}"] = msgspec.structs.replace(positions[f"kafka:{topic}"], cluster_id="elsewhere")
    positions, _ = follow_advice(broker.url(topic), positions, "another cluster")
    assert read(broker.url(topic), positions)[0] == []


def test_offsets_lost_to_retention_are_named_and_only_they_are_skipped(broker):
    topic = broker.create_topic(partitions=2)
    url = broker.url(topic)
    write(broker, topic, numbered(4), partitions=(0, 1))
    _, positions = read(url)
    write(broker, topic, numbered(10, 4), partitions=(1,))
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 1): 9})
    positions, description = follow_advice(url, positions, "Retention deleted .* 2 to 8 of partition 1")
    assert "offsets 2 to 8 (7) are skipped" in description
    records, positions = read(url, positions)
    assert values_of(records) == numbered(3, 11)
    assert positions[f"kafka:{topic}"].skipped == 7


@pytest.mark.parametrize("ahead", [{"offset": 9}, {"offset": 9, "epoch": -1}, {"epoch": 5}, {"offset": 9, "epoch": 5}])
def test_a_position_that_the_log_does_not_have_is_truncation(broker, ahead, monkeypatch):
    monkeypatch.setattr(fetch, "STALE_LEADER_SECONDS", 0.5)
    topic = broker.create_topic()
    write(broker, topic, numbered(3))
    _, positions = read(broker.url(topic))
    position = positions[f"kafka:{topic}"]
    positions[f"kafka:{topic}"] = position.moved({0: msgspec.structs.replace(position.partitions[0], **ahead)})
    positions, _ = follow_advice(broker.url(topic), positions, "was truncated")
    write(broker, topic, numbered(2, 3))
    assert values_of(read(broker.url(topic), positions)[0]) == numbered(2, 3)


def test_seek_goes_back_and_forth_and_checks_its_target(broker):
    topic = broker.create_topic()
    url = broker.url(topic)
    write(broker, topic, numbered(5))
    _, positions = read(url)
    back, description = seek(url, positions, "0=2")
    assert "offsets 2 to 4 (3) will be read again" in description
    assert values_of(read(url, back)[0]) == numbered(3, 2)
    assert positions == read(url)[1]
    for to, count in (("latest", 0), ("2999-01-01", 0), ("2001-01-01T00:00+02:00", 5), ("earliest", 5)):
        assert len(read(url, seek(url, back, to)[0])[0]) == count
    for to, cause in (("0=6", "from 0 to 5"), ("1=0", "no partition 1"), ("soon", "Can't read 'soon'")):
        with pytest.raises(Refusal, match=cause):
            seek(url, positions, to)


@pytest.mark.parametrize(
    "url",
    ["kafka://me:hunter2@host/t", "kafka://host/t?password=hunter2", "kafka://me:hunter2/t", "kafka://host:99999/t"],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(Refusal, match="Kafka URL") as refusal:
        topic_source(url, {})
    assert "hunter2" not in str(refusal.value)


def test_a_url_may_list_brokers():
    assert parse_address("kafka://a.b,[::1]:19092/x.y").servers == [("a.b", 9092), ("::1", 19092)]


def test_lag_needs_neither_numba_nor_a_client():
    program = "import sys, stream_logreg.sources.kafka.position; assert not {'numba', 'kafka'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
