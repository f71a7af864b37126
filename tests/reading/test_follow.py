import shutil

import pytest

from tests.support import as_csv, as_jsonl, clicks, learn, learned, start, wait_for, weights, write

RECORDS = clicks(700)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def follow(tmp_path):
    learners = []

    def begin(source):
        learners.append(start("learn", source, "--follow", "-c", tmp_path / "m", "--checkpoint-every", "50ms"))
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
