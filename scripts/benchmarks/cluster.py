"""What learning in rounds costs, in quality and in CPU time, and what that predicts for a larger cluster."""

import logging
import math
import os
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from scripts.benchmarks.harness import Row, fresh_checkpoint, warm
from scripts.benchmarks.shapes import data_file
from stream_logreg.cluster.exchange import SHARD_SIZE
from stream_logreg.cluster.job import learn_on_cluster
from stream_logreg.cluster.messages import size_of
from stream_logreg.cluster.revision import ROUNDS_BETWEEN_REVIEWS
from stream_logreg.cluster.rounds import MOST_SHARE_RECORDS
from stream_logreg.cluster.runtime import connected
from stream_logreg.cluster.worker import HEAD_START
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.jobs.learn import learn
from stream_logreg.native.memory import keep_freed_memory
from stream_logreg.settings import RunOptions

WORKERS, PROJECTED = (2, 4, 8), (64,)
LINK_BYTES = 10e9 / 8  # a second, each way, at each node
NEVER = "1h"
STARTING_ROUNDS, TURNS = 2, 3
_ENOUGH_TO_PROJECT = 15_000_000  # records, for a round of eight full shares


class RoundCosts(logging.Handler):
    """Each round's own figures, and the CPU time that the driver and all of Ray took for it."""

    def __init__(self) -> None:
        super().__init__()
        self.rounds: list[dict[str, float]] = []
        self._clocks = {"driver": 0.0, "all": 0.0}
        self._own = 0.0  # what this handler has taken

    def emit(self, record: logging.LogRecord) -> None:
        if not (outcome := getattr(record, "round", None)):
            return
        began = time.process_time()
        driver = began - self._own
        clocks = {"driver": driver, "all": driver + _children_cpu()}
        costs = {name: now - self._clocks[name] for name, now in clocks.items()}
        for report in outcome.reports:
            for task, seconds in report.seconds.items():
                costs[task] = costs.get(task, 0) + seconds
        costs |= {
            "records": sum(report.learned for report in outcome.reports),
            "workers": len(outcome.reports),
            "shards": len(outcome.merged),
            "bytes_up": sum(report.bytes_out for report in outcome.reports),
            "bytes_down": sum(size_of(each) for each in [*outcome.merged, outcome.revision] if each),
            "bytes_of_results": sum(map(size_of, outcome.results)),
            **outcome.seconds,
        }
        self.rounds.append(costs)
        self._clocks, self._own = clocks, self._own + time.process_time() - began

    def after_start(self) -> Counter[str]:
        """Totals without the first rounds, in which processes start and load their kernels."""
        return sum(map(Counter, self.rounds[STARTING_ROUNDS:]), Counter())

    def rate(self) -> float:
        """Records for each second of CPU time."""
        totals = self.after_start()
        return totals["records"] / totals["all"]


def _children_cpu() -> float:
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:2])
    return total


