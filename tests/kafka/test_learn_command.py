"""`learn`, `status` and `seek` on a topic, as a user runs them."""

import json
import signal
import time
from contextlib import closing

import psutil
import pytest
from kafka import KafkaConsumer, TopicPartition

from stream_logreg.checkpoint.file import read_checkpoint
from tests import support
from tests.kafka.broker import PASSWORD, USER
from tests.kafka.clients import write
from tests.kafka.commands import OFTEN, await_learned, follow_advice, messages, running, topic_with
from tests.support import clicks, learned, run, run_json, wait_for

AVRO = b"\0\0\0\0\x07\x06ios\x02"
CLICKS = messages(clicks(300))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ckpt"


def test_a_crash_just_after_starting_at_latest_skips_nothing(broker, path):
    topic, url = topic_with(broker, CLICKS, partitions=2)
    with running("learn", url, "-c", path, "--from", "latest") as learner:
        await_learned(learner, path, 0)
    write(broker, topic, CLICKS[:7], (0, 1))
    assert "Resuming" in run("learn", url, "-c", path, "--from", "latest", "--until-end").stderr
    assert learned(path) == 7


def test_a_topic_after_files_needs_a_start_which_is_fixed_before_the_files_are_read(broker, path, tmp_path):
    topic, url = topic_with(broker, CLICKS)
    archive = support.write(tmp_path / "archive.csv", clicks(300))
    assert "--from" in run("learn", archive, url, "-c", path, fails=True).stderr
    assert not path.exists()
    with running("learn", "-", url, "-c", path, "--from", "latest", *OFTEN, stdin=-1) as learner:
        learner.stdin.write(support.as_jsonl(clicks(20_000)))  # more than a pipe holds, so it has begun to read
        learner.stdin.flush()
        write(broker, topic, CLICKS[:5])
        learner.stdin.close()
        await_learned(learner, path, 20_005)
    assert learned(path) == 20_005


def test_a_slow_topic_is_saved_shown_and_committed(broker, path):
    topic, url = topic_with(broker, CLICKS, partitions=2)
    with running("learn", url, "-c", path, "--group", topic, *OFTEN) as learner:
        await_learned(learner, path, 300)
        with running("weights", path, "--watch") as watcher:
            for count in (300, 301, 302):
                assert any(f"; {count} records" in line for line in watcher.stdout)
                write(broker, topic, CLICKS[:1])
        await_learned(learner, path, 303)

        progress = next(line for line in learner.stderr if line.startswith("303 learned"))
        for text in (progress, run("status", path).stdout):
            assert "lag 0" in text and "answered" in text
        assert run_json("status", path)["sources"][url]["answered_at"] > read_checkpoint(path).saved_at
        learner.send_signal(signal.SIGINT)
        assert learner.wait(60) == 0
    with closing(KafkaConsumer(bootstrap_servers=broker.address, group_id=topic)) as consumer:
        assert [consumer.committed(TopicPartition(topic, number)) for number in (0, 1)] == [153, 150]


def test_status_shows_the_lag_of_a_learner_that_stopped_behind(broker, path):
    _, url = topic_with(broker, CLICKS + [AVRO] * 1500)
    stderr = run("learn", url, "-c", path, fails=True).stderr
    assert "--schema-registry" in stderr and "most records are rejected" in stderr
    assert "lag 1,500" in run("status", path).stdout


def test_seek_passes_a_flood_of_rejects(broker, path):
    _, url = topic_with(broker, CLICKS + [b"not json"] * 1500 + CLICKS)
    assert "seek" in run("learn", url, "-c", path, fails=True).stderr
    assert learned(path) == 300
    assert "(1,500) are skipped" in run("seek", path, url, "--to", "0=1800").stdout
    assert run_json("learn", url, "-c", path, "--until-end")["learned"] == 600


def test_a_wrong_label_can_be_corrected(broker, path):
    _, url = topic_with(broker, [message.replace(b"label", b"clicked") for message in CLICKS])
    assert "clicked" in run("learn", url, "-c", path, fails=True).stderr
    assert run_json("learn", url, "-c", path, "--label", "clicked", "--until-end")["learned"] == 300


def test_single_bad_messages_are_rejected_and_the_learner_goes_on(broker, path):
    topic, url = topic_with(broker, [AVRO, *CLICKS])
    odd = [b"", b"{", b"\xff\xfe", b"[1]", b"\n", CLICKS[0] + b"\n" + CLICKS[1], AVRO]
    with running("learn", url, "-c", path, *OFTEN) as learner:
        for count, message in enumerate([*odd, None], 301):
            write(broker, topic, [message, json.dumps(clicks(1)[0], indent=2).encode()])
            await_learned(learner, path, count)
        learner.terminate()
        assert learner.stderr.read().count("--schema-registry") == 2
    rejects = [json.loads(line) for line in path.with_name("model.ckpt.rejects.jsonl").read_text().splitlines()]
    assert [reject["offset"] for reject in rejects] == [0, *range(301, 315, 2)]
    assert (learned(path), run_json("status", path)["sources"][url]["tombstones"]) == (308, 1)


