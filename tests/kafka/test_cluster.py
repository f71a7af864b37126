import json
import signal

from stream_logreg.checkpoint.file import read_checkpoint
from tests.cluster.inline import assert_each_once, tagged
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