def _split(folder: Path, records: int) -> tuple[Path, Path]:
    """Records to learn, and a tenth as many more to hold out."""
    learned, holdout = folder / f"cluster-{records}-learn.jsonl", folder / f"cluster-{records}-holdout.jsonl"
    if not learned.exists():
        whole = data_file(folder, "clicks", records + records // 10, "jsonl")
        with holdout.open("wb") as file:
            subprocess.run(["tail", f"-n+{records + 1}", whole], stdout=file, check=True)
        os.truncate(whole, whole.stat().st_size - holdout.stat().st_size)
        whole.rename(learned)
    return learned, holdout


def _alone(data: Path, checkpoint: Path) -> tuple[float, float]:
    """One learner's seconds, by the clock and of CPU time."""
    source = str(warm(data))
    began, cpu_began = time.perf_counter(), time.process_time()
    learn([source], {}, RunOptions(checkpoint), NEVER)
    return time.perf_counter() - began, time.process_time() - cpu_began


def _on_cluster(data: Path, checkpoint: Path, workers: int) -> RoundCosts:
    log, costs = logging.getLogger("stream_logreg"), RoundCosts()
    level = log.level
    log.addHandler(costs)
    log.setLevel(logging.DEBUG)
    try:
        learn_on_cluster([str(warm(data))], {}, RunOptions(checkpoint), NEVER, workers=workers)
    finally:
        log.removeHandler(costs)
        log.setLevel(level)
    return costs


class _StandIn:
    """For a worker. Its answers are just large enough to go through Ray's object store."""

    def learn(self, shards: int, *news: Any) -> list[np.ndarray]:
        return [self.merge()] * (2 + shards)

    def go_on(self) -> None:
        pass

    def merge(self, *shares: Any) -> np.ndarray:
        return np.zeros(110_000, np.uint8)


def _shards_for(workers: int) -> int:
    return math.ceil(workers * MOST_SHARE_RECORDS / SHARD_SIZE)


@cache
def _reference_seconds(workers: int, rounds: int = 3) -> tuple[float, float]:
    """The CPU time of the driver, and of each worker with its share of Ray, for a round's calls and references."""
    count = _shards_for(workers)
    with connected(None):
        import ray

        stand_in = ray.remote(num_cpus=0.001)(_StandIn).options(enable_task_events=False)
        actors, merged = [stand_in.remote() for _ in range(WORKERS[-1])] * (workers // WORKERS[-1]), []
        for number in range(1 + rounds):
            if number == 1:  # they have started
                began, others = time.process_time(), _children_cpu()
            answers = [actor.learn.options(num_returns=2 + count).remote(count, *merged) for actor in actors]
            for actor in actors:
                actor.go_on.remote()
            reports, results, *shards = zip(*answers, strict=True)
            ray.get([*reports, *results])
            ray.get(merged := [actor.merge.remote(*shard) for actor, shard in zip(actors, shards, strict=False)])
        return (time.process_time() - began) / rounds, (_children_cpu() - others) / rounds / workers


def project(costs: RoundCosts, measured_with: int, workers: int) -> tuple[float, str]:
    """Records a second with a core for each worker, and where a round's time goes. docs/cluster.md explains it."""
    # A worker reports what merging, revising and catching up took with the round that follows.
    largest = max(costs.rounds[:-1], key=lambda each: each["records"])
    after = costs.rounds[costs.rounds.index(largest) + 1]
    growth = MOST_SHARE_RECORDS * measured_with / largest["records"]  # to a full share
    # A head start falls in the round before its own, so learning is timed over several rounds.
    late = sum(map(Counter, costs.rounds[costs.rounds.index(largest) - 1 :]), Counter[str]())
    timed = sum(late[task] for task in ("driver", "merging", "revising", "catching up"))
    learning = MOST_SHARE_RECORDS * (late["all"] - timed) / late["records"]
    shares = workers / _shards_for(workers)  # that a worker with a shard merges the equal of, and sends back
    merging = shares * growth * after["merging"] / measured_with
    sending = shares * (growth * largest["bytes_up"] / measured_with + largest["bytes_down"]) / LINK_BYTES
    review, reviewed = max(each.get("revising", 0) for each in costs.rounds), 2 / (1 + ROUNDS_BETWEEN_REVIEWS)
    of_workers = {
        "learning, with Ray's processes": learning,
        "references": _reference_seconds(workers)[1],
        "merging": merging,
        "catching up": max(each["catching up"] / each["workers"] for each in costs.rounds[-3:]),
        "sending that outlasts the head start": (1 - reviewed) * max(sending - HEAD_START * learning, 0),
        "its part of a review's wait": reviewed * (sending + review),
    }
    rest = largest["driver"] - largest["counting"] - largest["taking in"]
    of_driver = (
        rest * growth * workers / measured_with
        + _reference_seconds(workers)[0]
        + largest["counting"] * workers / measured_with
        + max(each["taking in"] for each in costs.rounds[-3:])
        + (largest["bytes_of_results"] * workers / measured_with + largest["bytes_down"]) / LINK_BYTES
    )
    parts = ", ".join(f"{task} {seconds:.2f} s" for task, seconds in of_workers.items())
    note = f"not measured; a worker's round: {parts}; the driver's, meanwhile: {of_driver:.2f} s"
    return workers * MOST_SHARE_RECORDS / max(sum(of_workers.values()), of_driver), note


def measure(folder: Path, records: int) -> Iterator[Row]:
    """Rates are records per second of CPU time, except in the projections."""
    data, holdout = _split(folder, records)

    def loss(checkpoint: Path) -> Any:
        return evaluate(checkpoint, str(holdout), {}, RunOptions())["log_loss"]

    keep_freed_memory()  # as the command does
    _on_cluster(holdout, fresh_checkpoint(folder), 2)  # to compile the kernels, and load ours
    alone, together = [], {workers: list[tuple[RoundCosts, float]]() for workers in WORKERS}
    for _ in range(TURNS):  # so that all meet the same noise
        alone.append((*_alone(data, checkpoint := fresh_checkpoint(folder)), loss(checkpoint)))
        for workers, runs in together.items():
            runs.append((_on_cluster(data, checkpoint := fresh_checkpoint(folder), workers), loss(checkpoint)))
    real_seconds, cpu_seconds, single_loss = map(statistics.median, zip(*alone, strict=True))
    real_rate, single_rate = records / real_seconds, records / cpu_seconds
    for workers, runs in together.items():
        costs, holdout_loss = sorted(runs, key=lambda run: run[0].rate())[TURNS // 2]
        totals, largest, rate = costs.after_start(), max(costs.rounds, key=lambda each: each["records"]), costs.rate()
        note = (
            f"CPU time {single_rate / rate:.2f}x, of which the driver has {totals['driver'] / totals['all']:.1%}; "
            f"holdout log loss {holdout_loss / single_loss - 1:+.2%}; {len(costs.rounds)} rounds, "
            f"{sum('head start' in each for each in costs.rounds)} with a head start; the largest has "
            f"{largest['records']:,} records, {largest['workers']} workers and {largest['shards']} shards, with "
            f"{largest['bytes_up'] / largest['workers'] / 1e6:.0f} MB from each, "
            f"and {largest['bytes_down'] / 1e6:.0f} MB back"
        )
        yield Row(f"clicks, {workers} workers, by CPU time", records, rate, "one learner", single_rate, note)
    for workers in PROJECTED if records >= _ENOUGH_TO_PROJECT else ():
        rate, note = project(costs, WORKERS[-1], workers)
        yield Row(f"clicks, {workers} workers, PROJECTED", records, rate, "one process", real_rate, note)
