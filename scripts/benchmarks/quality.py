"""Prediction quality with no tuning: public data sets, a known model, and a rare class."""

import csv
import gzip
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.jobs.learn import learn
from stream_logreg.model.engine import Engine
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.settings import RunOptions
from stream_logreg.sources.memory.frames import frame_chunks

DATA = Path(__file__).parents[3] / "shared" / "data"

# Each file, its options, Vowpal Wabbit's default progressive log loss, and the best of four peer set-ups.
SETS: dict[str, tuple[dict[str, Any], float, float]] = {
    "adult.data": ({"no_header": True, "label": "15", "positive": [">50K"]}, 0.3491, 0.3264),
    "bank-additional-full.csv": ({"label": "y", "ignore": ["duration"]}, 0.2787, 0.2752),
    "elec.csv": ({"label": "class"}, 0.5535, 0.2446),
    "higgs.train": ({"no_header": True, "label": "1"}, 0.6824, 0.6556),
    "SMSSpamCollection": ({"no_header": True, "label": "1", "positive": ["spam"], "text": ["2"]}, 0.1073, 0.0738),
    "shoppers.csv": ({"label": "Revenue"}, 0.3381, 0.2955),
    "shuttle.csv.gz": ({"label": "anomaly"}, 0.0348, 0.0262),
    "mushroom.data": ({"no_header": True, "label": "1", "positive": ["p"]}, 0.0406, 0.0117),
    "telco.csv": ({"label": "Churn", "ignore": ["customerID"]}, 0.4301, 0.4270),
}


# Each file in raw/, its options, and the holdout log loss of scikit-learn and of LightGBM on prepared features.
RAW_SETS: dict[str, tuple[dict[str, Any], float, float]] = {
    "no_shows": ({"label": "No-show"}, 0.4725, 0.4492),
    "talkingdata": ({"label": "is_attributed", "ignore": ["attributed_time"]}, 0.0059, 0.0060),
    "credit_default": ({"label": "default_payment_next_month"}, 0.4167, 0.4080),
    "bank_churn": ({"label": "Exited"}, 0.4353, 0.3499),
    "clothing_reviews": (
        {"label": "Recommended IND", "text": ["Title", "Review Text"], "ignore": ["Rating"]},
        0.2186,
        0.2487,
    ),
    "rain_australia": ({"label": "RainTomorrow", "ignore": ["RISK_MM"]}, 0.3295, 0.3167),
    "diabetes": ({"label": "readmitted", "positive": ["<30"], "negative": ["NO", ">30"]}, 0.3235, 0.3249),
}


def raw_losses(name: str, folder: Path) -> tuple[float, float]:
    """The progressive loss over the whole file, and the loss on its last fifth of a model of the rest."""
    path, options = DATA / "raw" / f"{name}.csv.gz", RAW_SETS[name][0]
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    first, holdout, checkpoint = (folder / f"{name}.{ending}" for ending in ("first.csv", "last.csv", "ckpt"))
    for part, chosen in ((first, rows[: len(rows) * 4 // 5]), (holdout, rows[len(rows) * 4 // 5 :])):
        with part.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *chosen])
    learn([str(first)], options | {"shuffle": name == "rain_australia"}, RunOptions(checkpoint))
    whole = learn([str(path)], options, RunOptions()).summary()
    assert not whole["rejected"]
    return whole["log_loss"], evaluate(checkpoint, str(holdout), {}, RunOptions())["log_loss"]


def public_losses(**options: Any) -> dict[str, float]:
    return {
        name: learn([str(DATA / name)], SETS[name][0] | options, RunOptions()).summary()["log_loss"] for name in SETS
    }


def ratio_to_vw(losses: dict[str, float]) -> float:
    return math.prod(loss / SETS[name][1] for name, loss in losses.items()) ** (1 / len(losses))


def _learn_tables(tables: Any) -> tuple[Checkpoint, np.ndarray]:
    checkpoint = Checkpoint.new({})
    decoder, engine = (
        Decoder(checkpoint.settings, checkpoint.description, LEARNING),
        Engine(checkpoint.model, checkpoint.settings),
    )
    batches = (batch for table in tables for chunk in frame_chunks(table) for batch in decoder.decode(chunk))
    return checkpoint, np.concatenate([engine.learn(batch) for batch in batches])


def worst_coefficient_error(seed: int, records: int = 200_000) -> float:
    """For eight features whose scales run from a thousandth to ten thousand, as a share of the true weight."""
    random = np.random.default_rng(seed)
    scales = np.geomspace(1e-3, 1e4, 8)
    effects = random.uniform(0.3, 1.5, 8) * random.choice([-1, 1], 8)
    z = random.normal(size=(records, 8))
    columns = {f"x{n}": (z[:, n] + 3 * n) * scales[n] for n in range(8)}
    checkpoint, _ = _learn_tables([pa.table(columns | {"label": random.logistic(size=records) < z @ effects - 0.5})])
    weights = checkpoint.weights().as_dict()["weights"]
    return max(abs(weights[f"x{n}"] * scales[n] / effects[n] - 1) for n in range(8))


def rare_class_calibration(records: int = 2_000_000) -> tuple[float, float]:
    """The base rate of rare clicks, and the second half's predictions as a share of its positives."""
    from scripts.benchmarks.shapes import frames

    parts = list(frames("clicks", records, shift=-4.85))
    _, log_odds = _learn_tables(part.to_arrow() for part in parts)
    labels = np.concatenate([part["label"] for part in parts])
    return labels.mean(), probabilities(log_odds[records // 2 :]).sum() / labels[records // 2 :].sum()


def main() -> None:
    print("| Raw set | Progressive | Holdout | scikit-learn | LightGBM | To the better |\n|---|---|---|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (_, *peers) in RAW_SETS.items():
            figures = [*raw_losses(name, Path(folder)), *peers]
            ratios.append(figures[1] / min(peers))
            print(f"| {name} | {' | '.join(f'{each:.4f}' for each in figures)} | {ratios[-1]:.3f} |")
    print(f"| Geometric mean | | | | | {math.prod(ratios) ** (1 / len(ratios)):.3f} |\n")
    default, plain = public_losses(), public_losses(plain=True)
    print("| Tidy set | Default | `--plain` | Vowpal Wabbit | Best peer |\n|---|---|---|---|---|")
    for name, (_, vw, best) in SETS.items():
        print(f"| {name} | {default[name]:.4f} | {plain[name]:.4f} | {vw:.4f} | {best:.4f} |")
    print(
        f"| Geometric mean, as a ratio to Vowpal Wabbit | {ratio_to_vw(default):.3f} | {ratio_to_vw(plain):.3f} | 1 | |"
    )
    errors = [worst_coefficient_error(seed) for seed in range(10)]
    print(f"\nWorst coefficient: {np.median(errors):.1%} off in the median of ten seeds, {max(errors):.1%} at most.")
    print("At a base rate of {:.2%}, predictions sum to {:.3f} of the positives.".format(*rare_class_calibration()))


if __name__ == "__main__":
    main()
