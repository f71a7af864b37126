"""Joining two files, in this process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from stream_logreg.jobs.learn import learn as learn_job
from stream_logreg.settings import RunOptions
from tests.join import offline
from tests.support import wait_for, write

OPTIONS = offline.OPTIONS | {"time": "at"}


def join(folder, events, labels, suffix="jsonl", every="30s", **options):
    """Either may be None, for the file as it is."""
    paths = [folder / f"{name}.{suffix}" for name in ("events", "labels")]
    for path, records in zip(paths, (events, labels), strict=True):
        if records is not None:
            write(path, records)
    return learn_job([str(paths[0])], OPTIONS | options, RunOptions(folder / "m.ckpt", labels=str(paths[1])), every)


def counts(checkpoint):
    return {name: count for name, count in checkpoint.summary()["join"].items() if count}


@contextmanager
def following(folder):
    stop, reports = threading.Event(), []
    reach = RunOptions(folder / "m.ckpt", follow=True, labels=str(folder / "labels.jsonl"))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(learn_job, [str(folder / "events.jsonl")], OPTIONS, reach, "30s", reports.append, stop)
        try:
            yield lambda: running.result() if running.done() else wait_for(lambda: reports)[-1]
        finally:
            stop.set()
        running.result()
