"""Running the product as users do, and making records for it."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.settings import RunOptions

ROOT = Path(__file__).parents[1]
POINTS = ROOT / "docs" / "points100.csv"
SHARED = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "stream_logreg"]
_POSTGRES = sorted(Path("/usr/lib/postgresql").glob("*/bin"))

IN_CI = os.environ.get("CI") == "true"
MISSING = "This machine lacks "

needs_shared = pytest.mark.needs_shared


def lacks(what):
    """Skip the test, or in CI fail it."""
    (pytest.fail if IN_CI else pytest.skip)(MISSING + what)


def program(name, title=None):
    """Its path, if the machine has it."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, _POSTGRES)]))
    return found or lacks(title or name)


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT)} | extra


def run(*arguments, fails=False, env=None, timeout=180, before=(), **options):
    """Run the command to its end. It must succeed, or else fail cleanly if `fails`."""
    command = [*before, *COMMAND, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, env=environment(**env or {}), timeout=timeout, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert bool(result.returncode) == fails, result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def start(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment(**env or {}), **options)


def wait_for(condition, seconds=120):
    deadline, used = time.monotonic() + seconds, time.thread_time()
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        # A costly condition is checked less often, to leave the processor to what is awaited.
        time.sleep(min(0.01 + 5 * (time.thread_time() - used), 0.2))
        used = time.thread_time()
    return result


def learn(*sources, checkpoint=None, every="30s", **options):
    """Learn in this process, which is quicker. Returns the Checkpoint."""
    return learn_job([str(source) for source in sources], options, RunOptions(checkpoint), every)


def learned(path):
    """How many records a checkpoint file has, or 0 if there is none yet."""
    return read_checkpoint(path).model.learned if path.exists() else 0


def weights(checkpoint):
    """Weights by name, with the intercept under "", from a Checkpoint or its file."""
    found = (read_checkpoint(checkpoint) if isinstance(checkpoint, Path) else checkpoint).weights().as_dict()
    return found["weights"] | {"": found["intercept"]}


def clicks(count, seed=0, sites=50):
    """Records with numbers, categories and a label that depends on them."""
    random = np.random.default_rng(seed)
    price, age = random.gamma(2, 10, count).round(2), random.integers(18, 80, count)
    site, device = random.integers(0, sites, count), random.choice(["ios", "android", "web"], count)
    label = random.logistic(size=count) < np.sin(site) - price / 20 + age / 50 + (device == "web") - 1
    rows = zip(price.tolist(), age.tolist(), site.tolist(), device.tolist(), label.tolist(), strict=True)
    return [{"price": p, "age": a, "site": f"s{s}", "device": d, "label": int(y)} for p, a, s, d, y in rows]


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records, header=True):
    rows = [list(records[0])] * header + [record.values() for record in records]
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


def write(path, content):
    """Write text, bytes, or records in the format that the file's name says."""
    if isinstance(content, list):
        content = as_csv(content) if path.suffix == ".csv" else as_jsonl(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
