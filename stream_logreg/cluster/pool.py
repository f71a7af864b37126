"""The workers as Ray actors. Ray places and restarts them; a restarted one is sent the model and its share again."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from stream_logreg.cluster.changes import Changes
from stream_logreg.cluster.messages import FileShare, Report, Start, Stopped, TopicShare
from stream_logreg.cluster.worker import Worker

log = logging.getLogger("stream_logreg")

_MOST_TRIES = 5
_PATIENCE = 0.25  # seconds


# Next to no CPU, so that a lost node's actors fit on the other nodes. With none at all, Ray places them at random.
@ray.remote(num_cpus=0.001, max_restarts=-1, max_task_retries=_MOST_TRIES)
class ShareLearner(Worker):
    def __init__(self) -> None:
        super().__init__(ray.get)


class WorkerPool:
    def __init__(self, size: int | None, stop: threading.Event) -> None:
        """By default, there is a worker for each of the cluster's CPUs."""
        self.size, self._stop = size or max(int(ray.cluster_resources().get("CPU", 0)), 1), stop
        self._actors = [
            ShareLearner.options(scheduling_strategy=place).remote()  # type: ignore[attr-defined]
            for place in _places(self.size)
        ]
        self._round = 0

    def put(self, value: Any) -> Any:
        return ray.put(value)

    def begin(
        self, changes: Changes | None, start: Callable[[], Start], shares: Sequence[FileShare | TopicShare]
    ) -> Callable[[], list[Report]]:
        """Begin a round from the last one's merged `changes`, or else from `start`. Returns a way to wait for it."""
        self._round += 1
        whole = cache(lambda: ray.put(start()))

        def ask(worker: int, news: Any) -> Any:
            return self._actors[worker].learn.remote(self._round, news, shares[worker])

        news = ray.put(changes) if changes else whole()
        asked = {ask(worker, news): worker for worker in range(self.size)}
        return lambda: self._collect(asked, lambda worker: ask(worker, whole()))

    def _collect(self, asked: dict[Any, int], ask_again: Callable[[int], Any]) -> list[Report]:
        reports: dict[int, Report] = {}
        tries = [1] * self.size
        while asked:
            if self._stop.is_set():
                raise Stopped
            for answer in ray.wait(list(asked), timeout=_PATIENCE)[0]:
                worker = asked.pop(answer)
                if report := _read(answer):
                    reports[worker] = report
                    continue
                if tries[worker] == _MOST_TRIES:
                    raise ConnectionError(f"worker {worker + 1} died {_MOST_TRIES} times in one round")
                log.warning("Worker %d was lost. Its share of the round is being learned again.", worker + 1)
                tries[worker] += 1
                asked[ask_again(worker)] = worker
        return [reports[worker] for worker in range(self.size)]


def _places(count: int) -> list[NodeAffinitySchedulingStrategy]:
    """A preferred node for each actor, in proportion to CPUs."""
    cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]}
    turns = sorted((nth / (cpus[node] or 1e-9), node) for node in cpus for nth in range(1, count + 1))
    return [NodeAffinitySchedulingStrategy(node, soft=True) for _, node in turns[:count]]


def _read(answer: Any) -> Report | None:
    try:
        report = ray.get(answer)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError:  # the actor, its node or its answer is gone
        return None
    if isinstance(report, Exception):
        raise report
    return report  # type: ignore[no-any-return]
