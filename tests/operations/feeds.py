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


def orders(count, seed=0, intercept=-1.9):
    """A fifth are positive. All but `noise` and `id` matter."""
    random = np.random.default_rng(seed)
    amount, weight = random.lognormal(3, 1, count).round(2), random.normal(80, 6, count).round(1)
    device, is_new = random.choice(["ios", "android", "web"], count), random.random(count) < 0.1
    z = intercept + 0.7 * (np.log(amount) - 3) + (weight - 80) / 12 + 0.6 * (device == "web") - 0.6 * (device == "ios")
    columns = {
        "amount": amount,
        "weight": weight,
        "device": device,
        "is_new": is_new,
        "noise": random.normal(size=count),
    }
    ids = [f"{seed}-{number}" for number in range(count)]
    return pa.table(columns | {"id": ids, "label": random.logistic(size=count) < z + 1.2 * is_new})


def with_columns(table, **columns):
    full = {name: [each] * len(table) if np.isscalar(each) else each for name, each in columns.items()}
    return pa.table({name: table[name] for name in table.column_names} | full)


def _repeating(few, new_ids=False):
    def spoil(table):
        random, rows = np.random.default_rng(few), np.arange(len(table))
        repeats = table.take(np.where(random.random(len(rows)) < 0.5, random.integers(0, few, len(rows)), rows))
        return with_columns(repeats, id=table["id"]) if new_ids else repeats

    return spoil


def _changing(name, change):
    return lambda table: with_columns(table, **{name: change(table[name].to_numpy())})


# The alarm's subject, and what the fault does to `orders`.
QUIET_FAULTS = {
    "swapped": ("the labels", _changing("label", np.logical_not)),
    "labels of other records": ("the labels", _changing("label", lambda labels: np.roll(labels, 1))),
    "cents": ("the field 'amount'", _changing("amount", lambda dollars: dollars * 100)),
    "thousands": ("the field 'amount'", _changing("amount", lambda dollars: dollars / 1000)),
    "debits": ("the field 'amount'", _changing("amount", np.negative)),
    "pounds": ("the field 'weight'", _changing("weight", lambda kilograms: kilograms * 2.2)),
    "repeats": ("repeated records", _repeating(5)),
    "repeats of many": ("repeated records", _repeating(40)),
    "repeats with new ids": ("repeated records", _repeating(5, new_ids=True)),
    "one record": ("repeated records", lambda table: table.take(np.zeros(len(table), int))),
    "zero": ("the field 'amount'", _changing("amount", lambda _: 0.0)),
    "a default": ("the field 'device'", _changing("device", lambda _: "unknown")),
    "a flag": ("the field 'is_new'", _changing("is_new", lambda _: False)),
}


class Live(Source):
    name, live = "feed", True

    def __init__(self, chunks):
        self._chunks = chunks

    def read(self, needs=None):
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
