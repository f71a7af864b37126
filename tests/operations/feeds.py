"""Live feeds, healthy and broken."""

import numpy as np
import pyarrow as pa

from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.formats.arrow.format import ArrowColumns
from stream_logreg.jobs.learn import learn
from stream_logreg.jobs.status import status_of
from stream_logreg.settings import RunOptions
from stream_logreg.sources.source import Source

INTERCEPTS = {0.2: -1.8, 0.005: -6.0}


def feed(count, rate=0.2, seed=0, without=(), **columns):
    """`price` and `site` matter; `noise` and `shade` don't. A column given by name replaces the usual one."""
    random = np.random.default_rng(seed)
    price, site = random.normal(size=count), random.integers(0, 20, count)
    label = random.logistic(size=count) < INTERCEPTS[rate] + price + np.sin(site)
    usual = {"price": price, "site": np.char.add("s", site.astype(str)), "label": label}
    usual |= {"noise": random.normal(size=count), "shade": random.choice(["red", "green"], count)}
    columns = {name: [value] * count if np.isscalar(value) else value for name, value in columns.items()}
    return pa.table({name: column for name, column in (usual | columns).items() if name not in without})


class Live(Source):
    name, live = "feed", True

    def __init__(self, chunks):
        self._chunks = chunks

    def read(self):
        yield from self._chunks


def chunks_of(*tables, rows=500):
    for table in tables:
        format = ArrowColumns(table.schema)
        yield from (format.chunk(part, "feed") for part in table.to_batches(rows))


def learn_live(path, *tables, every="1h", batch=500, **options):
    learn(lambda _: Live(chunks_of(*tables, rows=batch)), options, RunOptions(path), every)
    return status(path)


def status(path):
    return status_of(read_checkpoint(path), path)


def subjects(status):
    return [alarm["subject"] for alarm in status["alarms"]]


def learned_when_pinned(status):
    return next(entry["learned"] for entry in status["history"] if entry["saved_at"] == status["pinned"])
