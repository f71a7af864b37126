"""The figures that decisions need, against scikit-learn's and against simulation."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

import stream_logreg
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.scoring.comparison import compare
from stream_logreg.scoring.evaluation import Outcomes, all_figures
from tests.support import SHARED, as_jsonl, clicks, learn, needs_shared, run, run_json, write


def outcomes(count, seed, intercept=-1.0, noise=0.0):
    random = np.random.default_rng(seed)
    truth = intercept + random.normal(0, 1.5, count)
    labels = random.logistic(size=count) < truth
    return Outcomes(truth + np.random.default_rng([seed, 1]).normal(0, noise, count), labels, np.ones(count))


@given(st.integers(0, 1000), st.sampled_from([0, 1, 9]), st.booleans())
def test_the_metrics_are_scikit_learns_with_ties_and_weights(seed, digits, weighted):
    z, y, weights = outcomes(500, seed)
    weights = np.random.default_rng(seed).integers(0, 4, 500).astype(float) if weighted else weights
    found, p = all_figures(Outcomes(z.round(digits), y, weights), 0.3), probabilities(z.round(digits))
    for name, metric in {"average_precision": metrics.average_precision_score, "auc": metrics.roc_auc_score}.items():
        assert found[name] == pytest.approx(metric(y, p, sample_weight=weights), abs=1e-12)
    for row in (found, *found["thresholds"]):
        flagged = p >= row["threshold"]
        expected = metrics.precision_recall_fscore_support(y, flagged, sample_weight=weights, average="binary")[:2]
        assert (row["precision"], row["recall"], row["flagged"]) == pytest.approx(
            (*expected, np.average(flagged, weights=weights))
        )


def test_a_rare_class_gets_ten_equal_groups_and_thresholds_that_find_it():
    z, y, weights = outcomes(100_000, 0, intercept=-7.3)
    found = all_figures(Outcomes(z, y, weights), 0.5)
    assert 0.001 < y.mean() < 0.003 and [row["records"] for row in found["calibration"]] == [10_000] * 10
    table = np.array([[row["observed"], row["predicted"]] for row in found["calibration"]]).T
    assert table == pytest.approx(np.array(calibration_curve(y, probabilities(z), n_bins=10, strategy="quantile")))
    recalls = [row["recall"] for row in found["thresholds"]]
    assert len(recalls) >= 10 and recalls == sorted(recalls) and recalls[0] < 0.1 and recalls[-1] > 0.9


@pytest.mark.parametrize(("count", "intercept"), [(2000, -1.0), (30_000, -6.0)])
def test_intervals_for_a_difference_cover_the_truth(count, intercept):
    def differences(size, seed):
        return compare(outcomes(size, seed, intercept), outcomes(size, seed, intercept, noise=0.7), 0.5)

    truth, trials = differences(100 * count, 1000), [differences(count, seed) for seed in range(200)]
    for name in ("log_loss", "auc", "average_precision"):
        assert (
            0.9
            <= np.mean([each[name]["low"] <= truth[name]["difference"] <= each[name]["high"] for each in trials])
            <= 0.99
        )


@pytest.mark.parametrize(
    ("count", "intercept", "options"),
    [(3000, -1, {}), (30_000, -1, {}), (60_000, -4, {}), (10_000, -1, {"plain": True}), (10_000, -1, {"alpha": 0.02})],
)
def test_intervals_for_weights_cover_the_truth(count, intercept, options):
    covered = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        x, slopes = random.normal(size=(count, 6)), random.normal(0, 0.5, 6) * [1, 1, 1, 1, 0, 0]
        plan, effects = random.integers(0, 5, count), random.normal(0, 0.5, 5) * (not options)
        units = 10.0 ** np.arange(6) if "alpha" not in options else np.ones(6)
        columns = {f"x{n}": x[:, n] * units[n] for n in range(6)} | (
            {} if options else {"plan": np.char.add("p", plan.astype(str))}
        )
        label = random.logistic(size=count) < intercept + x @ slopes + effects[plan]
        found = stream_logreg.learn(pa.table(columns | {"label": label}), **options).weights_frame()
        truth = {f"x{n}": slopes[n] / units[n] for n in range(6)} | {
            f"plan=p{n}": effects[n] - effects.mean() for n in range(5)
        }
        covered += [abs(row.weight - truth[name]) < 1.96 * row.standard_error for name, row in found.iterrows()]
    assert 0.9 <= np.mean(covered) <= 0.99


@needs_shared
def test_no_weight_that_changes_sign_with_the_order_is_shown_as_sure():
    import pandas as pd

    table = pd.read_csv(SHARED / "raw" / "bank_churn.csv.gz")
    frames = [
        stream_logreg.learn(table.sample(frac=1, random_state=seed), label="Exited").weights_frame()
        for seed in range(5)
    ]
    signs = np.sign(pd.concat([frame["weight"] for frame in frames], axis=1))
    changing = signs.index[signs.max(axis=1) > signs.min(axis=1)]
    for frame in frames:
        shown = frame.head(30)
        assert not shown["is_sure"][shown.index.isin(changing)].any() and shown["is_sure"].sum() >= 6
    assert frames[0].loc["Balance", "step"] == 50_000 and frames[0].loc["IsActiveMember", "step"] == 1


def test_weights_marks_noise_and_gives_money_a_step(tmp_path):
    random = np.random.default_rng(0)
    rows = [{"money": 1e5 * a, "noise": b, "label": int(y < a)} for a, b, y in random.normal(size=(5000, 3)).tolist()]
    learn(write(tmp_path / "data.csv", rows), checkpoint=tmp_path / "m")
    money, noise = (line.split() for line in run("weights", tmp_path / "m").stdout.splitlines()[1:3])
    assert "?" not in money[1] and noise[1].endswith("?") and float(money[3]) > 3 and money[4:6] == ["per", "100,000"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    data = write(folder / "learned.jsonl", clicks(5000))
    learn(data, checkpoint=folder / "good.ckpt")
    learn(data, checkpoint=folder / "poor.ckpt", ignore=["site"], number=["age"])
    return folder


def test_segments_are_as_each_would_be_alone(files):
    records = [
        row | {"device": {0: None, 1: " IOS"}.get(n % 9, row["device"])} for n, row in enumerate(clicks(3000, 1))
    ]
    source = write(files / "segments.jsonl", records)
    found = {
        row["value"].lower(): row
        for row in run_json("evaluate", files / "good.ckpt", source, "--by", "device")["segments"]
    }
    assert found.keys() == {"ios", "android", "web", "(missing)"}
    alone = run_json("evaluate", files / "good.ckpt", source, "--where", "device=ios")
    assert {name: alone[name] for name in found["ios"] if name != "value"} | {
        "value": found["ios"]["value"]
    } == pytest.approx(found["ios"])
    by_age, by_site = (
        run_json("evaluate", files / "good.ckpt", source, "--by", name)["segments"] for name in ("age", "site")
    )
    assert len(by_age) == 10 and by_age[0]["value"].startswith("18 to ") and by_site[-1]["value"] == "(others)"
    assert sum(row["records"] for row in by_age) == sum(row["records"] for row in by_site) == 3000
    assert "no field 'colour'" in run("evaluate", files / "good.ckpt", source, "--by", "colour", fails=True).stderr


@pytest.mark.parametrize(
    "codes", [["1_12", "11_2"], ["4417e052", "0441"], ["1234567890123456780", "1234567890123456781"]]
)
def test_codes_that_python_would_read_as_numbers_stay_segments_of_their_own(codes):
    records = [{"x": n % 7, "shop": codes[n % 2], "label": int(n % 3 == 0)} for n in range(60)]
    segments = stream_logreg.learn(records, ignore="shop").evaluate(records, by="shop")["segments"]
    assert {row["value"]: row["records"] for row in segments} == dict.fromkeys(codes, 30)


def test_two_models_are_compared_on_the_records_that_both_can_read(files):
    records = clicks(3000, 2)
    source = write(files / "mixed.jsonl", [records[0] | {"age": "old"}, *records])
    found = run_json("evaluate", files / "good.ckpt", source, "--against", files / "poor.ckpt")
    alone = [stream_logreg.load(files / name).evaluate(records)["auc"] for name in ("good.ckpt", "poor.ckpt")]
    against = found["against"]
    assert (found["records"], against["records"], found["warning"]) == (3001, 3000, None)
    assert [against["auc"]["this"], against["auc"]["other"]] == pytest.approx(alone) and against["log_loss"]["high"] < 0
    assert (
        run("evaluate", files / "poor.ckpt", source, "--against", files / "good.ckpt").stdout.count(
            "the other is better"
        )
        == 3
    )


def test_it_says_when_the_records_were_learned(files):
    longer = write(files / "longer.jsonl", clicks(5000) + clicks(1000, 3))
    assert "has learned 5,000 of these 6,000 records" in run("evaluate", files / "good.ckpt", longer).stderr
    memorable = [
        row | {"label": int(row["age"] % 2), "age": 1, **{f"k{k}": f"{n}-{k}" for k in range(20)}}
        for n, row in enumerate(clicks(2000))
    ]
    run("learn", "-", "-c", files / "piped.ckpt", "--plain", input=as_jsonl(memorable))
    assert (
        "far below the model's own"
        in run("evaluate", files / "piped.ckpt", write(files / "copy.jsonl", memorable)).stderr
    )
