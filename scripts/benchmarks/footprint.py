"""Memory, start-up, and the cost of saving and resuming. The figure that matters is in each row's note."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from scripts.benchmarks.harness import OURS, Row, fresh_checkpoint, learning, median_seconds, seconds
from scripts.benchmarks.shapes import data_file
from stream_logreg.checkpoint.file import read_checkpoint, write_checkpoint


def measure(folder: Path, records: int) -> Iterator[Row]:
    small = data_file(folder, "clicks", 1000, "csv")
    with tempfile.TemporaryDirectory() as empty:
        cold, _ = _learn(small, NUMBA_CACHE_DIR=empty)
    yield Row("first run, compiling", 1000, 1000 / cold, note=f"{cold:.1f} s")
    warm = median_seconds(learning(small))
    yield Row("later runs", 1000, 1000 / warm, note=f"{warm:.2f} s")

    for count in (records // 10, records):
        source = data_file(folder, "clicks", count, "parquet")
        usual, memory = _learn(source)
        yield Row("clicks, parquet", count, count / usual, note=f"{memory} MB")
    took, memory = _learn(data_file(folder, "ids", records, "parquet"))
    yield Row("each with a new id", records, records / took, "clicks", records / usual, f"{memory} MB")

    for features in (records // 20, records // 5):
        yield from _large_model(folder, features)

    source = data_file(folder, "clicks", records // 4, "jsonl")
    _, memory = _learn(source)
    resumed = median_seconds((source, lambda: [*OURS, "learn", source, "-c", folder / "benchmark.ckpt"]))
    note = f"{resumed:.2f} s to check {source.stat().st_size / 1e9:.1f} GB; learning took {memory} MB"
    yield Row("resuming at the end of clicks, jsonl", records // 4, records / 4 / resumed, note=note)


def _large_model(folder: Path, features: int) -> Iterator[Row]:
    source, path = folder / "features.csv", folder / "benchmark.ckpt"
    numbers = pl.int_range(2 * features, eager=True)  # each id comes twice, or else it would not be kept
    pl.DataFrame({"user_id": numbers // 2, "label": numbers % 2}).write_csv(source)
    took, memory = _learn(source)
    checkpoint = read_checkpoint(path)
    pause = min(seconds(lambda: write_checkpoint(path, checkpoint)) for _ in range(2))
    top = median_seconds((path, lambda: [*OURS, "weights", path, "--top", 20]))
    resumed = median_seconds((path, lambda: [*OURS, "learn", source, "-c", path]))
    size = path.stat().st_size / 1e6
    note = f"{memory} MB; a save of {size:.0f} MB pauses {pause:.2f} s; "
    note += f"resuming {resumed:.2f} s; `weights --top 20` {top:.2f} s"
    yield Row(f"{features:,} features", 2 * features, 2 * features / took, note=note)


def _learn(source: Path, **environment: Any) -> tuple[float, int]:
    """Seconds, and peak memory in MB. A small process stands between: a child's peak starts at its parent's."""
    script = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"
    )
    command = [OURS[0], "-c", script, *OURS, "learn", str(source), "-c", str(fresh_checkpoint(source.parent))]
    began = time.perf_counter()
    result = subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)
    return time.perf_counter() - began, int(result.stdout) * 1024 // 10**6
