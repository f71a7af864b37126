"""`learn` with default settings, whole process, against Vowpal Wabbit on its own text format, and against River."""

import json
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path

from river import linear_model, preprocessing

from scripts.benchmarks.harness import Row, learn_seconds, seconds, vw_seconds
from scripts.benchmarks.shapes import CROSSED, data_file

_RIVER_RECORDS = 100_000


def measure(folder: Path, records: int) -> Iterator[Row]:
    for shape, suffixes in {"clicks": ["csv", "parquet", "vw"], "dense": ["csv", "parquet", "vw", "libsvm"]}.items():
        vw = records / vw_seconds(data_file(folder, shape, records, "vw"))
        rates = {
            suffix: records / learn_seconds(data_file(folder, shape, records, suffix))
            for suffix in ["jsonl", *suffixes]
        }
        yield from (Row(f"{shape}, {suffix}", records, rate, "VW", vw) for suffix, rate in rates.items())
        river = _river_rate(data_file(folder, shape, records, "jsonl"), min(records, _RIVER_RECORDS))
        yield Row(f"{shape}, jsonl", records, rates["jsonl"], "River", river)
        if shape == "clicks":
            bad = records / learn_seconds(data_file(folder, shape, records, "bad.jsonl"))
            yield Row("clicks, jsonl, 10% broken", records, bad, "the clean file", rates["jsonl"])
    ours = [word for pair in combinations(CROSSED, 2) for word in ("--cross", ",".join(pair))]
    theirs = [word for pair in combinations(CROSSED.values(), 2) for word in ("-q", "".join(pair))]
    crossed = records / learn_seconds(data_file(folder, "clicks", records, "jsonl"), *ours)
    vw = records / vw_seconds(data_file(folder, "clicks", records, "spaces.vw"), *theirs)
    yield Row("clicks, jsonl, six crosses", records, crossed, "VW", vw)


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
