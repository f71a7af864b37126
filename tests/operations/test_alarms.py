"""From an alarm to the operator's answer."""

import shutil
import signal
import subprocess

import pytest

from stream_logreg.checkpoint.watch import Watcher, read_to_score
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.jobs.recover import rollback
from tests.operations.feeds import feed, learn_live, learned_when_pinned, status, subjects
from tests.support import as_jsonl, learn, learned, run, start, wait_for, weights, write


def lines(*arguments, **options):
    return as_jsonl(feed(*arguments, **options).to_pylist())


def test_a_night_with_a_broken_feed(tmp_path):
    path, log = tmp_path / "model.ckpt", write(tmp_path / "log.jsonl", lines(10_000))
    sample = write(tmp_path / "sample.jsonl", lines(5))
    command = "learn", log, "--follow", "-c", path, "--checkpoint-every", "1000"
    learner = start(*command)
    try:
        wait_for(lambda: learned(path) == 10_000)
        healthy = run("predict", path, sample).stdout
        with log.open("a") as file:
            file.write(lines(5000, seed=1, label=False))
        wait_for(lambda: learned(path) == 15_000)
        learner.kill()
        assert "ALARM: The positive class vanished" in learner.communicate()[1]

        learner = start(*command)
        with log.open("a") as file:
            file.write(lines(30_000, seed=2, label=False))
        wait_for(lambda: learned(path) == 45_000)
        shown = run("status", path).stdout
        assert shown.startswith("ALARM") and "under alarm" in shown
        under_alarm = run("predict", path, sample)
        assert under_alarm.stdout == healthy and "under an alarm" in under_alarm.stderr
        assert "locked" in run("rollback", path, fails=True).stderr

        watcher = Watcher(path)
        assert watcher.checkpoint.model.learned == 10_000
        assert "Accepted" in run("accept", path).stdout
        assert watcher.refresh() and watcher.checkpoint.model.learned == 45_000
        assert status(path)["alarms"] == [] and status(path)["pinned"] is None

        with log.open("a") as file:
            file.write(lines(1000, seed=3, label=False))
        wait_for(lambda: learned(path) == 46_000)
        assert not status(path)["history"][-1]["under_alarm"]
        learner.send_signal(signal.SIGTERM)
        assert "accepted" in learner.communicate(timeout=120)[1]
    finally:
        learner.kill()
        learner.wait()


def test_a_pipe_is_guarded_and_field_names_stay_text(tmp_path):
    path, good = tmp_path / "model.ckpt", lines(10_000).replace("price", "\\u001b[2Jprice")
    text = good + lines(4000, without=["price"])
    result = run("learn", "-", "-c", path, "--checkpoint-every", "2000", input=text)
    shown = run("status", path, stdin=subprocess.DEVNULL).stdout
    assert "price' vanished" in result.stderr and "price' vanished" in shown
    assert "\x1b" not in result.stderr + shown


@pytest.mark.parametrize("saved", [False, True])
def test_a_crash_in_the_save_that_marks_loses_neither_alarm_nor_pin(tmp_path, monkeypatch, saved):
    path, save = tmp_path / "model.ckpt", CheckpointWriter.save
    learn_live(path, feed(10_000))

    def crash(store, checkpoint):
        if saved:
            save(store, checkpoint)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(CheckpointWriter, "save", crash)
        learn_live(path, feed(5000, label=False))
    assert read_to_score(path).model.learned == 10_000
    found = learn_live(path, feed(5000, seed=1, label=False))
    assert subjects(found) == ["the positive class"] and learned_when_pinned(found) == 10_000


def test_a_marked_checkpoint_without_its_history_is_not_scored(tmp_path):
    learn_live(tmp_path / "model.ckpt", feed(10_000), feed(5000, label=False))
    copy = shutil.copy(tmp_path / "model.ckpt", tmp_path / "copy.ckpt")
    with pytest.raises(Refusal, match="stream-logreg accept"):
        read_to_score(copy)


def test_a_rollback_lifts_the_alarm_and_the_guard_goes_on(tmp_path):
    path = tmp_path / "model.ckpt"
    learn_live(path, feed(10_000))
    learn_live(path, feed(5000, without=["price"]), every=1000)
    watcher = Watcher(path)
    assert "5,000 records learned since are skipped" in rollback(path)
    assert watcher.refresh() and not status(path)["alarms"]

    found = learn_live(path, feed(1000, seed=1), feed(5000, without=["price"]))
    pinned = next(entry for entry in found["history"] if entry["saved_at"] == found["pinned"])
    assert 10_900 < pinned["learned"] <= 11_000 and not pinned["undone"]  # not the faulty one that also had 11,000


@pytest.mark.parametrize(("fault", "lost"), [({"label": False}, 40), ({"without": ["price"]}, 100)])
def test_a_rollback_keeps_the_good_records_of_a_pipe(tmp_path, fault, lost):
    path, good = tmp_path / "model.ckpt", lines(80_000)
    run("learn", "-", "-c", path, input=good + lines(10_000, seed=1, **fault))
    run("rollback", path)
    assert 80_000 - lost <= (count := learned(path)) <= 80_000
    assert weights(path) == weights(learn(write(tmp_path / "good.jsonl", "".join(good.splitlines(True)[:count]))))


def test_a_checkpoint_that_was_rebuilt_has_its_position_and_counts(tmp_path):
    path, text = tmp_path / "model.ckpt", lines(9000) + "{broken\n" + lines(300, seed=2) + lines(5000, label=False)
    log = write(tmp_path / "log.jsonl", text + "{broken\n")
    with start("learn", log, "--follow", "-c", path) as learner:
        wait_for(lambda: learned(path) == 14_300)
        learner.terminate()
    faulty = weights(path)
    rollback(path, skip=False)
    assert 9250 < learned(path) <= 9300 and status(path)["rejected"] == 1
    again = learn(log, checkpoint=path)
    assert (weights(again), again.rejected) == (faulty, 2)