def test_seek_goes_on_after_lost_offsets_and_after_a_recreated_topic(broker, path):
    topic, url = topic_with(broker, CLICKS)
    command = ("learn", url, "-c", path, "--until-end")
    run(*command)
    write(broker, topic, CLICKS)
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 400})
    stderr = run(*command, fails=True).stderr
    assert "Retention deleted" in stderr and "300 to 399" in stderr
    follow_advice(stderr, path)
    assert run_json(*command)["learned"] == 500

    with broker.admin() as admin:
        admin.delete_topics([topic])
        wait_for(lambda: topic not in admin.list_topics())
    write(broker, broker.create_topic(topic), CLICKS * 3)
    stderr = run(*command, fails=True).stderr
    assert "recreated" in stderr
    follow_advice(stderr, path)
    assert run_json(*command)["learned"] == 1400


def test_a_batch_that_unpacks_past_the_limit_is_refused_and_can_be_skipped(broker, path):
    topic, url = topic_with(broker, CLICKS)
    write(broker, topic, [b" " * (65 << 20)], compression_type="zstd", message_max_bytes=100 << 20)
    write(broker, topic, [b" " * (9 << 20), *CLICKS], compression_type="zstd", message_max_bytes=100 << 20)
    stderr = run("learn", url, "-c", path, fails=True).stderr
    assert "Offsets 300 to 300" in stderr and "64 MiB" in stderr
    assert learned(path) == 300
    follow_advice(stderr, path)
    summary = run_json("learn", url, "-c", path, "--until-end")
    assert (summary["learned"], summary["rejected"]) == (600, 1)


def test_a_password_shows_nowhere(broker, path, tmp_path):
    url = broker.url(broker.create_topic(), "SASL_SSL")
    login = {
        "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "KAFKA_SSL_TRUSTSTORE_LOCATION": str(broker.certificate),
        "KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
        "KAFKA_SASL_USERNAME": USER,
    }
    config = ("--kafka-config", support.write(tmp_path / "client.properties", f"sasl.password={PASSWORD}"))
    results = [
        run("publish", "-", url, *config, env=login, input=support.as_jsonl(clicks(50))),
        run("learn", url, "-c", path, "--until-end", "--group", "secure", "--json", *config, env=login),
        run("seek", path, url, "--to", "earliest", *config, env=login),
        run("learn", url, "-c", path, env=login | {"KAFKA_SASL_PASSWORD": PASSWORD + "x"}, fails=True),
        run("learn", url.replace("//", f"//{USER}:{PASSWORD}@"), "-c", path, fails=True),
        run("status", path, "--json"),
    ]
    assert learned(path) == 50
    assert "user name or password" in results[3].stderr
    assert not any(PASSWORD in result.stdout + result.stderr for result in results)
    written = [file for file in tmp_path.rglob("*") if file.is_file() and file != config[1]]
    assert path in written and not any(PASSWORD.encode() in file.read_bytes() for file in written)


def test_memory_does_not_depend_on_the_backlog(broker, tmp_path):
    padded = messages(record | {"padding": "x" * 4000} for record in clicks(1000))
    topic, peaks = broker.create_topic(partitions=3), []
    for total, more in ((60_000, 60), (140_000, 80)):
        write(broker, topic, padded * more, range(3), compression_type="lz4")
        path = tmp_path / f"{total}.ckpt"
        with running("learn", broker.url(topic), "-c", path, "--ignore", "padding", *OFTEN) as learner:
            process, peak = psutil.Process(learner.pid), 0
            while learned(path) < total:
                assert learner.poll() is None
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
        peaks.append(peak)
    assert peaks[1] - peaks[0] < 80 << 20  # the backlog grew by 320 MB


@pytest.mark.parametrize("until_end", [[], ["--until-end"]])
@pytest.mark.parametrize("rare", ["CB", "ok"])
def test_a_positive_that_matches_nothing_saves_no_record(broker, tmp_path, rare, until_end):
    records = [{"x": n % 7, "status": rare if n % 60 == 59 else "ok"} for n in range(2000)]
    (topic, url), path = topic_with(broker, messages(records)), tmp_path / "m"
    command = ["learn", url, "-c", path, "--label", "status", "--checkpoint-every", "50", *until_end]
    with running(*command, "--positive", "chargeback") as learner:
        while repr(rare) not in (line := learner.stderr.readline()) or line.startswith("Rejected"):
            assert line
        assert "one class" in line or "nothing is saved" in line
        if rare == "ok" and not until_end:
            learner.terminate()
        assert learner.wait(30) == (rare == "CB" or bool(until_end))
    assert learned(path) == 0
    write(broker, topic, messages([{"x": 1, "status": "CB"}]))
    assert run_json(*command, "--positive", "CB", "--until-end")["learned"] == 2001
