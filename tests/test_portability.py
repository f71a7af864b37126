"""Other systems, as far as Linux can stand in for them. Each case runs in a process of its own."""

import errno
import subprocess
import sys

import pytest

import stream_logreg
from tests.support import clicks, environment, learn, learned, weights, write

WITHOUT_POSIX = """
import os, signal, sys

import numba, numpy, platformdirs  # these choose by the system's name, and not by what it has

for name in ("fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "syslog"):
    sys.modules[name] = None
for name in ("O_DIRECTORY", "fork", "pread", "pwrite", "getuid", "geteuid", "killpg", "mkfifo", "sched_getaffinity"):
    delattr(os, name)
for name in ("SIGHUP", "SIGKILL", "SIGPIPE", "SIGALRM", "SIGUSR1", "SIGQUIT"):
    delattr(signal, name)


def fsync(descriptor, fsync=os.fsync):
    os.write(descriptor, b"")  # as on Windows, it fails for a folder, and for a file that is only open for reading
    fsync(descriptor)


os.fsync = fsync
"""

USE_THE_LIBRARY = """
import pkgutil

import stream_logreg

for module in pkgutil.walk_packages(stream_logreg.__path__, "stream_logreg."):
    if module.name.split(".")[1] not in ("__main__", "cluster", "river", "sklearn", "serve"):  # those need extras
        __import__(module.name)
stream_logreg.learn("a.csv", "m.ckpt", checkpoint_every=100)
stream_logreg.learn("b.jsonl", "m.ckpt").save("copy.ckpt")
print(stream_logreg.load("copy.ckpt").predict_proba({"price": 5, "site": "s1"}))
"""

# It prints each step of one save. F_FULLFSYNC fails with the error that is its argument, unless that is 0.
SAVE_AS_ON_MACOS = """
import fcntl, os, stat, sys
from pathlib import Path

from stream_logreg.checkpoint.writer import CheckpointWriter


def show(call, descriptor):
    status = os.fstat(descriptor)
    print(call, "folder" if stat.S_ISDIR(status.st_mode) else status.st_size)


def control(descriptor, command, *rest, real=fcntl.fcntl):
    if command != fcntl.F_FULLFSYNC:
        return real(descriptor, command, *rest)
    show("F_FULLFSYNC", descriptor)
    if number := int(sys.argv[1]):
        raise OSError(number, os.strerror(number))


fcntl.F_FULLFSYNC, fcntl.fcntl = 51, control
os.fsync = lambda descriptor: show("fsync", descriptor)
sys.addaudithook(lambda event, _: event == "os.rename" and print("rename"))
with CheckpointWriter(Path("m.ckpt")) as writer:
    writer.save(writer.read())
"""


def python(program, folder, *arguments, **options):
    command = [sys.executable, "-B", "-c", program, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=600, **options
    )


@pytest.fixture
def saved(tmp_path):
    learn(write(tmp_path / "a.csv", clicks(100)), checkpoint=tmp_path / "m.ckpt")
    return tmp_path / "m.ckpt"


def test_the_library_needs_nothing_that_only_posix_has(tmp_path):
    sources = write(tmp_path / "a.csv", clicks(300)), write(tmp_path / "b.jsonl", clicks(100, seed=1))
    result = python(WITHOUT_POSIX + USE_THE_LIBRARY, tmp_path)
    assert result.returncode == 0, result.stderr
    assert weights(tmp_path / "copy.ckpt") == weights(learn(*sources))
    assert float(result.stdout) == stream_logreg.load(tmp_path / "m.ckpt").predict_proba({"price": 5, "site": "s1"})
    assert len(list((tmp_path / "m.ckpt.history").glob("*.ckpt"))) >= 3


def test_without_posix_a_pipe_is_read_and_a_file_is_followed(tmp_path):
    program = """
import select, threading

from stream_logreg.jobs.learn import learn
from stream_logreg.settings import RunOptions


def only_for_sockets(*_):
    raise OSError(10038, "An operation was attempted on something that is not a socket")


select.select, stop = only_for_sockets, threading.Event()
followed = learn(["a.jsonl"], {}, RunOptions(follow=True), "1h", lambda now: now["learned"] == 300 and stop.set(), stop)
print(followed.model.learned, learn(["-"], {}, RunOptions()).model.learned)
"""
    text = write(tmp_path / "a.jsonl", clicks(300)).read_text()
    result = python(WITHOUT_POSIX + program, tmp_path, input=text)
    assert result.stdout == "300 300\n", result.stderr


def test_without_posix_a_checkpoint_is_saved_and_has_one_writer(saved):
    program = """
from pathlib import Path
from stream_logreg.checkpoint.writer import CheckpointWriter

with CheckpointWriter(Path("m.ckpt")) as writer:
    writer.save(writer.read())
    CheckpointWriter(Path("m.ckpt")).__enter__()
"""
    before = saved.read_bytes()
    saved.with_name("m.ckpt.lock").unlink(missing_ok=True)  # the kind of lock that stands in takes it to be held
    assert "is locked" in python(WITHOUT_POSIX + program, saved.parent).stderr
    assert saved.read_bytes() != before and learned(saved) == 100


@pytest.mark.parametrize(("error", "calls"), [(0, ["F_FULLFSYNC"]), (errno.ENOTSUP, ["F_FULLFSYNC", "fsync"])])
def test_on_macos_a_save_flushes_the_drive_where_it_can(saved, error, calls):
    result = python(SAVE_AS_ON_MACOS, saved.parent, error)
    file, folder = ([f"{call} {what}" for call in calls] for what in (saved.stat().st_size, "folder"))
    assert result.stdout.splitlines() == [*file, "rename", *folder], result.stderr


def test_on_macos_a_drive_that_fails_to_flush_stops_the_save(saved):
    before = saved.read_bytes()
    assert "Could not save" in python(SAVE_AS_ON_MACOS, saved.parent, errno.EIO).stderr
    assert saved.read_bytes() == before
