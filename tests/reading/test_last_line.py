"""A last line with no line end may be whole, or cut in mid-write."""

import logging
import random

import pytest

from stream_logreg.errors import Refusal
from stream_logreg.jobs.seek import seek
from stream_logreg.settings import RunOptions
from tests.support import learn, weights, write

LINES = {
    "words.csv": "{y},{x:.2f},{browser}",
    "numbers.csv": "{y},{browser},{x:.2f}",
    "quoted.csv": '{y},{x:.2f},"note {n}, on {browser}"',
    "a.vw": "{y} |a x:{x:.2f} n:{n} |b {browser}",
    "a.libsvm": "{y} 1:{n} 2:{x:.2f} 3:{x:.3f}",
}


def text_of(name, count=500, seed=0):
    chance, browsers = random.Random(seed), ["chrome", "firefox", "safari"]
    rows = [(n, chance.randrange(2), chance.lognormvariate(2, 1), chance.choice(browsers)) for n in range(1, count + 1)]
    lines = [LINES[name].format(n=n, y=y, x=x, browser=browser) for n, y, x, browser in rows]
    return "\n".join(["label,a,b"] * name.endswith(".csv") + lines) + "\n"


@pytest.mark.parametrize("name", LINES)
def test_a_line_that_is_cut_anywhere_is_learned_once_it_is_whole(tmp_path, name):
    whole = text_of(name)
    expected = weights(learn(write(tmp_path / name, whole)))
    for end in range(whole.rindex("\n", 0, -1) + 2, len(whole) - 1):
        for _ in range(2):
            assert learn(write(tmp_path / name, whole[:end]), checkpoint=tmp_path / f"{end}").model.learned == 499
        assert weights(learn(write(tmp_path / name, whole), checkpoint=tmp_path / f"{end}")) == expected


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize("count", [20, 500])
def test_a_whole_line_is_learned(tmp_path, caplog, name, count):
    for seed in range(5):
        assert learn(write(tmp_path / name, text_of(name, count, seed).rstrip())).model.learned == count
    assert "cut short" not in caplog.text


def test_a_file_that_ends_where_a_buffer_does_waits_for_its_line_end(tmp_path, caplog):
    cut = ("label,x\n" + "".join(f"{n % 2},{n}\n" for n in range(10_000, 11_000)))[:4095].replace("x", "xy")
    assert learn(write(tmp_path / "a.csv", cut), checkpoint=tmp_path / "m").model.learned == 510
    assert "add a line end" in caplog.text
    assert learn(write(tmp_path / "a.csv", cut + "\n"), checkpoint=tmp_path / "m").model.learned == 511


def test_a_cut_that_can_not_be_seen_is_named_once_the_line_grows(tmp_path, caplog):
    caplog.set_level(logging.INFO, "stream_logreg")
    start = "label,x\n" + "".join(f"{n % 2},{n}\n" for n in range(300)) + "1,12"
    learn(path := write(tmp_path / "a.csv", start), checkpoint=tmp_path / "m")
    assert "taken to be whole" in caplog.text
    with pytest.raises(Refusal, match=r"Line 302 of .* cut short.\n.* --to 303` goes on after it"):
        learn(write(path, start + "3\n0,7\n"), checkpoint=tmp_path / "m")
    seek(tmp_path / "m", str(path), "303", RunOptions())
    assert learn(path, checkpoint=tmp_path / "m").model.learned == 302
