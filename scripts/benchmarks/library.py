"""The Python library beside River and scikit-learn, on data that is already in memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from river import linear_model, preprocessing
from scipy import sparse
from sklearn.linear_model import SGDClassifier

import stream_logreg
from scripts.benchmarks.harness import Row, seconds
from scripts.benchmarks.shapes import frames
from stream_logreg import river, sklearn

MOST_DICTS, MOST_ROWS, MOST_SMALL_BATCHES = 50_000, 500_000, 500
RIVER, ALPHA = "River, scaler and model", 0.01


def measure(folder: Path, records: int) -> Iterator[Row]:
    frame = pl.concat(frames("dense", min(records, MOST_ROWS)))
    y, features = frame["label"].to_numpy(), frame.drop("label")
    X, dicts = features.to_numpy(order="c"), features.head(MOST_DICTS).to_dicts()
    yield from one_at_a_time(dicts, (y[: len(dicts)] == 1).tolist())
    yield from partial_fit("dense", X, y)
    yield from partial_fit("sparse", sparse_rows(len(y)), y)
    yield from predict(stream_logreg.learn(frame), features, X, y, dicts)


def compare(
    case: str, count: int, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], note: str = ""
) -> Row:
    """Turn about, and the best of three, since the first run compiles."""
    our_times, their_times = zip(*((seconds(ours), seconds(theirs)) for _ in range(3)), strict=True)
    return Row(case, count, count / min(our_times), peer, count / min(their_times), note)


def river_pipeline() -> Any:
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def one_at_a_time(dicts: list[dict[str, float]], labels: list[bool]) -> Iterator[Row]:
    def learn_one(model: Any) -> None:
        for x, y in zip(dicts, labels, strict=True):
            model.learn_one(x, y)

    def predict_proba_one(model: Any) -> None:
        for x in dicts:
            model.predict_proba_one(x)

    def both(model: Any) -> None:
        for x, y in zip(dicts, labels, strict=True):
            model.predict_proba_one(x)
            model.learn_one(x, y)

    ours, theirs = river.LogisticRegression(), river_pipeline()
    for case, job in {"learn_one": learn_one, "predict_proba_one": predict_proba_one, "both in turn": both}.items():
        yield compare(f"{case}, dicts of 28 numbers", len(dicts), partial(job, ours), RIVER, partial(job, theirs))


def sparse_rows(count: int, width: int = 100_000, each: int = 30) -> sparse.csr_array:
    random = np.random.default_rng(0)
    columns = (width ** random.random(count * each)).astype(np.int32) - 1
    rows = np.arange(count, dtype=np.int32).repeat(each)
    return sparse.csr_array((random.random(count * each), (rows, columns)), (count, width))


def partial_fit(kind: str, X: Any, y: np.ndarray) -> Iterator[Row]:
    def feed(model: Any, batches: list[tuple[Any, np.ndarray]]) -> None:
        for batch in batches:
            model.partial_fit(*batch)

    for size in sorted({min(size, len(y)) for size in (100, 1000, 100_000)}):
        batches = [(X[at : at + size], y[at : at + size]) for at in range(0, len(y), size)[:MOST_SMALL_BATCHES]]
        ours = sklearn.LogisticRegression(alpha=ALPHA)
        theirs = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=ALPHA, shuffle=False)
        jobs = [partial(feed, model.partial_fit(*batches[0], classes=[0, 1]), batches) for model in (ours, theirs)]
        case, count = f"partial_fit, {kind}, {size:,} rows a call", sum(len(labels) for _, labels in batches)
        yield compare(case, count, jobs[0], "SGDClassifier.partial_fit", jobs[1], "the same constant step")


def predict(model: Any, frame: pl.DataFrame, X: np.ndarray, y: np.ndarray, dicts: list[Any]) -> Iterator[Row]:
    """scikit-learn's is one matrix product, with no clipping and no missing values."""
    for kind, data in {"NumPy array": X, "Polars frame": frame, "pandas frame": frame.to_pandas()}.items():
        theirs = partial(SGDClassifier("log_loss").partial_fit(data, y, classes=[0, 1]).predict_proba, data)
        yield compare(f"predict_proba, {kind}", len(y), partial(model.predict_proba, data), "SGDClassifier", theirs)
    pipeline = river_pipeline()
    for x, label in zip(dicts[:1000], y.tolist(), strict=False):
        pipeline.learn_one(x, bool(label))
    ours = partial(model.predict_proba, dicts)
    yield compare("predict_proba, dicts", len(dicts), ours, RIVER, lambda: list(map(pipeline.predict_proba_one, dicts)))
