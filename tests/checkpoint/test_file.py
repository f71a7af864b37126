import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.errors import Refusal
from tests.support import as_csv, clicks, learn, weights, write

RELEASED = sorted((Path(__file__).parent / "released").glob("version-*"))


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
        (lambda good: good.replace(b'"version": "1"', b'"version": "2"'), "newer format version 2"),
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


def released_records(count):
    """Made without a random generator, whose stream a library may change."""
    return [
        {"x": n * 37 % 101 / 7, "site": f"s{n * n % 13}", "note": f"Word{n % 3} é", "label": int(n * 7 % 5 < 2)}
        for n in range(count)
    ]


RELEASED_OPTIONS = {"text": ["note"], "bins": True, "cross": ["site,note"], "l1": 1e-4}


def test_released_checkpoints_open_whole_and_resume(tmp_path):
    """Each was learned from the first 200 of these records. The keys, the scales and the position must all hold."""
    source = write(tmp_path / "log.jsonl", released_records(300))
    assert RELEASED
    for path in RELEASED:
        resumed = learn(source, checkpoint=write(tmp_path / path.name, path.read_bytes()))
        assert resumed.model.learned == 300
        assert weights(resumed) == pytest.approx(weights(learn(source, **RELEASED_OPTIONS)), abs=1e-9)
