"""The Python library beside River and scikit-learn, on data that is already in memory."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from river import linear_model, preprocessing
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

import stream_logreg
from scripts.benchmarks.harness import Row, seconds
from scripts.benchmarks.shapes import frames
from stream_logreg import river, sklearn

MOST_DICTS, MOST_CALLS = 100_000, 1000
RIVER, SGD, ALPHA = "River", "SGDClassifier", 0.01


def measure(folder: Path, records: int) -> Iterator[Row]:
    frame = pl.concat(frames("dense", records), rechunk=True)
    y, features = frame["label"].to_numpy(), frame.drop("label")
    X, dicts = features.to_numpy(order="c"), features.head(MOST_DICTS).to_dicts()
    yield from one_at_a_time(dicts, (y[: len(dicts)] == 1).tolist(), records)
    yield from adapter("dense", X, y)
    yield from adapter("sparse", sparse_rows(records), y)
    yield from whole_frame(frame, X, y)


def compare(
    case: str, count: int, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], note: str = ""
) -> Row:
    """Turn about, and the best of three, since the first run compiles."""

    def timed(job: Callable[[], Any]) -> float:
        time.sleep(0.3 * (count >= 100_000))  # BLAS threads spin for a while after a large product
        return seconds(job)

    our_times, their_times = zip(*((timed(ours), timed(theirs)) for _ in range(3)), strict=True)
    return Row(case, count, count / min(our_times), peer, count / min(their_times), note)


def river_pipeline() -> Any:
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def one_at_a_time(dicts: list[dict[str, float]], labels: list[bool], records: int) -> Iterator[Row]:
    """Both go round the same dicts. River's rate is steady, and it would take minutes, so it goes round once."""

    def learn_one(model: Any, count: int) -> None:
        for x, y in islice(cycle(zip(dicts, labels, strict=True)), count):
            model.learn_one(x, y)

    def predict_proba_one(model: Any, count: int) -> None:
        for x in islice(cycle(dicts), count):
            model.predict_proba_one(x)

    ours, theirs = river.LogisticRegression(), river_pipeline()
    for job in (learn_one, predict_proba_one):
        job(ours, len(dicts))  # to load the kernels
        rates = [count / seconds(partial(job, m, count)) for m, count in ((ours, records), (theirs, len(dicts)))]
        yield Row(f"River adapter: `{job.__name__}`", records, rates[0], RIVER, rates[1])


def sparse_rows(count: int, width: int = 100_000, each: int = 30) -> sparse.csr_array:
    random, starts = np.random.default_rng(0), np.arange(0, count * each + 1, each, np.int32)
    columns = np.concatenate([(width ** random.random(count)).astype(np.int32) - 1 for _ in range(each)])
    matrix = sparse.csr_array((random.random(count * each), columns, starts), (count, width))
    matrix.sum_duplicates()
    return matrix


def adapter(kind: str, X: Any, y: np.ndarray) -> Iterator[Row]:
    """Both sides take the same constant step."""

    def feed(model: Any, batches: list[tuple[Any, np.ndarray]]) -> None:
        for batch in batches:
            model.partial_fit(*batch)

    models = sklearn.LogisticRegression(alpha=ALPHA), sgd(penalty=None, learning_rate="constant", eta0=ALPHA)
    for size, calls in {100: "100 rows a call", len(y): "one call"}.items():
        firsts = range(0, len(y), size)
        batches = [(X[at : at + size], y[at : at + size]) for at in firsts[:MOST_CALLS]] if firsts[1:] else [(X, y)]
        batches *= len(firsts) // len(batches)
        jobs = [partial(feed, model.partial_fit(*batches[0], classes=[0, 1]), batches) for model in models]
        yield compare(f"scikit-learn adapter: `partial_fit`, {kind}, {calls}", len(y), jobs[0], SGD, jobs[1])
    jobs = [partial(model.predict_proba, X) for model in models]
    yield compare(f"scikit-learn adapter: `predict_proba`, {kind}", len(y), jobs[0], SGD, jobs[1])


def whole_frame(frame: pl.DataFrame, X: np.ndarray, y: np.ndarray) -> Iterator[Row]:
    features = frame.drop("label")

    def scale_and_fit() -> None:
        sgd().partial_fit(StandardScaler().fit_transform(features), y, classes=[0, 1])

    ours = partial(stream_logreg.learn, frame)
    yield compare("Library: `learn`, Polars frame", len(y), ours, f"StandardScaler, {SGD}", scale_and_fit)
    model = stream_logreg.learn(frame.head(MOST_DICTS))
    for kind, data in {"NumPy array": X, "Polars frame": features, "pandas frame": features.to_pandas()}.items():
        ours, theirs = model.predict_proba, sgd().partial_fit(data[:1000], y[:1000], classes=[0, 1]).predict_proba
        yield compare(f"Library: `predict_proba`, {kind}", len(y), partial(ours, data), SGD, partial(theirs, data))


def sgd(**options: Any) -> SGDClassifier:
    return SGDClassifier("log_loss", shuffle=False, **options)
