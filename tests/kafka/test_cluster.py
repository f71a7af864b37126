import json
import signal

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.cluster import exchange
from tests.cluster.inline import InlinePool, assert_each_once, learn_inline, tagged
from tests.cluster.test_overlap import hold_merges
from tests.cluster.two_nodes import learn_through_accidents
from tests.kafka.clients import write
from tests.support import learned, run, start, wait_for


def publish(broker, topic, records, partitions):
    for first in range(0, len(records), 50_000):
        write(broker, topic, [json.dumps(record) for record in records[first : first + 50_000]], partitions)


def test_six_partitions_survive_a_lost_worker_node_and_driver(broker, tmp_path):
    topic, records, checkpoint = broker.create_topic(partitions=6), tagged(120_000), tmp_path / "m.ckpt"
    publish(broker, topic, records, range(6))
    halfway = learn_through_accidents([broker.url(topic), "--until-end"], checkpoint)
    assert_each_once(checkpoint, records)
    (entry,) = read_checkpoint(checkpoint).positions.values()
    assert {number: cursor.offset for number, cursor in entry.partitions.items()} == broker.ends(topic)

    assert learned(halfway) < len(records)
    run("learn", broker.url(topic), "--until-end", "-c", halfway)
    assert_each_once(halfway, records)


def test_a_backlog_is_learned_while_a_merge_is_held_back(broker, tmp_path, monkeypatch):
    topic, records, checkpoint = broker.create_topic(partitions=2), tagged(60_000), tmp_path / "m.ckpt"
    publish(broker, topic, records, range(2))
    monkeypatch.setattr(exchange, "_WORTH_GOING_ON", 500)
    meanwhile = hold_merges(monkeypatch, pool := InlinePool(2))
    learn_inline(broker.url(topic), checkpoint=checkpoint, every=4000, until_end=True, pool=pool)
    assert sum(map(bool, meanwhile)) >= 5
    assert_each_once(checkpoint, records)
    (entry,) = read_checkpoint(checkpoint).positions.values()
    assert {number: cursor.offset for number, cursor in entry.partitions.items()} == broker.ends(topic)


def test_quiet_partitions_hold_nothing_up_and_the_guard_still_watches(broker, tmp_path):
    topic, records, checkpoint = broker.create_topic(partitions=6), tagged(30_000), tmp_path / "m.ckpt"
    publish(broker, topic, records[:20_000], [0, 1])
    with start("learn", broker.url(topic), "-c", checkpoint, "--workers", 3, "--checkpoint-every", "1s") as process:
        try:
            wait_for(lambda: learned(checkpoint) == 20_000, 240)
            assert not read_checkpoint(checkpoint).alarms
            publish(broker, topic, [record | {"device": None} for record in records[20_000:]], [5])
            wait_for(lambda: learned(checkpoint) == 30_000)
        finally:
            process.send_signal(signal.SIGTERM)
        messages = process.communicate(timeout=120)[1]
    assert process.returncode == 0, messages
    assert_each_once(checkpoint, records)
    assert [alarm.subject for alarm in read_checkpoint(checkpoint).alarms] == ["the field 'device'"]
