"""The join with a million events waiting, against learning the same records with their labels in place."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from scripts.benchmarks.harness import Row, learning, race
from scripts.benchmarks.shapes import frames
from stream_logreg.checkpoint.file import read_checkpoint

START, WAITING = 1_700_000_000_000, 1_000_000  # one event a millisecond
_SHIFT = {"clicks": -1.3, "narrow": -2.0}  # to about one positive in ten


def measure(folder: Path, records: int) -> Iterator[Row]:
    waiting = min(WAITING, records // 2)
    for shape in _SHIFT:
        events, labels = _files(folder, shape, records, waiting)
        options = ["--labels", labels, "--join-on", "id", "--time", "at", "--wait", f"{waiting / 1000}s"]
        times = race({"plain": learning(events, "--ignore=id", "--ignore=at"), "joined": learning(events, *options)})
        learned, plain, joined = read_checkpoint(folder / "benchmark.ckpt").model.learned, *times.values()
        note = f"a wait of {waiting:,} events"
        yield Row(f"join, {shape} JSON", learned, learned / joined, "no join", records / plain, note)


def _files(folder: Path, shape: str, records: int, wait: int) -> tuple[Path, Path]:
    """The events keep their label field, which the join ignores, so that both runs read the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    events, labels = (folder / f"join-{shape}-{records}-{side}.jsonl" for side in ("events", "labels"))
    if labels.exists():
        return events, labels
    random, first = np.random.default_rng(0), 0
    clicks = [pl.DataFrame({"id": ["first", "last"], "at": [START, START + records + wait]})]
    with events.open("wb") as file:
        for frame in frames(shape, records, _SHIFT[shape]):
            number = pl.int_range(first, first + len(frame))
            frame = frame.with_columns(id=pl.format("e{}", number), at=START + number)
            frame.write_ndjson(file)
            clicked = frame.filter(pl.col("label") == 1).select("id", "at")
            clicks.append(clicked.with_columns(pl.col("at") + random.integers(0, wait, len(clicked))))
            first += len(frame)
    pl.concat(clicks).sort("at").write_ndjson(labels)
    return events, labels
