"""The real driver, workers and merge in one process, for tests of what is learned rather than of Ray."""

import pickle
import threading
from pathlib import Path

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.cluster.driver import Driver
from stream_logreg.cluster.plan import Plan
from stream_logreg.cluster.worker import Worker
from stream_logreg.jobs.learn import parse_interval
from stream_logreg.monitors.standard import standard_monitors
from stream_logreg.streams.reach import Reach
from tests.support import clicks


def sent(value):
    return pickle.loads(pickle.dumps(value))


class InlineCrew:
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


def learn_inline(*sources, workers=3, checkpoint=None, every="30s", **options):
    store = checkpoint and Store(checkpoint)
    contents, crew = store.open(options) if store else Checkpoint.new(options), InlineCrew(workers)
    plan = Plan([str(source) for source in sources], contents, Reach(checkpoint))
    monitors = standard_monitors(contents, plan, checkpoint)
    Driver(contents, store, plan, monitors, parse_interval(str(every)), threading.Event()).run(lambda: crew)
    assert crew.rounds
    return contents


def tagged(count, seed=0):
    """Each record has a feature of its own, whose count shows how often the record was learned."""
    return [record | {"tag": f"t{seed}-{number}"} for number, record in enumerate(clicks(count, seed))]


def counts(checkpoint):
    """How many records had each feature, by name."""
    model = (read_checkpoint(checkpoint) if isinstance(checkpoint, Path) else checkpoint).model.trimmed()
    names, ends = model.names.tobytes(), model.name_ends.tolist()
    found = {names[ends[n - 1] : ends[n]].decode(): int(model.slots["count"][n]) for n in range(1, model.size)}
    assert len(found) == model.size - 1
    return found


def assert_each_once(checkpoint, records):
    found = counts(checkpoint)
    assert {name: n for name, n in found.items() if name.startswith("tag=")} == {f"tag={r['tag']}": 1 for r in records}
    assert found["price"] == len(records)
