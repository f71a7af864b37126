"""The real driver, workers and merge in one process, for tests of what is learned rather than of Ray."""

import pickle
import threading

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.cluster.driver import Driver, Plan
from stream_logreg.cluster.worker import Worker
from stream_logreg.errors import Refusal
from stream_logreg.jobs.learn import parse_interval
from stream_logreg.monitors.standard import standard_monitors
from stream_logreg.streams.reach import Reach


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
                if isinstance(report, Refusal):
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
