import json
import re
import shlex

import httpx
import pytest

import stream_logreg
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import History, HistoryItem
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.stores.objects import location
from tests.lake.proxy import upload
from tests.lake.test_partitions import lake
from tests.support import ROOT, as_jsonl, clicks, learn, run, run_json, start, wait_for, weights, write


@pytest.fixture
def path(prefix):
    return location(f"{prefix}/models/clicks.ckpt")


def test_the_commands_and_the_library_need_no_disk(tmp_path, path, monkeypatch):
    source = write(tmp_path / "a.jsonl", as_jsonl(clicks(3000)) + "broken\n")
    monkeypatch.chdir(tmp_path)
    run("learn", source, "-c", path, "--checkpoint-every", 1000)
    assert [each.name for each in tmp_path.iterdir()] == ["a.jsonl"]
    assert json.loads(location(f"{path}.rejects.jsonl").read_bytes())["line"] == 3001
    status, expected = run_json("status", path), learn(source)
    assert status["state"] == "finished" and [each["learned"] for each in status["history"]][:2] == [1000, 2000]
    assert run_json("weights", path)["weights"] == expected.weights().as_dict()["weights"]
    assert run_json("evaluate", path, source, "--against", path)["records"] == 3000

    run("rollback", path)
    assert read_checkpoint(path).model.learned == 2000
    model = stream_logreg.learn(source, str(path))
    assert weights(read_checkpoint(path)) == weights(expected)
    assert stream_logreg.load(str(path)).weights == model.weights

    stream_logreg.learn(clicks(10)).save(str(path))
    assert not History(path).items() and location(f"{path}.history.old").glob("*.ckpt")


def test_of_two_learners_one_stops_and_no_save_is_overwritten(tmp_path, path):
    sources = [write(tmp_path / f"{seed}.jsonl", clicks(500, seed)) for seed in range(3)]
    for source in sources[:2]:  # when both make it, and when both resume it
        with CheckpointWriter(path) as late:
            checkpoint = late.read() or learn(sources[2])
            run("learn", source, "-c", path)
            theirs = path.read_bytes()
            for step in (late.make_way_for, late.save):
                with pytest.raises(PassingRefusal, match="another learner"):
                    step(checkpoint)
        assert path.read_bytes() == theirs


def test_a_reader_makes_one_request(tmp_path, proxy, path):
    learn(write(tmp_path / "a.jsonl", clicks(100)), checkpoint=path)
    proxy.seen.clear()
    assert read_checkpoint(path).model.learned == 100
    assert [method for method, _, _ in proxy.seen] == ["GET"]


def test_anothers_save_does_not_go_into_the_history_as_ones_own(tmp_path, path):
    learn(write(tmp_path / "a.jsonl", clicks(100)), checkpoint=path)
    with CheckpointWriter(path) as late:
        own = HistoryItem.of(late.read())
        learn(write(tmp_path / "b.jsonl", clicks(100, seed=1)), checkpoint=path)
        with pytest.raises(PassingRefusal, match="another learner"):
            late.history.keep(own, ())
    assert read_checkpoint(History(path).file(own.saved_at)).model.learned == 100


def test_racing_learners_lose_nothing(tmp_path, path):
    sources = [write(tmp_path / f"{seed}.jsonl", clicks(4000, seed)) for seed in range(2)]
    learners = [start("learn", source, "-c", path, "--checkpoint-every", 100) for source in sources]
    assert sorted(learner.wait() for learner in learners) == [0, 75]
    history = History(path)
    assert all(read_checkpoint(history.file(each.saved_at)).saved_at == each.saved_at for each in history.items())
    assert learn(*sources, checkpoint=path).model.learned == 8000


def test_a_save_whose_answer_is_lost_is_not_taken_for_anothers(tmp_path, proxy, path):
    answers = iter([True, False] * 100)
    proxy.cuts = lambda method, name: method == "PUT" and name.endswith("clicks.ckpt") and next(answers)
    assert learn(write(tmp_path / "a.jsonl", clicks(300)), checkpoint=path, every=100).model.learned == 300
    assert read_checkpoint(path).model.learned == 300


def test_a_store_that_ignores_conditions_is_refused(tmp_path, proxy, path):
    proxy.ignores_conditions = True
    with pytest.raises(Refusal, match="ignores conditional writes"):
        learn(write(tmp_path / "a.jsonl", clicks(100)), checkpoint=path)
    assert not path.exists()


def test_damaged_deleted_and_foreign_objects(tmp_path, path):
    source = write(tmp_path / "a.jsonl", clicks(300))
    learn(source, checkpoint=path, every=100)
    path.write_bytes(path.read_bytes()[:-9])
    assert "is damaged" in run("weights", path, fails=True).stderr
    path.unlink()
    assert "its history is there" in run("status", path, fails=True).stderr
    run("rollback", path)
    assert learn(source, checkpoint=path).model.learned == 300
    path.write_bytes(b"name,age\n")
    with pytest.raises(Refusal, match="not a stream-logreg checkpoint"):
        learn(source, checkpoint=path)


def test_a_server_follows_it_through_an_alarm_and_an_outage(tmp_path, store, path):
    healthy = clicks(30_000)
    run("learn", "-", "-c", path, input=as_jsonl(healthy[:20_000]))
    server = start("serve", path, "--port", 0)
    try:
        address = next(filter(None, (re.search(r"http://[\d.:]+", line) for line in server.stderr)))[0]

        def status():
            return httpx.get(f"{address}/status", timeout=30).json()

        swapped = [record | {"label": 1 - record["label"]} for record in healthy[20_000:]]
        run("learn", "-", "-c", path, input=as_jsonl(swapped))
        wait_for(lambda: status()["learned"] == 30_000)
        assert status()["state"] == "alarm" and status()["serving"]["learned"] <= 20_000
        run("accept", path)
        wait_for(lambda: status()["serving"]["learned"] == 30_000)

        store.kill()
        wait_for(lambda: "does not answer" in status()["why"])
        assert httpx.post(f"{address}/predict", json=healthy[0]).status_code == 200
        store.start()
        wait_for(lambda: status()["state"] == "finished")
    finally:
        server.terminate()
        server.wait()


def test_the_manuals_example(tmp_path, prefix):
    records = [each | {"date": f"2026-0{2 + number % 2}-01"} for number, each in enumerate(clicks(2000))]
    upload(lake(tmp_path / "lake", records, "date"), f"{prefix}/lake/clicks")
    line = re.search(r"stream-logreg (learn .*)", (ROOT / "docs" / "lakes.md").read_text())[1]
    assert run_json(*shlex.split(line.replace("s3://", f"{prefix}/")))["learned"] == 1000
