"""The workers as Ray actors. Ray places and restarts them, and carries what one makes to those that need it."""

import threading
from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from stream_logreg.cluster.messages import Lost, Stopped
from stream_logreg.cluster.worker import Worker
from stream_logreg.errors import Refusal
from stream_logreg.native.memory import keep_freed_memory
from stream_logreg.sources.files.stretches import NotShared

_PATIENCE = 0.25  # seconds
_MOST_RESTARTS = 5  # while waiting for one


# Next to no CPU, so that a lost node's actors fit on the other nodes. With none at all, Ray places them at random.
# Ray may not run a call again, as it would to replace a lost answer: the worker has moved on.
@ray.remote(num_cpus=0.001, max_restarts=-1, max_task_retries=0)
class ShareLearner(Worker):
    def __init__(self) -> None:
        keep_freed_memory()
        super().__init__(ray.get)


class WorkerPool:
    def __init__(self, size: int | None, stop: threading.Event) -> None:
        """By default, there is a worker for each of the cluster's CPUs."""
        self.size, self._stop = size or max(int(ray.cluster_resources().get("CPU", 0)), 1), stop
        self._actors = [
            ShareLearner.options(scheduling_strategy=place, enable_task_events=False).remote()  # type: ignore[attr-defined]
            for place in _places(self.size)
        ]

    def put(self, value: Any) -> Any:
        return ray.put(value)

    def call(self, worker: int, method: str, *arguments: Any, answers: int = 1) -> Any:
        """Returns a reference, or a list of so many. As an argument, a reference stands for its value."""
        function = getattr(self._actors[worker], method)
        return (function.options(num_returns=answers) if answers > 1 else function).remote(*arguments)

    def get(self, references: Sequence[Any]) -> list[Any]:
        while not self._stop.is_set():
            try:
                return ray.get(list(references), timeout=_PATIENCE)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayError as error:
                raise _meaning_of(error) from None
        raise Stopped

    def wait_for_restarts(self) -> None:
        self.get([actor.is_ready.options(max_task_retries=_MOST_RESTARTS).remote() for actor in self._actors])


def _meaning_of(error: Exception) -> Exception:
    if not isinstance(error, ray.exceptions.RayTaskError):
        return Lost()  # an actor, its node or its answer is gone
    cause = error.cause
    if isinstance(cause, ray.exceptions.RayError):
        return _meaning_of(cause)
    return cause if isinstance(cause, Refusal | NotShared | Lost) else error


def _places(count: int) -> list[NodeAffinitySchedulingStrategy]:
    """A preferred node for each actor, in proportion to CPUs."""
    cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]}
    turns = sorted((nth / (cpus[node] or 1e-9), node) for node in cpus for nth in range(1, count + 1))
    return [NodeAffinitySchedulingStrategy(node, soft=True) for _, node in turns[:count]]
