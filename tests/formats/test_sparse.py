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
from tests.support import learn, weights, write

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
        (Libsvm, b"1 3:1 3:2 4:0 5:nan", {"3": 2}),
        (Libsvm, b"1 3:x", causes.BROKEN),
        (Libsvm, b"1 3", causes.BROKEN),
        (Libsvm, b"3:1", causes.NO_LABEL),
        (Libsvm, b"1 3:inf", causes.INFINITE),
        (VowpalWabbit, b"1 |n :2 :3 a:b", {"n^0": 2, "n^1": 3, "n^a:b": 1}),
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
