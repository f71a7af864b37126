import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.jobs.seek import seek
from stream_logreg.pipeline.join import quiet
from stream_logreg.settings import RunOptions
from tests.join.offline import OPTIONS, WAIT, closing, joined, traffic
from tests.join.truth import START, accounted, clicked_events, false_negatives
from tests.kafka.clients import producer
from tests.support import learn, learned, start, wait_for, weights, write


class Topics:
    def __init__(self, broker, folder, partitions=1):
        self.events, self.labels = (broker.create_topic(partitions=partitions) for _ in range(2))
        self.url, self.path, self._client = broker.url, folder / "m.ckpt", producer(broker)
        self._partitions = partitions

    def send(self, topic, records, partition=None):
        """The time goes in Kafka's timestamp alone."""
        for number, record in enumerate(records):
            value = json.dumps({name: value for name, value in record.items() if name != "at"})
            place = number % self._partitions if partition is None else partition
            self._client.produce(topic, value, timestamp=record["at"], partition=place)
        assert self._client.flush(60) == 0

    def learn(self, path, until_end=True, **more):
        reach = RunOptions(path, until_end=until_end, labels=self.url(self.labels))
        return learn_job([self.url(self.events)], OPTIONS, reach, **more)

    @contextmanager
    def running(self):
        stop, reports = threading.Event(), []
        with ThreadPoolExecutor() as pool:
            running = pool.submit(self.learn, self.path, False, on_progress=reports.append, stop=stop)
            try:
                yield lambda: running.result() if running.done() else wait_for(lambda: reports)[-1]
            finally:
                stop.set()
            running.result()


def between(records, start, stop):
    return [record for record in records if start <= record["at"] < stop]


@pytest.mark.parametrize("partitions", [1, 3])
def test_ten_kills_leave_the_counts_of_an_offline_join(broker, tmp_path, partitions):
    topics, dice = Topics(broker, tmp_path, partitions), random.Random(partitions)
    events, labels = traffic(22_000, seed=partitions)
    last_events, last_labels = closing(events)
    step = (events[-1]["at"] - events[0]["at"]) // 11
    edges = [0, *(events[0]["at"] + n * step for n in range(1, 11)), 1 << 60]
    command = ["learn", topics.url(topics.events), "-c", topics.path, "--labels", topics.url(topics.labels)]
    command += ["--join-on", "id", "--wait", "10s", "--checkpoint-every", "37"]
    for kill in range(11):
        topics.send(topics.labels, between(labels, edges[kill], edges[kill + 1]))
        topics.send(topics.events, between(events, edges[kill], edges[kill + 1]))
        if kill < 10:
            goal = learned(topics.path) + dice.randrange(1, 1000)
            with start(*command) as process:
                try:
                    wait_for(lambda: process.poll() is not None or learned(topics.path) >= goal)  # noqa: B023
                    time.sleep(dice.random() / 50)
                    assert process.poll() is None, process.stderr.read()
                finally:
                    process.kill()
    events, labels = events + last_events * partitions, labels + last_labels
    topics.send(topics.events, sorted(last_events * partitions, key=lambda event: event["id"]))
    topics.send(topics.labels, last_labels)
    killed = topics.learn(topics.path)
    records, expected = joined(events, labels)
    assert killed.summary()["join"] == expected
    assert killed.model.learned == len(records)
    if partitions == 1:
        assert weights(killed) == weights(topics.learn(tmp_path / "unbroken.ckpt"))
        assert weights(killed) == weights(learn(write(tmp_path / "joined.jsonl", records)))


