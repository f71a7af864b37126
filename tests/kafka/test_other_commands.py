"""`publish`, `predict` and `evaluate` on a topic, as a user runs them."""

import csv
import signal
import time
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.kafka.clients import producer
from tests.kafka.commands import messages, running, topic_with
from tests.support import clicks, learn, run, run_json, weights
from tests.support import write as write_file


def awkward(count):
    """Clicks with what a table and JSON spell differently."""
    return [
        record
        | {
            "price": None if n % 7 == 0 else record["price"],
            "code": ["a1", "007", "1.50", "7", "1e3", "NA", "é"][n % 7],
            "zip": ["10001", "02134", "00501"][n % 3],
            "rooms": ["1", "2.0", "2", "3+"][n % 4],
            "user_id": n % 11,
            "member": n % 3 == 0,
            "large": 2**60 + n % 2 * 2**40,
            "day": date(2026, 3, 1 + n % 3).isoformat(),
        }
        for n, record in enumerate(clicks(count))
    ]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_learning_a_published_file_equals_learning_the_file(broker, tmp_path, suffix):
    file, url, path = tmp_path / f"clicks.{suffix}", broker.url(f"published-{suffix}"), tmp_path / "model.ckpt"
    if suffix == "parquet":
        table = pa.Table.from_pylist(awkward(500))
        pq.write_table(table.append_column("date", table["day"].cast(pa.date32())), file)
    else:
        write_file(file, awkward(500))
    assert "Published 500 records" in run("publish", file, url).stderr
    run("learn", url, "-c", path, "--until-end")
    assert weights(path) == weights(learn(file))


def test_publish_sends_from_a_pipe_as_lines_come(broker):
    topic = broker.create_topic()
    with running("publish", "-", broker.url(topic), stdin=-1) as publisher:
        for _ in range(1000):  # far less than a chunk, and the pipe stays open
            print('{"x": 1, "label": 1}', file=publisher.stdin, flush=True)
            if broker.ends(topic)[0]:
                break
            time.sleep(0.1)
        assert broker.ends(topic)[0]
        publisher.send_signal(signal.SIGINT)
        publisher.wait(60)
        assert "Traceback" not in publisher.stderr.read()


def test_predict_carries_keys_and_offsets_and_picks_up_each_checkpoint(broker, tmp_path):
    path, topic = tmp_path / "model.ckpt", broker.create_topic(partitions=2)
    learn(write_file(tmp_path / "first.jsonl", clicks(200)), checkpoint=path)
    client, record = producer(broker), clicks(1)
    probe = write_file(tmp_path / "probe.jsonl", record)
    with running("predict", path, broker.url(topic)) as predictor:
        rows = csv.DictReader(predictor.stdout)

        def scored(value, key):
            client.produce(topic, value, key, partition=1)
            client.flush(20)
            return next(rows)

        first = scored(*messages(record), b'a,"b"')
        assert (first["key"], first["partition"], first["offset"]) == ('a,"b"', "1", "0")
        assert scored(b"broken", None) == dict.fromkeys(first, "") | {"partition": "1", "offset": "1"}
        learn(write_file(tmp_path / "second.jsonl", clicks(200, seed=1)), checkpoint=path)
        (expected,) = csv.DictReader(run("predict", path, probe).stdout.splitlines())
        assert scored(*messages(record), b"k")["probability"] == expected["probability"] != first["probability"]
        predictor.send_signal(signal.SIGINT)
        assert predictor.wait(60) in (0, 130)
        assert "Traceback" not in predictor.stderr.read()


def test_evaluate_reads_a_topic_to_its_end_as_it_would_the_file(broker, tmp_path):
    path, file = tmp_path / "model.ckpt", write_file(tmp_path / "clicks.jsonl", clicks(500))
    learn(file, checkpoint=path)
    _, url = topic_with(broker, messages(clicks(500)))
    of_file = run_json("evaluate", path, file)
    assert of_file["already_learned"] == 500
    assert run_json("evaluate", path, url) == of_file | {"already_learned": 0, "warning": None}
