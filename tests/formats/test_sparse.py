import io

import numpy as np
import pytest
import vowpalwabbit
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

from stream_logreg.formats.sparse_text import Libsvm, VowpalWabbit
from stream_logreg.records import causes
from tests.memory import InMemory
from tests.support import learn, run, weights, write

values = st.floats(-1e6, 1e6).filter(lambda value: abs(value) > 1e-6)
spellings = st.sampled_from(["{!r}", "{:.3e}", "{:+.8f}"])


@given(st.lists(st.dictionaries(st.integers(1, 10**6), values, max_size=6), min_size=1, max_size=5), spellings)
def test_libsvm_agrees_with_scikit_learn(rows, spelling):
    cells = [" ".join(f"{index}:{spelling.format(row[index])}" for index in sorted(row)) for row in rows]
    lines = [f"{'+1' if n % 2 else '-1'} qid:1 {text} # comment 9:9".encode() for n, text in enumerate(cells)]
    matrix, labels = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    model = InMemory(Libsvm())
    assert model.features(lines) == [dict(zip(map(str, row.indices), row.data, strict=True)) for row in matrix]
    assert model.decode(lines)[0].records["label"].tolist() == (labels > 0).tolist()


names = st.text("abcxyzé_-=", min_size=1, max_size=8)
namespaces = st.tuples(
    st.sampled_from([None, 0.5, 3]), st.dictionaries(names, st.none() | values, min_size=1, max_size=4)
)


@given(
    st.dictionaries(st.sampled_from(["", "user", "item"]), namespaces, min_size=1),
    st.sampled_from(["", " 2.5"]),
    st.sampled_from([" ", " t1", " 't2 "]),
)
def test_vw_agrees_with_vowpal_wabbit(spaces, importance, tag):
    line = f"-1{importance}{tag}"
    for space, (scale, features) in spaces.items():
        line += f"|{space}{f':{scale}' if scale and space else ''} "
        line += "".join(f"{name} " if value is None else f"{name}:{value:.6f} " for name, value in features.items())
    vw = vowpalwabbit.Workspace("--quiet --noconstant -b 24")
    example = vw.parse(line)
    model = InMemory(VowpalWabbit())
    (found,), (batch,) = model.features([line.encode()]), model.decode([line.encode()])
    parts = {name.rpartition("^")[::2]: value for name, value in found.items()}
    hashed = {vw.hash_feature(name, vw.hash_space(space)): value for (space, name), value in parts.items()}
    assert hashed == pytest.approx({index & 2**24 - 1: value for index, value in example.iter_features()}, rel=1e-5)
    record, label = batch.records[0], example.get_label()
    assert (record["label"], record["weight"]) == (label.label > 0, label.weight)
    assert batch.text(record["id_start"], record["id_length"]) == example.get_tag()


@pytest.mark.parametrize(
    ("format", "line", "expected"),
    [
        (Libsvm, b"1 3:1 3:2 4:0 5:nan", {"3": 3}),
        (Libsvm, b"1 3:x", causes.BROKEN),
        (Libsvm, b"1 3", causes.BROKEN),
        (Libsvm, b"3:1", causes.NO_LABEL),
        (Libsvm, b"1 3:inf", causes.INFINITE),
        (VowpalWabbit, b"1 |n :2 :3 a:b", {"n^0": 2, "n^1": 3, "n^a:b": 1}),
        (VowpalWabbit, b"1 |t w w:2 z w |t z:-1 z", {"t^w": 4, "t^z": 1}),
        (VowpalWabbit, b"1 |t w:1e308 w:1e308", causes.INFINITE),
        (VowpalWabbit, b"1 1 x | a", causes.BROKEN),
        (VowpalWabbit, b"1 a b", causes.BROKEN),
        (VowpalWabbit, b"| a", causes.NO_LABEL),
        (VowpalWabbit, b"1 -2 | a", causes.BAD_WEIGHT),
    ],
)
def test_odd_lines(format, line, expected):
    assert InMemory(format()).features([line]) == [expected]


def test_an_absent_value_means_zero_so_numbers_are_not_centred(tmp_path):
    random = np.random.default_rng(0)
    x = random.choice([0, 1, 100, 200], 30_000)
    lines = [f"{int(random.logistic() < value / 100 - 1)} 1:1 {f'2:{value}' if value else ''}\n" for value in x]
    found = weights(learn(write(tmp_path / "data", "".join(lines))))
    assert (found["2"], found["1"] + found[""]) == pytest.approx((0.01, -1), rel=0.1)


def test_repeats_and_base_values_are_learned_and_scored_as_vowpal_wabbit_does(tmp_path):
    random = np.random.default_rng(0)
    lines = [
        f"{random.choice([-1, 1])} 1 {random.normal():.3f} 'id{n} |t {' '.join(random.choice(list('wxyz'), 5))}"
        for n in range(300)
    ]
    vw = vowpalwabbit.Workspace("--quiet --loss_function logistic --sgd -l 0.05 --power_t 0 --link logistic")
    for line in lines:
        vw.learn(line)
    learn(source := write(tmp_path / "data.txt", "\n".join(lines)), checkpoint=tmp_path / "m", alpha=0.05)
    rows = run("predict", tmp_path / "m", source).stdout.splitlines()[1:]
    assert [float(row.split(",")[0]) for row in rows] == pytest.approx(list(map(vw.predict, lines)), abs=1e-4)


def test_the_default_rule_learns_what_a_base_value_leaves(tmp_path):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 20_000))
    labels = random.logistic(size=len(x)) < 2 * x + noise
    lines = [f"{int(y)} 1 {a + b:.3f} | x:{a:.3f}\n" for y, a, b in zip(labels, x, noise, strict=True)]
    assert weights(learn(write(tmp_path / "data", "".join(lines))))["x"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("head", ["{y} 'id{n} ", "{y} id{n}", "{y} 2.5 0 'a,b;{n}\t", "{y}\t1e0 ", "{y} |e "])
def test_tagged_lines_are_not_taken_for_a_table(tmp_path, head):
    lines = [head.format(y=n % 2 * 2 - 1, n=n) + f"|n x:{n / 7:.2f}\n" for n in range(50)]
    assert "n^x" in weights(learn(write(tmp_path / "data.txt", "".join(lines))))