@pytest.mark.parametrize("partitions", [1, 3])
def test_no_negative_is_false_when_the_labels_pause_for_ten_waits(broker, tmp_path, partitions):
    topics = Topics(broker, tmp_path, partitions)
    events, labels = traffic(9000)
    pause = events[0]["at"] + 4 * WAIT
    assert events[-1]["at"] > pause + 10 * WAIT
    early, backlog = between(labels, 0, pause), between(labels, pause, 1 << 60)
    topics.send(topics.labels, early)
    topics.send(topics.events, events)
    with topics.running() as report:
        wait_for(lambda: "stalled" in json.dumps(report()["sources"]))
        wait_for(lambda: report()["learned"] == len(joined(events, early)[0]))
        # The backlog reaches one partition before the others.
        for partition in range(partitions):
            topics.send(topics.labels, backlog[partition::partitions], partition)
            time.sleep(0.3)
        records, expected = joined(events, labels)
        wait_for(lambda: report()["learned"] == len(records))
        assert report()["join"]["negatives"] == expected["negatives"]


def test_a_quiet_partition_holds_nothing_up(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(quiet, "QUIET_SECONDS", 0.5)
    topics = Topics(broker, tmp_path, partitions=2)
    events, labels = traffic(3000)
    records, expected = joined(events, labels)
    topics.send(topics.events, events, partition=0)
    topics.send(topics.labels, labels, partition=1)
    with topics.running() as report:
        wait_for(lambda: report()["learned"] == len(records))
    replay = topics.learn(tmp_path / "replay.ckpt")
    assert replay.summary()["join"]["negatives"] == expected["negatives"]
    assert weights(replay) == weights(topics.path)


def test_events_whose_labels_were_passed_over_are_skipped(broker, tmp_path):
    topics = Topics(broker, tmp_path)
    events, labels = traffic(6000)
    topics.send(topics.events, events)
    topics.send(topics.labels, labels[:400])
    before = topics.learn(topics.path).summary()["join"]
    topics.send(topics.labels, labels[400:])
    seek(topics.path, topics.url(topics.labels), "0=1000", RunOptions())
    topics.learn(topics.path)
    after, rest = read_checkpoint(topics.path).summary()["join"], joined(events, labels[1000:])[1]
    assert after["negatives"] == before["negatives"] + rest["negatives"]
    assert after["skipped"] == rest["skipped"] - before["matched"] - before["negatives"]


@pytest.mark.parametrize("restamped", [False, True])
def test_events_wait_for_a_partition_that_lags(broker, tmp_path, monkeypatch, restamped):
    monkeypatch.setattr(quiet, "QUIET_SECONDS", 0.3)
    topics, (events, labels) = Topics(broker, tmp_path, 3), clicked_events(9000, 180, longest_delay=9)
    parts, pause, end = [labels[n::3] for n in range(3)], START + 60_000, START + 120_000
    topics.send(topics.events, events)
    for partition, part in enumerate(parts):
        topics.send(topics.labels, between(part, 0, end if partition else pause), partition)
    with topics.running() as report:
        wait_for(lambda: report()["learned"] > 2000)
        time.sleep(2)
        assert "stalled" in json.dumps(report()["sources"])
    assert topics.learn(topics.path).model.learned <= len(between(events, 0, pause - WAIT))
    backlog = [label | {"at": end} if restamped else label for label in between(parts[0], pause, end)]
    for partition, part in enumerate(parts):
        topics.send(topics.labels, backlog * (not partition) + between(part, end, 1 << 60), partition)
    topics.send(topics.labels, [{"id": "end", "at": START + 300_000}])
    found = topics.learn(topics.path)
    assert (false_negatives(found), accounted(found), found.summary()["join"]["pending"]) == (0, 9000, 0)
    assert found.model.learned > 8950


def test_a_partition_that_stays_silent_is_given_up_after_an_hour(broker, tmp_path):
    topics, (events, labels) = Topics(broker, tmp_path, 2), clicked_events(9000, 3 * 3600, longest_delay=9)
    topics.send(topics.events, events)
    topics.send(topics.labels, labels[:600])
    topics.send(topics.labels, labels[600:], 0)
    found = topics.learn(topics.path)
    assert false_negatives(found) == 0 and found.summary()["join"]["skipped"] > 2900
    assert found.summary()["join"]["pending"] < 50
