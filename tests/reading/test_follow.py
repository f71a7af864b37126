import gzip
import os
import shutil
import time

import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from tests.support import as_csv, as_jsonl, clicks, learn, learned, start, wait_for, weights, write

RECORDS = clicks(700)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def follow(tmp_path):
    learners = []

    def begin(source, every="50ms"):
        learners.append(start("learn", source, "--follow", "-c", tmp_path / "m", "--checkpoint-every", every))
        return learners[-1]

    yield begin
    for learner in learners:
        learner.kill()


def reaches(folder, learner, count):
    wait_for(lambda: learned(folder / "m") >= count or learner.poll() is not None)
    assert learner.poll() is None, learner.stderr.read()
    assert learned(folder / "m") == count


@pytest.mark.parametrize("as_text", [as_csv, as_jsonl])
def test_growth_half_lines_and_rotation_running_or_not(tmp_path, follow, as_text):
    def rows(first, stop):
        return as_text(RECORDS[:stop]).removeprefix(as_text(RECORDS[:first]))

    write(tmp_path / "log.9", as_text(clicks(50, seed=9)))  # rotated before we began
    log = write(tmp_path / "log", as_text(RECORDS[:100]) + rows(100, 200)[:10])
    learner = follow(log)
    reaches(tmp_path, learner, 100)
    append(log, rows(100, 200)[10:])
    reaches(tmp_path, learner, 200)

    append(log, rows(200, 300))
    log.rename(tmp_path / "log.1")
    write(log, as_text(RECORDS[300:400]))
    reaches(tmp_path, learner, 400)

    learner.kill()
    learner.wait()
    append(log, rows(400, 500))
    log.rename(tmp_path / "log.2")
    write(log, as_text(RECORDS[500:600]))
    learner = follow(log)
    reaches(tmp_path, learner, 600)

    shutil.copy(log, tmp_path / "log.3")
    write(log, as_text(RECORDS[600:]))
    reaches(tmp_path, learner, 700)
    learner.terminate()
    assert learner.wait() == 0
    assert weights(tmp_path / "m") == weights(learn(write(tmp_path / "all.jsonl", RECORDS)))


def test_new_files_in_a_folder(tmp_path, follow):
    (tmp_path / "drop").mkdir()
    learner = follow(tmp_path / "drop")
    for number in range(3):
        write(tmp_path / "drop" / f"{number}.csv", RECORDS[100 * number : 100 * number + 100])
        reaches(tmp_path, learner, 100 * number + 100)


def rotate(log, records, keep=9):
    """As logrotate does, with every copy but the newest compressed. The old ones were last written a while ago."""
    for number in range(keep, 1, -1):
        if (old := log.with_name(f"log.{number}.gz")).exists():
            old.rename(log.with_name(f"log.{number + 1}.gz"))
    if (newest := log.with_name("log.1")).exists():
        packed = write(log.with_name("log.2.gz"), gzip.compress(newest.read_bytes()))
        shutil.copystat(newest, packed)
    log.with_name(f"log.{keep + 1}.gz").unlink(missing_ok=True)
    log.rename(newest)
    write(log, as_jsonl(records))
    time.sleep(0.02)


def killed(learner):
    learner.kill()
    learner.wait()


def test_a_rotation_and_a_kill_before_any_record_is_saved(tmp_path, follow):
    log = write(tmp_path / "log", as_jsonl(clicks(50, seed=9)))
    rotate(log, RECORDS[:500])
    learner = follow(log, every="1h")
    wait_for((tmp_path / "m").exists)
    rotate(log, RECORDS[500:600])
    killed(learner)
    assert learned(tmp_path / "m") == 0
    reaches(tmp_path, follow(log), 600)


def test_copies_are_read_when_the_last_known_one_has_aged_out(tmp_path, follow):
    log = write(tmp_path / "log", as_jsonl(RECORDS[:100]))
    learn(log, checkpoint=tmp_path / "m")
    for first in (100, 200, 300):
        rotate(log, RECORDS[first : first + 100], keep=2)
    reaches(tmp_path, follow(log), 400)


def test_it_stops_once_when_a_log_went_before_it_was_read_to_its_end(tmp_path, follow):
    log = write(tmp_path / "log", as_jsonl(RECORDS[:100]))
    reaches(tmp_path, learner := follow(log), 100)
    killed(learner)
    append(log, as_jsonl(RECORDS[100:200]))
    for first in (200, 300, 400):
        rotate(log, RECORDS[first : first + 100], keep=2)
    learner = follow(log)
    assert learner.wait(60) == 75 and "after line 100 is lost" in learner.stderr.read()
    assert learned(tmp_path / "m") == 400
    learner = follow(log)
    append(log, as_jsonl(RECORDS[500:600]))
    time.sleep(4)
    reaches(tmp_path, learner, 500)


def test_small_logs_that_are_equal_and_dated_names(tmp_path, follow):
    text = as_jsonl([{"x": 1, "label": 0}, {"x": 2, "label": 1}])
    log = write(tmp_path / "app.log", text)
    reaches(tmp_path, learner := follow(log), 2)
    for day in (1, 2):
        log.rename(tmp_path / f"app-2026-03-0{day}.log")
        write(log, text)
        reaches(tmp_path, learner, 2 + 2 * day)
    killed(learner)
    append(log, text)
    reaches(tmp_path, follow(log), 8)


def test_a_future_date_or_a_missing_last_line_end_holds_nothing_back(tmp_path, follow):
    (folder := tmp_path / "drop").mkdir()
    os.utime(write(folder / "1.csv.gz", gzip.compress(as_csv(RECORDS[:100]).encode())), (4e9, 4e9))
    write(folder / "2.csv", as_csv(RECORDS[100:101]).rstrip())
    write(folder / "3.jsonl", as_jsonl(RECORDS[200:300]).rstrip())
    os.utime(write(folder / "4.csv", as_csv(RECORDS[300:400]).rstrip()), (1e9, 1e9))
    half = write(folder / "0.jsonl", as_jsonl(RECORDS[400:402])[:-9])
    reaches(tmp_path, learner := follow(folder), 302)
    append(half, as_jsonl(RECORDS[400:402])[-9:])
    reaches(tmp_path, learner, 303)
    assert read_checkpoint(tmp_path / "m").rejected == 0
