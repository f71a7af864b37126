"""The guard and a rollback, on a real topic."""

import json

from tests.kafka.clients import write
from tests.operations.feeds import feed, learned_when_pinned, status, subjects
from tests.support import learned, run, weights


def test_a_broken_topic_is_rolled_back_and_skipped_or_read_again(broker, tmp_path):
    path, topic = tmp_path / "model.ckpt", broker.create_topic()

    def send_and_learn(table):
        write(broker, topic, [json.dumps(record).encode() for record in table.to_pylist()])
        run("learn", broker.url(topic), "--until-end", "-c", path)

    send_and_learn(feed(10_000))
    healthy = weights(path)
    send_and_learn(feed(5000, seed=1, label=False))
    assert subjects(status(path)) == ["the positive class"] and learned_when_pinned(status(path)) == 10_000

    assert "will be read again" in run("rollback", path, "--reread").stdout
    send_and_learn(feed(0))
    assert learned(path) == 15_000 and subjects(status(path)) == ["the positive class"]

    assert "5,000 records learned since are skipped" in run("rollback", path).stdout
    assert weights(path) == healthy
    send_and_learn(feed(2000, seed=2))
    assert learned(path) == 12_000 and not status(path)["alarms"]
