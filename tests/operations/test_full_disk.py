"""On a small file system that has no byte free."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import MISSING, clicks, learn, learned, program, run, weights, write


@pytest.fixture
def disk(tmp_path):
    """It is mounted in a namespace of its own, which takes no privilege."""
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4m small "$0" && echo mounted && exec cat'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"{MISSING}user namespaces")  # even in CI, since no install can change that
        yield Disk(holder.pid, folder)


class Disk:
    def __init__(self, pid, folder):
        self._enter = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
        self.checkpoint, self.seen = folder / "m", Path(f"/proc/{pid}/root{folder}")

    def run(self, *arguments, fails=False):
        return run(*arguments, fails=fails, before=self._enter).stderr

    def fill(self):
        with suppress(OSError), (self.seen / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        assert os.statvfs(self.seen).f_bavail == 0

    def learn(self, source, *options, fails=False):
        return self.run("learn", source, "-c", self.checkpoint, *options, fails=fails)


@pytest.fixture
def files(tmp_path):
    return [write(tmp_path / f"{n}.jsonl", [*clicks(1000, seed=n), {"label": "?"}]) for n in range(3)]


def test_history_gives_way_to_a_save(disk, files):
    disk.learn(files[0], "--checkpoint-every", 200)
    for file in files[1:]:
        disk.fill()
        disk.learn(file)
    assert weights(disk.seen / "m") == weights(learn(*files))


def test_with_nothing_left_to_drop_the_checkpoint_stays_whole(disk, files):
    disk.learn(files[0])
    disk.fill()
    assert "No space left" in disk.learn(files[1], fails=True)
    assert learned(disk.seen / "m") == 1000


@pytest.mark.parametrize("saves", [2, 3])
@pytest.mark.parametrize("how", ["--skip", "--reread", "damaged"])
def test_rollback_needs_no_room(disk, files, saves, how):
    for file in files[:saves]:
        disk.learn(file)
    if how == "damaged":
        write(disk.seen / "m", (disk.seen / "m").read_bytes()[:-9])
    disk.fill()
    disk.run("rollback", disk.checkpoint, *[how] * (how != "damaged"))
    assert weights(disk.seen / "m") == weights(learn(*files[: saves - 1]))
    (disk.seen / "filler").unlink()
    disk.learn(files[saves - 1])
    assert learned(disk.seen / "m") == 1000 * (saves - (how == "--skip"))
