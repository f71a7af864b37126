import os
import pickle
import random
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save

import stream_logreg
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal
from stream_logreg.jobs.recover import rollback
from stream_logreg.jobs.status import status_of
from tests.support import as_csv, as_jsonl, clicks, learn, run, write


@pytest.fixture
def saved(tmp_path):
    learn(write(tmp_path / "a.csv", clicks(200)), checkpoint=tmp_path / "m")
    return tmp_path / "m"


def test_the_file_is_plain_safetensors(saved):
    assert b'"settings"' in load_file(saved)["state"].tobytes()


def test_any_flipped_bit_or_cut_is_noticed(saved):
    good, chance = saved.read_bytes(), random.Random(0)
    for _ in range(300):
        bad, at = bytearray(good), chance.choice([chance.randrange(1200), chance.randrange(len(good))])
        bad[at] ^= 1 << chance.randrange(8)
        write(saved, bytes(chance.choice([bad, bad, good[:at]])))
        with pytest.raises(Refusal, match="damaged|not a stream-logreg checkpoint|newer format"):
            read_checkpoint(saved)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-10], "damaged"),
        (lambda good: good.replace(b'"version": "2"', b'"version": "3"'), "newer format version 3"),
        (lambda good: good.replace(b'"version": "2"', b'"version": "1"'), "damaged"),
        (lambda good: b"", "not a stream-logreg checkpoint"),
        (lambda good: as_csv(clicks(5)).encode(), "not a stream-logreg checkpoint"),
        (lambda good: pickle.dumps({}), "not a stream-logreg checkpoint"),
        (lambda good: save({"w": np.zeros(3)}), "not a stream-logreg checkpoint"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(tmp_path, saved, spoil, message):
    bad = spoil(saved.read_bytes())
    with pytest.raises(Refusal, match=message):
        learn(tmp_path / "a.csv", checkpoint=write(saved, bad))
    assert saved.read_bytes() == bad


def test_a_link_and_permissions_survive_a_save(tmp_path, saved):
    saved.chmod(0o600)
    (tmp_path / "link").symlink_to(saved)
    learn(write(tmp_path / "b.csv", clicks(100, seed=1)), checkpoint=tmp_path / "link")
    assert (read_checkpoint(saved).model.learned, saved.stat().st_mode & 0o777) == (300, 0o600)


@pytest.mark.parametrize(("make", "message"), [(os.mkdir, "is a folder"), (os.mkfifo, "is a device or a pipe")])
def test_only_a_file_is_replaced(tmp_path, make, message):
    make(tmp_path / "m")
    with pytest.raises(Refusal, match=message):
        learn(write(tmp_path / "a.csv", clicks(50)), checkpoint=tmp_path / "m")
    with pytest.raises(Refusal, match="no checkpoint"):
        read_checkpoint(tmp_path / "m")


@pytest.mark.parametrize("url", ["hdfs://host/m.ckpt", "https://user:secret@host/m.ckpt"])
def test_a_url_is_refused(tmp_path, url):
    source = write(tmp_path / "a.csv", clicks(50))
    learn(source, checkpoint=tmp_path / "m")
    before = set(tmp_path.iterdir())
    for command in (["learn", source, "-c", url], ["weights", url], ["predict", tmp_path / "m", url]):
        message = run(*command, cwd=tmp_path, fails=True).stderr
        assert url.partition("/")[0] + "//" in message and "secret" not in message
    with pytest.raises(Refusal, match="local file"):
        stream_logreg.learn(source).save(url)
    assert set(tmp_path.iterdir()) == before


def test_a_model_that_replaces_another_does_not_inherit_its_history(tmp_path):
    path, source = tmp_path / "m", write(tmp_path / "a.jsonl", "broken\n" + as_jsonl(clicks(500)))
    other = stream_logreg.learn(clicks(100, seed=1))

    def history():
        return [item["learned"] for item in status_of(read_checkpoint(path), path)["history"]]

    learn(source, checkpoint=path, every=100)
    before = history()
    stream_logreg.load(path).save(path)
    assert history() == before and len(before) > 3
    other.save(tmp_path / "other")
    for put_in_place in (lambda: other.save(path), lambda: shutil.copy(tmp_path / "other", path)):
        path.unlink()
        learn(source, checkpoint=path, every=100)
        put_in_place()
        assert history() == [100]
        with pytest.raises(Refusal, match="no earlier"):
            rollback(path)
    other.save(path)
    assert not (tmp_path / "m.history").exists() and list((tmp_path / "m.history.old").glob("*.ckpt"))
