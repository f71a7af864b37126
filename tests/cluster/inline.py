"""The real driver, workers and merge in one process, for tests of what is learned rather than of Ray."""

import pickle
import threading
from collections import Counter
from pathlib import Path

import numpy as np

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.cluster.driver import Driver
from stream_logreg.cluster.plan import Plan
from stream_logreg.cluster.worker import Worker
from stream_logreg.jobs.learn import parse_interval, resume, standard_monitors
from stream_logreg.model.groups import CURVE
from stream_logreg.model.names import names_of
from stream_logreg.settings import RunOptions
from tests.support import clicks


def sent(value):
    return pickle.loads(pickle.dumps(value))


class InlinePool:
    put = staticmethod(pickle.dumps)

    def __init__(self, size):
        self.size, self.rounds = size, 0
        self.workers = [Worker(pickle.loads) for _ in range(size)]

    def begin(self, changes, start, shares):
        self.rounds += 1
        news = sent(changes or start())
        reports = [sent(w.learn(self.rounds, news, share)) for w, share in zip(self.workers, shares, strict=True)]

        def wait():
            for report in reports:
                if isinstance(report, Exception):
                    raise report
            return reports

        return wait


def learn_inline(*sources, workers=3, checkpoint=None, every="30s", until_end=False, **options):
    writer = checkpoint and CheckpointWriter(checkpoint)
    (contents, remembered, _), pool = resume(writer, options), InlinePool(workers)
    plan = Plan([str(source) for source in sources], contents, RunOptions(checkpoint, until_end=until_end), remembered)
    monitors = standard_monitors(contents, plan, checkpoint)
    Driver(contents, writer, plan, monitors, parse_interval(str(every)), threading.Event()).run(lambda: pool)
    assert pool.rounds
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
