"""A topic scored into another, as a stock `read_committed` consumer sees it."""

import json
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

import stream_logreg
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.times import model_name
from tests.kafka.clients import producer, stock_records
from tests.kafka.clients import write as write_topic
from tests.kafka.commands import fill_topic, messages, running, topic_with
from tests.operations.feeds import feed, learn_live
from tests.support import clicks, learn, run, run_json, wait_for, write


@pytest.fixture
def model(tmp_path):
    learn(write(tmp_path / "data.jsonl", clicks(2000)), checkpoint=tmp_path / "model.ckpt")
    return tmp_path / "model.ckpt"


@contextmanager
def reading(broker, topic, partitions=1):
    """Yields a function that gives all the messages so far."""
    settings = {"bootstrap.servers": broker.address, "group.id": "reader", "enable.auto.commit": False, "log_level": 0}
    with closing(
        Consumer(settings | {"isolation.level": "read_committed", "reconnect.backoff.max.ms": 200})
    ) as consumer:
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)])
        found = []
        yield lambda: found.extend(each for each in consumer.consume(10_000, 0.02) if not each.error()) or found


def test_each_event_has_one_score_through_kills_and_a_broker_restart(broker, model):
    events, scores, done = broker.create_topic(partitions=6), broker.create_topic(partitions=6), Event()
    command, chance = ("predict", model, broker.url(events), "--to", broker.url(scores)), random.Random(0)

    def produce():
        client, sent = producer(broker, reconnect_backoff_max_ms=200, linger_ms=0), []
        while not done.wait(0.005):
            client.poll(0)
            for record in clicks(3, seed=len(sent)):
                sent.append(record | {"id": f"e{len(sent)}"})
                client.produce(events, *messages(sent[-1:]), key=f"k{len(sent) - 1}", partition=len(sent) % 6)
        assert client.flush(120) == 0
        return sent

    def await_more(scorer):
        before = len(so_far())
        wait_for(lambda: scorer.poll() is not None or len(so_far()) > before + 30)
        assert scorer.poll() is None, scorer.stderr.read()

    with ThreadPoolExecutor(1) as pool, reading(broker, scores, 6) as so_far:
        producing = pool.submit(produce)
        try:
            for kill in range(20):
                with running(*command) as scorer:
                    await_more(scorer)
                    await_more(scorer)
                    if kill == 9:
                        broker.stop(signal.SIGKILL)
                        broker.start()
                        await_more(scorer)
                        await_more(scorer)
                    time.sleep(chance.random() / 10)
        finally:
            done.set()
        sent = producing.result()
    run(*command, "--until-end")

    found = stock_records(broker, scores)
    values = {value["id"]: value for value in (json.loads(each.value) for each in found)}
    assert Counter(each.key for each in found) == Counter(b"k%d" % n for n in range(len(sent)))
    expected = stream_logreg.load(model).predict_proba(sent).tolist()
    assert [values[record["id"]]["probability"] for record in sent] == expected
    for number in range(6):
        offsets = [json.loads(each.value)["offset"] for each in found if each.partition == number]
        assert offsets == list(range(len(offsets)))
    assert sum(broker.ends(scores).values()) > len(sent) + 100  # so there were many transactions


def test_messages_say_what_was_scored_and_why_not(broker, model):
    events, odd_id = broker.create_topic(partitions=2), 'a"\\\n\u00e9'
    fill_topic(
        broker, events, [{"unknown": 1}, clicks(1)[0] | {"ref": odd_id, "@key": b"\xff\x00"}, {"ref": 7, "age": 1e999}]
    )
    write_topic(broker, events, [b"not json"])
    command = "predict", model, broker.url(events), "--to", broker.url(f"{events}-scores"), "--id", "ref", "--until-end"
    assert "Wrote 4 messages, of which 2 are errors" in run(*command, "--explain").stderr
    assert "Wrote 0 messages" in run(*command).stderr
    records = stock_records(broker, f"{events}-scores")
    stranger, good, infinite, broken = (json.loads(each.value) for each in records)
    assert records[1].key == b"\xff\x00" and len(broker.ends(f"{events}-scores")) == 2
    assert good.pop("explanation")["features"] and good == {
        "probability": stream_logreg.load(model).predict_proba(clicks(1)[0]),
        "prediction": good["prediction"],
        "model": model_name(read_checkpoint(model)),
        **{"id": odd_id, "partition": 0, "offset": 1},
    }
    assert "intercept" in stranger["warning"] and (infinite["probability"], broken["id"]) == (None, None)
    assert "infinite" in infinite["error"] and "broken" in broken["error"]


def test_it_follows_checkpoints_keeps_to_the_pinned_one_and_yields_to_a_second_scorer(broker, tmp_path):
    path, events, scores = tmp_path / "model.ckpt", broker.create_topic(), broker.create_topic()
    command = "predict", path, broker.url(events), "--to", broker.url(scores)

    def model_of_next():
        count = len(so_far())
        write_topic(broker, events, [b'{"price": 1, "site": "s1"}'])
        return json.loads(wait_for(lambda: so_far()[count:])[0].value())["model"]

    learn_live(path, feed(10_000))
    with running(*command) as first, reading(broker, scores) as so_far:
        assert model_of_next() == model_name(read_checkpoint(path))
        learn_live(path, feed(10_000, seed=1))
        healthy = model_name(read_checkpoint(path))
        wait_for(lambda: model_of_next() == healthy)
        assert learn_live(path, feed(5000, seed=2, label=False), batch=5000)["alarms"]
        wait_for(lambda: "under an alarm" in first.stderr.readline())
        assert {model_of_next() for _ in range(5)} == {healthy}
        run("accept", path)
        wait_for(lambda: model_of_next() == model_name(read_checkpoint(path)))

        run(*command, "--until-end")
        write_topic(broker, events, [b'{"price": 2}'])
        assert first.wait(60) == 75 and "Another scorer" in first.stderr.read()
        with running(*command) as second:
            wait_for(lambda: len(so_far()) == broker.ends(events)[0])
            second.terminate()
            assert second.wait(60) == 0


def test_what_would_go_wrong_is_refused(broker, model, tmp_path):
    (events, url), (_, used) = topic_with(broker, messages(clicks(5))), topic_with(broker, [b"{}"])

    def refusal(source, to):
        return run("predict", model, source, "--to", to, "--until-end", fails=True).stderr

    assert "among the events" in refusal(url, url.replace("127.0.0.1", "localhost")) and broker.ends(events) == {0: 5}
    assert "one topic into another" in refusal(tmp_path / "data.jsonl", used)
    assert "Say where to start" in refusal(url, used)
    run("predict", model, url, "--to", used, "--until-end", "--from", "earliest")
    with broker.admin() as admin:
        admin.delete_topics([events])
    wait_for(lambda: "does not exist" in refusal(url, used))


def test_evaluate_counts_the_records_of_a_topic_that_were_learned(broker, tmp_path):
    (topic, url), path = topic_with(broker, messages(clicks(300)), 2), tmp_path / "model.ckpt"
    learn(write(tmp_path / "data.jsonl", clicks(200, 9)), checkpoint=path)
    run("learn", url, "-c", path, "--from", "latest", "--until-end")
    assert run_json("evaluate", path, url)["already_learned"] == 0
    write_topic(broker, topic, messages(clicks(500, 1)), range(2))
    run("learn", url, "-c", path, "--until-end")
    write_topic(broker, topic, messages(clicks(200, 2)), range(2))
    assert "has learned 500 of these 1,000 records" in run("evaluate", path, url).stderr
