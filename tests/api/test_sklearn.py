import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

import stream_logreg
from stream_logreg import Refusal
from stream_logreg.sklearn import EXPECTED_FAILED_CHECKS, LogisticRegression
from tests.support import POINTS, learn, run_json, weights


def thinned(rows=3000, columns=40):
    X, y = make_classification(rows, columns, random_state=0)
    return X.round(3) * (np.random.default_rng(0).random(X.shape) < 0.4), y


@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks():
    results = check_estimator(LogisticRegression(), expected_failed_checks=EXPECTED_FAILED_CHECKS, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(EXPECTED_FAILED_CHECKS)


def test_one_default_pass_is_as_accurate_as_sag():
    gaps = []
    for seed in range(10):
        data = make_classification(10000, 10, n_informative=5, random_state=seed)
        X, test_X, y, test_y = train_test_split(*data, test_size=0.2, random_state=seed)
        sag = linear_model.LogisticRegression(solver="sag", random_state=seed).fit(X, y)
        gaps.append(sag.score(test_X, test_y) - LogisticRegression().partial_fit(X, y).score(test_X, test_y))
    assert np.mean(gaps) <= 0.003


def test_the_known_answer():
    table = np.loadtxt(POINTS, delimiter=",", skiprows=1)
    model = LogisticRegression(alpha=0.05, init=1, passes=500, shuffle=False).fit(table[:, :2], table[:, 2])
    expected = [17.52606118599169, 1.6157334530843188, -2.4559342206405756]
    assert [*model.intercept_, *model.coef_[0]] == pytest.approx(expected, abs=1e-9)


def test_dense_rows_give_the_same_bits_as_a_file_whatever_the_batch_size(tmp_path):
    X, y = thinned()
    X[::7, 3] = np.nan
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(tmp_path / "a.csv", index=False)
    expected, model = weights(learn(tmp_path / "a.csv", plain=True)), LogisticRegression()
    for part in np.split(np.arange(len(y)), [1, 100, 2000]):
        model.partial_fit(X[part], y[part], classes=[0, 1])
    assert [*model.intercept_, *model.coef_[0]] == pytest.approx(
        [expected[""], *(expected[f"x{n}"] for n in range(40))], rel=1e-13
    )
    assert model.coef_[0].tolist() == [expected[f"x{n}"] for n in range(40)]
    assert np.array_equal(model.predict_proba(sparse.csc_array(X)), model.predict_proba(X))


def test_sparse_rows_give_the_same_bits_as_a_libsvm_file(tmp_path):
    X, y = thinned()
    dump_svmlight_file(X, y, str(tmp_path / "a.libsvm"), zero_based=False)
    model, expected = (
        LogisticRegression(shuffle=False).fit(sparse.csr_array(X), y),
        learn(tmp_path / "a.libsvm", plain=True),
    )
    assert model.coef_[0].tolist() == [weights(expected)[str(n + 1)] for n in range(40)]
    loaded = stream_logreg.Model(expected)
    for data in (X, sparse.coo_matrix(X), [{n + 1: value for n, value in enumerate(row)} for row in X]):
        assert loaded.log_odds(data) == pytest.approx(model.decision_function(X), abs=1e-12)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_matrix_large_enough_for_threads_gives_the_same_bits_as_its_parts(kind):
    X, y = thinned()
    X, y = np.tile(X, (50, 1)), np.tile(y, 50)
    X[:70_000, 30:] = 0
    X, parts = kind(X), np.split(np.arange(len(y)), 50)
    whole, piecewise = LogisticRegression().partial_fit(X, y), LogisticRegression()
    for rows in parts:
        piecewise.partial_fit(X[rows], y[rows])
    assert np.array_equal(whole.predict_proba(X), np.vstack([piecewise.predict_proba(X[rows]) for rows in parts]))


def test_predictions_follow_each_partial_fit_and_a_copy_goes_on_as_the_original_does():
    X, y = thinned()
    X[:1000, 20:] = 0  # so that some columns come late
    X, model = sparse.csr_array(X), LogisticRegression()
    for rows in np.split(np.arange(len(y)), 6):
        twin = pickle.loads(pickle.dumps(model)).partial_fit(X[rows], y[rows])
        assert model.partial_fit(X[rows], y[rows]).decision_function(X).tolist() == twin.decision_function(X).tolist()
    assert np.array_equal(model.coef_, LogisticRegression(shuffle=False).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        ([[1.0, 2.0], [np.inf, 0.0]], [0, 1], None, "infinity"),
        ([[1.0, 2.0], [1.0, 0.0]], [0, 2], None, "label 2"),
        ([[1.0, 2.0], [1.0, 0.0]], [0], None, "2 rows but 1 labels"),
        ([[1.0, 2.0], [1.0, 0.0]], [0, 1], [1, -1], "weight"),
        ([[1.0], [1.0]], [0, 1], None, "expecting 2 features"),
    ],
)
def test_a_bad_batch_changes_nothing(X, y, weight, message):
    model = LogisticRegression().fit([[0, 1], [1, 0], [2, 2]], [0, 1, 1])
    before = model.intercept_
    with pytest.raises(ValueError, match=message):
        model.partial_fit(np.array(X), np.array(y), sample_weight=weight)
    assert model.intercept_ == before


def test_a_parameter_cannot_change_between_batches():
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    with pytest.raises(Refusal, match="changed"):
        model.set_params(l2=0.1).partial_fit([[0]], [0])


def test_the_command_evaluates_a_saved_model(tmp_path):
    X, y = thinned(300, 6)
    frame, y = pd.DataFrame(X, columns=list("abcdef")), np.array(["ham", "spam"])[y]
    model = LogisticRegression().fit(frame, y)
    model.save(tmp_path / "m.ckpt", label="kind")
    frame.assign(kind=y).to_csv(tmp_path / "a.csv", index=False)
    assert run_json("evaluate", tmp_path / "m.ckpt", tmp_path / "a.csv")["accuracy"] == model.score(frame, y)


def test_a_fit_that_is_refused_leaves_no_model_to_predict_with():
    X, model = np.array([[1.0], [2.0], [3.0]]), LogisticRegression()
    with pytest.raises(ValueError, match="weight must be"):
        model.fit(X, [0, 1, 0], sample_weight=[1, -1, 1])
    with pytest.raises(NotFittedError):
        model.predict(X)
