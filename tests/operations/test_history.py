"""Earlier checkpoints: keeping, querying and restoring them."""

import errno
import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.history import MOST_KEPT, History, least_missed
from stream_logreg.checkpoint.times import item_at, parse_past_time, show_time
from stream_logreg.errors import Refusal
from stream_logreg.jobs.past import moves
from stream_logreg.jobs.recover import rollback
from tests.operations.feeds import feed, learn_live, learned_when_pinned, status
from tests.support import clicks, learn, learned, run, run_json, weights, write


@pytest.fixture
def past(tmp_path):
    """A checkpoint that has learned two files, and its weights after each."""
    path = tmp_path / "model.ckpt"
    later = [record | {"label": int(record["device"] == "ios")} for record in clicks(2000, seed=1, sites=60)]
    files = write(tmp_path / "1.jsonl", clicks(3000)), write(tmp_path / "2.jsonl", later)
    first, second = (weights(learn(file, checkpoint=path)) for file in files)
    when = show_time(status(path)["history"][0]["saved_at"])
    return SimpleNamespace(path=path, files=files, first=first, second=second, when=when)


def test_the_history_is_bounded_and_each_entry_describes_its_file(tmp_path):
    path = tmp_path / "model.ckpt"
    found = learn_live(path, feed(6000), every=100)["history"]
    assert len(found) == MOST_KEPT + 1
    assert len(list((tmp_path / "model.ckpt.history").iterdir())) == 2 * MOST_KEPT
    for entry in found[:-1]:
        summary = read_checkpoint(History(path).file(entry["saved_at"])).summary()
        assert (summary["learned"], summary["log_loss"]) == (entry["learned"], entry["log_loss"])


def test_thinning_leaves_a_checkpoint_of_about_any_age():
    times = []
    for now in range(30, 7 * 86400, 30):
        times.append(now)
        if len(times) > MOST_KEPT:
            times.remove(least_missed(times, pinned=[3000]))
    ages = now + 30 - np.array(times)
    assert {30, 3000} <= set(times)
    assert (ages[:-1] / ages[1:]).max() < 4


def test_a_save_links_the_old_checkpoint_and_does_not_copy_it(past):
    before, saved_at = past.path.stat().st_ino, status(past.path)["saved_at"]
    learn_live(past.path, feed(10, without=["site"]))
    assert History(past.path).file(saved_at).stat().st_ino == before


def test_without_hard_links_it_is_copied(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    learn_live(tmp_path / "model.ckpt", feed(10_000), feed(5000, label=False), every=5000)
    rollback(tmp_path / "model.ckpt")
    assert 0 < learned(tmp_path / "model.ckpt") <= 10_000


def test_on_a_full_disk_the_history_gives_way_but_for_the_pin(tmp_path, monkeypatch):
    path = tmp_path / "model.ckpt"
    learn_live(path, feed(10_000), feed(5000, without=["price"]), every=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))
    found = learn_live(path, feed(100))
    assert len(found["history"]) == 3 and learned_when_pinned(found) == 10_000


def test_a_new_model_sets_the_old_history_aside(past):
    past.path.unlink()
    assert len(learn_live(past.path, feed(100))["history"]) == 1
    assert list(past.path.with_name("model.ckpt.history.old").glob("*.ckpt"))


def test_weights_at_and_since(past):
    assert past.when in run("status", past.path).stdout
    then = run_json("weights", past.path, "--at", past.when)
    assert then["weights"] | {"": then["intercept"]} == past.first
    moved = run_json("weights", past.path, "--since", "1d")["moves"]
    assert next(iter(moved)) == "device=ios"
    changes = {name: weight - past.first.get(name, 0) for name, weight in past.second.items() if name}
    assert {name: move["change"] for name, move in moved.items()} == changes
    assert "device=ios" in run("weights", past.path, "--since", past.when, "--match", "device").stdout
    assert "goes back to" in run("weights", past.path, "--at", "1d", fails=True).stderr


def test_a_feature_that_has_gone_moves_to_zero(past):
    earlier = read_checkpoint(History(past.path).file(status(past.path)["history"][0]["saved_at"]))
    (move,) = moves(read_checkpoint(past.path), earlier, None, "site=s55")
    assert (move.name, move.before, move.after) == ("site=s55", past.second["site=s55"], 0)


@pytest.mark.parametrize("command", [["status"], ["weights", "--since", "1d"], ["accept"], ["rollback"]])
def test_the_operators_commands_start_without_the_compiler(past, command):
    imports = run(*command, past.path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "numpy" in imports and "numba" not in imports


def test_a_time_names_the_checkpoint_that_it_was_shown_for():
    entries = [SimpleNamespace(saved_at=1.8e9 + n * 0.0137) for n in range(300)]
    for entry in entries:
        for text in (show_time(entry.saved_at), json.dumps(entry.saved_at)):
            assert item_at(entries, parse_past_time(text, "--at")) is entry
    with pytest.raises(Refusal, match="--at takes"):
        parse_past_time("nan", "--at")


def test_rereading_after_a_rollback_gives_the_same_model(past):
    assert "2,000 records learned since will be read again" in run("rollback", past.path).stdout
    assert weights(past.path) == past.first
    assert weights(learn(*past.files, checkpoint=past.path)) == past.second


def test_skipping_after_a_rollback_reads_nothing_again(past):
    assert "are skipped" in run("rollback", past.path, "--to", past.when, "--skip").stdout
    assert weights(learn(*past.files, checkpoint=past.path)) == past.first


def test_a_rollback_can_be_undone(past):
    latest = show_time(status(past.path)["saved_at"])
    rollback(past.path)
    rollback(past.path, latest)
    assert weights(past.path) == past.second


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_lost_checkpoint_is_rolled_back_and_nothing_is_missed(past, harm):
    harm(past.path)
    with pytest.raises(Refusal, match="--skip"):
        rollback(past.path, skip=True)
    rollback(past.path)
    assert weights(learn(*past.files, checkpoint=past.path)) == past.second


def test_a_damaged_earlier_checkpoint_is_not_restored(past):
    file = History(past.path).file(status(past.path)["history"][0]["saved_at"])
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(Refusal, match="damaged"):
        rollback(past.path)
    assert weights(past.path) == past.second


def test_a_clock_that_steps_back_does_not_reorder_the_history(tmp_path, monkeypatch):
    path, now = tmp_path / "model.ckpt", time.time
    for number, step in enumerate([0, 0, -3600, -3600, -7200, 0]):
        monkeypatch.setattr(time, "time", lambda step=step: now() + step)
        learn(write(tmp_path / "a.jsonl", clicks(100, seed=number)), checkpoint=path)
    assert [item["learned"] for item in status(path)["history"]] == [100, 200, 300, 400, 500, 600]
    third = show_time(status(path)["history"][2]["saved_at"])
    monkeypatch.setattr(time, "time", lambda: now() - 9000)
    for count in (500, 400, 300, 200):
        rollback(path)
        assert learned(path) == count
    learn(write(tmp_path / "a.jsonl", clicks(1000, seed=9)), checkpoint=path)
    rollback(path)
    assert learned(path) == 200
    rollback(path, third)
    assert learned(path) == 300
