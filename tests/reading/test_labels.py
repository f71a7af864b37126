import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scripts.benchmarks.quality import SETS
from stream_logreg.errors import Refusal
from stream_logreg.jobs.evaluate import evaluate
from stream_logreg.settings import RunOptions
from tests.memory import InMemory
from tests.support import SHARED, clicks, learn, needs_shared, write


def classes(labels, **options):
    (batch,) = InMemory(**options).decode([{"x": 1, "label": label} for label in labels])
    return [None if cause else label for label, cause in batch.records[["label", "cause"]].tolist()]


def test_usual_labels():
    assert classes([1, "1", 1.0, "+1", True, "TRUE", "Yes", "y", " 'yes' "]) == [1] * 9
    assert classes([0, "0", -0.0, False, "False", "NO", "n"]) == [0] * 7
    assert classes([-1, 1, 0, 2]) == [0, 1, None, None]


def test_the_first_other_value_is_the_negative_and_a_third_is_a_reject():
    assert classes(["NA", "Gagné", "lost", "pending", "LOST", "GAGNÉ"], positive=["gagné"]) == [None, 1, 0, None, 0, 1]
    assert classes(["pending", "a", "b", "c"], positive=["a"], negative=["b", "c"]) == [None, 1, 0, 0]


def test_one_class_fails_and_lists_the_values(tmp_path):
    source = write(tmp_path / "a.csv", [{"x": n, "label": ["ham", "ham", "spam"][n % 3]} for n in range(90)])
    with pytest.raises(Refusal, match="one class only.*'ham', 'spam'"):
        learn(source, checkpoint=tmp_path / "m", positive=["junk"], every=10)
    assert not (tmp_path / "m").exists()


def test_one_class_is_fine_once_the_model_has_seen_both(tmp_path):
    learn(write(tmp_path / "a.csv", clicks(100)), checkpoint=tmp_path / "m")
    quiet = write(tmp_path / "b.csv", [record | {"label": 0} for record in clicks(50, seed=1)])
    assert learn(quiet, checkpoint=tmp_path / "m").model.learned == 150


@pytest.mark.parametrize("files", [1, 2])
def test_sorted_labels_are_refused_with_nothing_saved_until_shuffled(tmp_path, files):
    records = sorted(clicks(2000), key=lambda record: record["label"])
    sources = [write(tmp_path / f"{n}.csv", records[n * 2000 // files : (n + 1) * 2000 // files]) for n in range(files)]
    with pytest.raises(Refusal, match="--shuffle"):
        learn(*sources, checkpoint=tmp_path / "m", every=50)
    assert not (tmp_path / "m").exists()
    recent = learn(*sources, checkpoint=tmp_path / "m", shuffle=True).summary()["recent"]
    assert (recent["records"], recent["log_loss"] < recent["base_log_loss"]) == (2000, True)


@needs_shared
def test_shuffled_spambase_is_near_scikit_learn(tmp_path):
    table = np.loadtxt(SHARED / "spambase.data", delimiter=",")
    held = np.random.default_rng(0).random(len(table)) < 0.25
    np.savetxt(tmp_path / "train", table[~held], delimiter=",")
    np.savetxt(tmp_path / "test", table[held], delimiter=",")
    learn(tmp_path / "train", checkpoint=tmp_path / "m", no_header=True, label="58", shuffle=True)
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(table[~held, :-1], table[~held, -1])
    ours = evaluate(tmp_path / "m", str(tmp_path / "test"), {}, RunOptions())["accuracy"]
    assert ours >= peer.score(table[held, :-1], table[held, -1]) - 0.02


@needs_shared
def test_a_third_value_is_named_in_learn_and_evaluate(tmp_path):
    path, test = tmp_path / "m", str(SHARED / "adult.test")
    learn(SHARED / "adult.data", checkpoint=path, **SETS["adult.data"][0])
    with pytest.raises(Refusal, match="'<=50K.'.*'>50K.'"):
        evaluate(path, test, {}, RunOptions())
    with pytest.raises(Refusal, match="'<=50K.'.*'>50K.'"):
        learn(test, checkpoint=path)
    assert evaluate(path, test, {"positive": [">50K."]}, RunOptions())["accuracy"] > 0.84
    assert learn(test, checkpoint=path, positive=[">50K."]).model.learned == 32_561 + 16_281


ROWS = [32_561, 41_188, 45_312, 7000, 5574, 12_330, 49_097, 8124, 7043]
OTHERS = [
    ("adult.test", {"no_header": True, "label": "15", "positive": [">50K."]}, 16_281),
    ("spambase.data", {"no_header": True, "label": "58", "shuffle": True}, 4601),
    ("a9a.t", {}, 16_281),
]


@needs_shared
@pytest.mark.parametrize(
    ("name", "options", "rows"), [*zip(SETS, (s[0] for s in SETS.values()), ROWS, strict=True), *OTHERS]
)
def test_every_public_file_gives_all_its_rows(name, options, rows):
    model = learn(SHARED / name, **options)
    assert (model.model.learned, model.rejected) == (rows, 0)
