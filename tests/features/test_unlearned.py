"""Records that are rejected, have no weight or are only scored leave the model as it was, bit for bit."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import stream_logreg
from stream_logreg import Refusal, river, sklearn
from tests.support import as_csv, clicks, learn, weights, write

GOOD = [row | {"w": 1 + n % 3, "label": "ab"[row["label"]]} for n, row in enumerate(clicks(1500))]
GOOD[1200:] = [row | {"late": n % 7, "Plan": "xy"[n % 2]} for n, row in enumerate(GOOD[1200:])]
OPTIONS = {"weight": "w", "positive": ["b"]}


def everything(checkpoint):
    model = checkpoint.model.trimmed()
    return checkpoint.description, {name: array.tobytes() for name, array in vars(model).items()}


def intruder(chance, number):
    """Each would, if it counted, settle a kind, a name's case or the negative label, or fill the table of fields."""
    strange = {f"k{number}.{n}": n for n in range(100)} | {"late": "text", "plan": 3, "site": "S1", "price": 1e9}
    return chance.choice(
        [
            json.dumps(strange)[:-1],
            json.dumps(strange),
            json.dumps(strange | {"label": "c", "w": 0}),
            json.dumps(strange | {"label": "a", "w": 0, "PRICE": 2}),
            json.dumps(strange | {"label": "b", "w": -1}),
            json.dumps(strange | {"label": "a", "z": 1e999}),
            json.dumps(strange | {"label": ["a"]}),
        ]
    )


def mixed(chance, lines, others):
    lines = list(lines)
    for other in others:
        lines.insert(chance.choice([0, *(chance.randrange(len(lines)) for _ in range(9))]), other)
    return "".join(line + "\n" for line in lines)


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True, "passes": 2}, {"bins": True, "cross": ["site,device"], "max_features": 120}]
)
def test_in_json(tmp_path, options):
    chance = random.Random(0)
    lines = mixed(chance, map(json.dumps, GOOD), [intruder(chance, number) for number in range(900)])
    found = learn(write(tmp_path / "mixed.jsonl", lines), **OPTIONS, **options)
    assert found.rejected + found.zero_weight == 900
    assert everything(found) == everything(learn(write(tmp_path / "clean.jsonl", GOOD), **OPTIONS, **options))


def test_in_a_table(tmp_path):
    header, *rows = as_csv(GOOD[:1200]).splitlines()
    others = ["dear,old,7,8,a,0", "1e9,007,S1,IOS,b,0", "dear,old,7,8,,1", "1,2,3", "dear,old,7,8,a,-1"] * 150
    found = learn(write(tmp_path / "mixed.csv", header + "\n" + mixed(random.Random(0), rows, others)), **OPTIONS)
    assert everything(found) == everything(learn(write(tmp_path / "clean.csv", GOOD[:1200]), **OPTIONS))


def test_in_a_join(tmp_path):
    events = [row | {"id": n, "at": 1e9 + n} for n, row in enumerate(GOOD)]
    labels = write(tmp_path / "labels.jsonl", [{"id": n, "at": 1e9 + n} for n in range(0, 2000, 3)])
    others = [{"late": "text", "at": 1e9}, {"late": "text", "id": 1}, {"late": "text", "id": 1, "at": 1e9, "w": 0}] * 9
    models = []
    for lines in (mixed(random.Random(0), map(json.dumps, events), map(json.dumps, others)), events):
        options = {"join_on": "id", "time": "at", "wait": "5s", "weight": "w"}
        models.append(stream_logreg.learn(write(tmp_path / "events.jsonl", lines), labels=labels, **options))
    assert models[0].summary["rejected"] + models[0].summary["zero_weight"] == 27 > models[0].summary["rejected"]
    assert models[0].weights == models[1].weights


def test_in_the_river_adapter():
    plain, busy = river.LogisticRegression(), river.LogisticRegression()
    for number, row in enumerate(GOOD):
        x, y = {name: value for name, value in row.items() if name != "label"}, row["label"] == "b"
        strange = {f"k{number}.{n}": n for n in range(100)} | {"late": "text", "plan": 3}
        if number < 1200:
            busy.predict_proba_one(strange)
        if number < 1200 and number % 10 == 0:
            busy.learn_one(strange, True, 0)
            with pytest.raises(Refusal):
                busy.learn_one(strange | {"z": np.inf}, True)
            busy.predict_many(pd.DataFrame([strange]))
            busy.learn_many(pd.DataFrame([strange]), [1], 0)
            with pytest.raises(Refusal):
                busy.learn_many(pd.DataFrame([strange, {"z": np.inf}]), [0, 1])
        assert busy.predict_proba_one(x) == plain.predict_proba_one(x)
        for model in (plain, busy):
            model.learn_one(x, y)
    assert busy.weights == plain.weights


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_in_the_scikit_learn_adapter(method):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, weights = X[:, 0] > X[:, 1], np.arange(300) % 3
    X[weights == 0] *= 1e6
    every = getattr(sklearn.LogisticRegression(), method)(X, y, sample_weight=weights)
    some = getattr(sklearn.LogisticRegression(), method)(
        X[weights > 0], y[weights > 0], sample_weight=weights[weights > 0]
    )
    assert (every.coef_ == some.coef_).all() and every.intercept_ == some.intercept_


def test_more_names_than_the_scanner_holds_at_once(tmp_path):
    """Ids as keys, in records that are learned, among lists that are too long to be."""
    records = [row | {"seen": {f"{n}.{k}": 1 for k in range(400)}} for n, row in enumerate(clicks(400))]
    wide = [{"x" * 4000: [0] * 9000}, {f"long{n}": [0] * 150_000 for n in range(4)}, {"a": [[[[0]]]] * 150_000}]
    wide += [{f"long{n}": [0] * 150_000} for n in range(6)]
    found = learn(write(tmp_path / "mixed.jsonl", records[:200] + wide + records[200:]), checkpoint=tmp_path / "m")
    assert found.rejects == {"name too long": 1, "too many features": 2, "missing label": 6}
    assert everything(found) == everything(learn(write(tmp_path / "clean.jsonl", records)))
    assert len(found.weights().as_dict()["weights"]) > 160_000
    assert not any(
        name.startswith("seen")
        for name in weights(learn(tmp_path / "mixed.jsonl", checkpoint=tmp_path / "m", ignore="seen"))
    )
