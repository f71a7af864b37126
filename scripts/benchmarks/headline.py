"""`learn` with default settings, whole process, against Vowpal Wabbit on its own text format, and against River."""

import json
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path

from river import linear_model, preprocessing

from scripts.benchmarks.harness import Row, learning, race, seconds, versus, vowpal_wabbit
from scripts.benchmarks.shapes import CROSSED, data_file

_RIVER_RECORDS = 100_000


def measure(folder: Path, records: int) -> Iterator[Row]:
    for shape, last in {"clicks": "bad.jsonl", "dense": "libsvm"}.items():
        files = {
            suffix: data_file(folder, shape, records, suffix) for suffix in ("jsonl", "vw", "csv", "parquet", last)
        }
        ours = {suffix: learning(path) for suffix, path in files.items()}
        ours["jsonl, `--plain`"] = learning(files["jsonl"], "--plain")
        times = race({"peer": vowpal_wabbit(files["vw"])} | ours, rounds=5)
        rates = {name: records / taken for name, taken in times.items()}
        for suffix in ours:
            peer = ("the clean file", rates["jsonl"]) if suffix == "bad.jsonl" else ("VW", rates["peer"])
            yield Row(f"{shape}, {suffix.replace('bad.jsonl', 'jsonl, 10% broken')}", records, rates[suffix], *peer)
        river = _river_rate(files["jsonl"], min(records, _RIVER_RECORDS))
        yield Row(f"{shape}, jsonl", records, rates["jsonl"], "River", river)
    crosses = [word for pair in combinations(CROSSED, 2) for word in ("--cross", ",".join(pair))]
    quadratics = [word for pair in combinations(CROSSED.values(), 2) for word in ("-q", "".join(pair))]
    ours = learning(data_file(folder, "clicks", records, "jsonl"), *crosses)
    yield versus(
        "clicks, jsonl, six crosses",
        records,
        ours,
        vowpal_wabbit(data_file(folder, "clicks", records, "spaces.vw"), *quadratics),
    )


def _river_rate(source: Path, records: int) -> float:
    """The loop alone, without start-up: decode, scale the numbers, predict, learn."""
    scaler, model = preprocessing.StandardScaler(), linear_model.LogisticRegression()

    def loop() -> None:
        with source.open("rb") as lines:
            for record in map(json.loads, islice(lines, records)):
                label = bool(record.pop("label"))
                numbers = {name: value for name, value in record.items() if not isinstance(value, str)}
                scaler.learn_one(numbers)
                x = scaler.transform_one(numbers)
                x.update({f"{name}={value}": 1 for name, value in record.items() if isinstance(value, str)})
                model.predict_proba_one(x)
                model.learn_one(x, label)

    return records / seconds(loop)
