"""The real driver, workers and merge in one process, for tests of what is learned rather than of Ray."""

import pickle
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.cluster import rounds
from stream_logreg.cluster.driver import Driver
from stream_logreg.cluster.messages import Lost
from stream_logreg.cluster.stream import ClusterStream
from stream_logreg.cluster.worker import Worker
from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import parse_interval
from stream_logreg.jobs.monitors import standard_monitors
from stream_logreg.jobs.resume import resume
from stream_logreg.model.groups import CURVE
from stream_logreg.model.names import names_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files.stretches import NotShared
from tests.support import clicks


class Reference(NamedTuple):
    pickled: bytes

    def value(self):
        if isinstance(value := pickle.loads(self.pickled), Exception):
            raise value
        return value


class InlinePool:
    """Each call is made at once. `accident(worker, method)` may say that the worker dies instead."""

    def __init__(self, size, accident=None):
        self.size, self.calls, self._accident = size, Counter(), accident
        self.workers = [Worker(Reference.value) for _ in range(size)]

    def put(self, value):
        return Reference(pickle.dumps(value))

    def call(self, worker, method, *arguments, answers=1):
        self.calls[method] += 1
        try:
            if self._accident and self._accident(worker, method):
                self.workers[worker] = Worker(Reference.value)
                raise Lost
            sent = [(each if isinstance(each, Reference) else self.put(each)).value() for each in arguments]
            answer = getattr(self.workers[worker], method)(*sent)
        except (Refusal, NotShared, Lost) as error:
            answer = [error] * answers if answers > 1 else error
        return list(map(self.put, answer)) if answers > 1 else self.put(answer)

    def get(self, references):
        return [reference.value() for reference in references]

    def wait_for_restarts(self):
        pass


def learn_inline(
    *sources, workers=3, checkpoint=None, every="30s", until_end=False, pool=None, all_join=True, **options
):
    """Unless told otherwise, every worker has a share even of these short inputs."""
    writer = checkpoint and CheckpointWriter(checkpoint)
    (contents, remembered, _), pool = resume(writer, options), pool or InlinePool(workers)
    stream = ClusterStream(
        [str(source) for source in sources], contents, RunOptions(checkpoint, until_end=until_end), remembered
    )
    monitors = standard_monitors(contents, stream, writer)
    with patch.object(rounds, "UPDATES_PER_SLOT", 0 if all_join else rounds.UPDATES_PER_SLOT):
        Driver(contents, writer, stream, monitors, parse_interval(str(every)), threading.Event()).run(lambda: pool)
    assert pool.calls["learn"]
    return contents


def tagged(count, seed=0):
    """Each two records have a feature of their own, whose count shows how often they were learned."""
    return [record | {"tag": f"t{seed}-{number // 2}"} for number, record in enumerate(clicks(count, seed))]


def counts(checkpoint):
    """How many records had each feature, by name. A curve's knots depend on when reviews fell."""
    model = (read_checkpoint(checkpoint) if isinstance(checkpoint, Path) else checkpoint).model.trimmed()
    slots = np.flatnonzero(~np.isin(model.slots["reading"], CURVE))[1:]
    assert len(set(model.keys.tolist())) == model.size
    return dict(zip(names_of(model, slots), model.slots["count"][slots].tolist(), strict=True))


def assert_each_once(checkpoint, records):
    found = counts(checkpoint)
    assert {name: n for name, n in found.items() if name.startswith("tag=")} == Counter(
        f"tag={r['tag']}" for r in records
    )
    assert found["price"] == len(records)
