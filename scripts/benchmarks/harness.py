"""What every benchmark shares. A benchmark is a module with `measure(folder, records) -> Iterator[Row]`."""

import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OURS = [sys.executable, "-m", "stream_logreg"]
VW = [sys.executable, "-m", "vowpalwabbit", "--loss_function", "logistic", "-b", "22", "--quiet"]

# A file or a broker's folder of logs, and the command that reads it.
Contender = tuple[Path, Callable[[], list[Any]]]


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
    """Read files through, so that each contender finds them in the page cache."""
    block = bytearray(1 << 22)
    for each in [path] if path.is_file() else sorted(path.parent.glob(f"{path.name}/*.log")):
        with each.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass
    return path


def fresh_checkpoint(folder: Path) -> Path:
    path = folder / "benchmark.ckpt"
    path.unlink(missing_ok=True)
    shutil.rmtree(f"{path}.history", ignore_errors=True)
    return path


def race(contenders: dict[str, Contender], rounds: int = 3) -> dict[str, float]:
    """Each one's median seconds as a whole process. They take turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (source, command) in contenders.items():
            warm(source)
            times[name].append(process_seconds(*command()))
    return {name: statistics.median(taken) for name, taken in times.items()}


def learning(source: Path, *options: Any) -> Contender:
    return source, lambda: [*OURS, "learn", source, "-c", fresh_checkpoint(source.parent), *options]


def vowpal_wabbit(source: Path, *options: Any) -> Contender:
    return source, lambda: [*VW, "-d", source, *options]


def piped(*commands: list[Any]) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", " | ".join(shlex.join(map(str, command)) for command in commands)]


def versus(case: str, records: int, ours: Contender, theirs: Contender, peer: str = "VW") -> Row:
    times = race({"ours": ours, "theirs": theirs})
    return Row(case, records, records / times["ours"], peer, records / times["theirs"])


def median_seconds(contender: Contender) -> float:
    return race({"": contender})[""]
