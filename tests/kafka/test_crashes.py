"""The learner is killed again and again, and the broker restarted, while a producer writes."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

from stream_logreg.checkpoint.file import read_checkpoint
from tests.kafka.clients import producer
from tests.kafka.commands import await_learned, messages, running
from tests.support import clicks, learn, learned, run, weights, write

KILLS = 20
RESTARTS = {6: signal.SIGKILL, 13: signal.SIGTERM}


def produce(broker, partitions, done):
    """Send the same records to each topic until `done`. Each two have a feature of their own, which counts them."""
    client, sent = producer(broker, reconnect_backoff_max_ms=200, compression_type="lz4"), []
    while not done.wait(0.05):
        client.poll(0)  # or delivery reports fill its queue
        for record in clicks(10, seed=len(sent)):
            sent.append(record | {"id": f"r{len(sent) // 2}"})
            for topic, count in partitions.items():
                client.produce(topic, *messages(sent[-1:]), partition=len(sent) % count)
    assert client.flush(120) == 0
    return sent


def test_each_record_counts_once_through_kills_and_broker_restarts(broker, tmp_path):
    partitions = {broker.create_topic(partitions=count): count for count in (1, 6)}
    paths = {topic: tmp_path / f"{count}.ckpt" for topic, count in partitions.items()}
    commands = {path: ("learn", broker.url(topic), "-c", path) for topic, path in paths.items()}
    chance, done = random.Random(0), Event()
    with ThreadPoolExecutor(1) as pool, ExitStack() as at_end:
        producing = pool.submit(produce, broker, partitions, done)
        at_end.callback(producing.result)
        at_end.callback(done.set)
        for kill in range(KILLS):
            with ExitStack() as killing:
                every = ("--checkpoint-every", chance.choice(["7", "100", "0.05s"]))
                learners = {path: killing.enter_context(running(*words, *every)) for path, words in commands.items()}
                await_progress(learners)
                if kill in RESTARTS:
                    broker.stop(RESTARTS[kill])
                    broker.start()
                    await_progress(learners)
                time.sleep(chance.random() / 5)
    sent = producing.result()
    for words in commands.values():
        run(*words, "--until-end")

    replayed = learn(write(tmp_path / "replay.jsonl", sent))
    one, six = map(read_checkpoint, paths.values())
    assert weights(one) == weights(replayed)
    assert one.model.learned == six.model.learned == len(sent)
    assert counts(six) == counts(replayed)
    assert [count for name, count in counts(six).items() if name.startswith("id=")] == [2] * (len(sent) // 2)


def await_progress(learners):
    for path, process in learners.items():
        await_learned(process, path, learned(path) + 1)


def counts(checkpoint):
    found = checkpoint.weights()
    return {feature.name: feature.count for feature in found.features(found.ranked(None, None))}
