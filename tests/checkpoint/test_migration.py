"""A checkpoint that a release wrote opens whole, predicts as it did, and resumes."""

import csv
import io
import json
import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from stream_logreg.checkpoint import file
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint
from stream_logreg.jobs.status import status_of
from tests.checkpoint.upgrades import ARCHIVES, assert_same_model, unpacked
from tests.support import clicks, learn, run, run_json, write

CASES = ["default", "crosses", "l1", "alpha", "text", "vw", "parquet", "topic", "join", "alarm", "shuffle"]
each_release = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)


def shown(path):
    checkpoint = read_checkpoint(path)
    return status_of(checkpoint, path), checkpoint.weights().as_dict()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "case"


def test_every_earlier_version_has_its_cases():
    assert [archive.name for archive in ARCHIVES] == [f"version-{number}.tar.xz" for number in range(1, file.VERSION)]


@each_release
@pytest.mark.parametrize("case", CASES)
def test_it_opens_whole_and_predicts_the_same(archive, case, folder):
    expected = unpacked(archive, case, folder)
    status, weights = shown(folder / "m.ckpt")
    assert_same_model(status, weights, expected["before"])
    for name in ("log_loss", "auc", "recent", "alarms", "pinned", "saved_at"):
        assert status[name] == expected["before"]["status"][name]
    assert status["settings"].items() >= expected["before"]["status"]["settings"].items()
    rows = csv.DictReader(io.StringIO(run("predict", "m.ckpt", expected["probe"], cwd=folder).stdout))
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected["probabilities"], abs=1e-6)


def test_version_1_opens_with_options_of_the_types_that_python_gave_it(folder, monkeypatch):
    unpacked(ARCHIVES[0], "default", folder)
    odd, migrated = {"max_features": 1e6, "shuffle": 1}, file.migrated
    monkeypatch.setattr(
        file, "migrated", lambda old, version: migrated(old | {"settings": old["settings"] | odd}, version)
    )
    settings = read_checkpoint(folder / "m.ckpt").settings
    assert repr((settings.max_features, settings.shuffle)) == "(1000000, True)"


@each_release
@pytest.mark.parametrize("case", sorted(set(CASES) - {"topic", "shuffle"}))
def test_it_resumes_to_the_model_that_its_release_would_have(archive, case, folder):
    expected = unpacked(archive, case, folder)
    run("learn", *expected["resume"], "-c", "m.ckpt", cwd=folder)
    assert_same_model(*shown(folder / "m.ckpt"), expected["after"])
    assert expected["after"]["status"]["learned"] > expected["before"]["status"]["learned"]


@each_release
def test_half_a_shuffle_is_finished_with_each_record_once(archive, folder):
    expected = unpacked(archive, "shuffle", folder)
    before = read_checkpoint(folder / "m.ckpt").model.learned
    after = learn(folder / "log.jsonl", checkpoint=folder / "m.ckpt")
    assert 0 < before < after.model.learned + after.zero_weight == expected["after"]["status"]["learned"]
    # The weights add up only if no record came twice in place of another.
    weights = [json.loads(line)["w"] for line in (folder / "log.jsonl").read_text().splitlines() if line != "broken"]
    labels = [json.loads(line)["label"] for line in (folder / "log.jsonl").read_text().splitlines() if line != "broken"]
    assert after.model.lifetime[["weight", "positives"]].item() == (sum(weights), np.dot(weights, labels))


@each_release
def test_an_alarm_can_be_rolled_back_into_the_old_history(archive, folder):
    expected = unpacked(archive, "alarm", folder)["before"]["status"]
    run("learn", "log.jsonl", "-c", "m.ckpt", cwd=folder)
    saves = {item["saved_at"]: item["learned"] for item in run_json("status", "m.ckpt", cwd=folder)["history"]}
    assert expected["pinned"] in saves
    run("rollback", "m.ckpt", cwd=folder)
    status = run_json("status", "m.ckpt", cwd=folder)
    assert (status["learned"], status["alarms"]) == (saves[expected["pinned"]], [])


ORIGIN = ["field", "partner", "reading"]


@each_release
@pytest.mark.parametrize("case", ["default", "crosses", "text", "vw", "join"])
def test_each_old_feature_is_given_the_field_that_learning_gives_it(archive, case, folder):
    expected = unpacked(archive, case, folder)
    old = read_checkpoint(folder / "m.ckpt")
    (folder / "m.ckpt").unlink()
    write_checkpoint(folder / "m.ckpt", replace(old, model=Checkpoint.new({}).model, positions={}, gaps=None))
    run("learn", *expected["resume"], "-c", "m.ckpt", cwd=folder)
    new = read_checkpoint(folder / "m.ckpt").model
    origins = dict(zip(new.keys.tolist(), new.slots[ORIGIN].tolist(), strict=True))
    assert [origins[key] for key in old.model.keys.tolist()] == old.model.slots[ORIGIN].tolist()


@pytest.mark.parametrize("part", ["settings", "description"])
def test_what_a_later_release_added_is_named(tmp_path, monkeypatch, part):
    checkpoint, to_builtins = learn(write(tmp_path / "a.csv", clicks(50))), msgspec.to_builtins

    def with_more(*arguments, **options):
        state = to_builtins(*arguments, **options)
        return state | {part: state[part] | {"momentum": 0.9}}

    monkeypatch.setattr(msgspec, "to_builtins", with_more)
    write_checkpoint(tmp_path / "m", checkpoint)
    assert re.search("momentum.* Upgrade", run("weights", tmp_path / "m", fails=True).stderr)
