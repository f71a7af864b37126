import random
import resource
import signal
import time

import pytest

from tests.support import as_jsonl, clicks, learn, learned, run, run_json, start, wait_for, weights, write

COUNT = 150_000


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    records = clicks(COUNT, sites=5000)
    for record in records[::1000]:
        record["label"] = "pending"
    return write(tmp_path_factory.mktemp("log") / "log.jsonl", records)


def test_twenty_kills_change_no_bit(tmp_path, log):
    path, chance = tmp_path / "m", random.Random(0)
    options = {"max_features": 2000, "bins": True, "l1": 1e-4}
    command = ["learn", log, "-c", path, "--max-features", 2000, "--bins", "--l1", 1e-4]
    for _ in range(20):
        before = learned(path)
        learner = start(*command, "--checkpoint-every", chance.randint(3, 20))
        wait_for(lambda before=before: learned(path) > before + 100)
        time.sleep(chance.random() / 20)
        learner.kill()
        assert learner.wait() == -signal.SIGKILL
    found, unbroken = run_json(*command), learn(log, **options)
    assert weights(path) == weights(unbroken)
    assert found | {"saved_at": None} == unbroken.summary()
    assert len((tmp_path / "m.rejects.jsonl").read_text().splitlines()) == found["rejected"] == COUNT // 1000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_what_was_learned(tmp_path, number):
    learner = start("learn", "-", "-c", tmp_path / "m", stdin=-1)
    learner.stdin.write(as_jsonl(clicks(100)) + "junk\n" + as_jsonl(clicks(5)))
    learner.stdin.flush()
    while "Rejected stdin line 101" not in (line := learner.stderr.readline()):
        assert line
    for _ in range(20):  # `timeout` signals the process, and then its group
        learner.send_signal(number)
        time.sleep(0.0005)
    assert learner.wait(30) == 0
    assert learned(tmp_path / "m") >= 100


def test_a_second_learner_is_refused_and_readers_are_not(tmp_path, log):
    first = start("learn", log, "-c", tmp_path / "m", "--follow", "--checkpoint-every", "50ms")
    try:
        wait_for(lambda: learned(tmp_path / "m"))
        assert "another learner" in run("learn", log, "-c", tmp_path / "m", fails=True).stderr
        (tmp_path / "m.lock").unlink()
        assert "another learner" in run("learn", log, "-c", tmp_path / "m", fails=True).stderr
        run("learn", write(tmp_path / "few.jsonl", clicks(50)), "-c", tmp_path / "other")
        assert run_json("status", tmp_path / "m")["learned"] > 0
    finally:
        first.kill()


def test_a_failed_write_leaves_the_last_good_file(tmp_path, log):
    learn(write(tmp_path / "a.jsonl", clicks(100, seed=1)), checkpoint=tmp_path / "m")
    good = (tmp_path / "m").read_bytes()
    learn(log)  # so that nothing is left to compile under the limit

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) + 1000, len(good) + 1000))

    result = run("learn", log, "-c", tmp_path / "m", fails=True, preexec_fn=fill_disk)
    assert "Could not save" in result.stderr
    assert (tmp_path / "m").read_bytes() == good
    assert not list(tmp_path.glob("*.tmp"))
