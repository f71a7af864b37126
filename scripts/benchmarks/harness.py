"""What every benchmark shares. A benchmark is a module with `measure(folder, records) -> Iterator[Row]`."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OURS = [sys.executable, "-m", "stream_logreg"]
VW = [sys.executable, "-m", "vowpalwabbit", "--loss_function", "logistic", "-b", "22", "--quiet"]


@dataclass
class Row:
    """Rates are records a second, measured side by side."""

    case: str
    records: int
    rate: float
    peer: str = ""
    peer_rate: float | None = None
    note: str = ""


def seconds(action: Callable[[], Any]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def process_seconds(*command: Any) -> float:
    """The wall time of a whole process, which must succeed."""
    began = time.perf_counter()
    result = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return time.perf_counter() - began


def warm(path: Path) -> Path:
    """Read a file through, so that each contender finds it in the page cache."""
    block = bytearray(1 << 22)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass
    return path


def fresh_checkpoint(folder: Path) -> Path:
    path = folder / "benchmark.ckpt"
    path.unlink(missing_ok=True)
    return path


def best_seconds(source: Path, command: Callable[[], list[Any]], runs: int = 2) -> float:
    """The fastest of a few whole processes that read `source`. It leaves out any compiling, and others' noise."""
    times = []
    for _ in range(runs):
        warm(source)
        times.append(process_seconds(*command()))
    return min(times)


def learn_seconds(source: Path, *options: Any) -> float:
    return best_seconds(source, lambda: [*OURS, "learn", source, "-c", fresh_checkpoint(source.parent), *options])


def vw_seconds(source: Path, *options: Any) -> float:
    return best_seconds(source, lambda: [*VW, "-d", source, *options])
