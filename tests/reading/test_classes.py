"""A class that is being rejected stops the run, and the position does not pass it."""

import numpy as np
import pytest

from stream_logreg.errors import Refusal
from tests.support import as_jsonl, clicks, learn, learned, write

RECORDS = clicks(12_000)
FIRST_POSITIVE = next(n for n, record in enumerate(RECORDS) if record["label"])


@pytest.mark.parametrize("count", [900, 12_000])
@pytest.mark.parametrize(("spoil", "named"), [({"label": "Yes."}, "'Yes.'"), ({"price": 1e999}, "infinite")])
def test_all_but_one_of_a_class(tmp_path, count, spoil, named):
    records = [r | spoil if r["label"] and n != FIRST_POSITIVE else r for n, r in enumerate(RECORDS[:count])]
    with pytest.raises(Refusal, match=f"positive class .*{named}"):
        learn(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m")
    assert not learned(tmp_path / "m")


def test_a_class_that_changes_its_spelling_can_be_learned_again(tmp_path):
    records = RECORDS[:4000] + [r | {"label": "fraud"} if r["label"] else r for r in RECORDS[4000:]]
    with pytest.raises(Refusal, match="positive class .*'fraud'"):
        learn(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m", every=500)
    found = learn(tmp_path / "a.jsonl", checkpoint=tmp_path / "m", positive=["1", "fraud"])
    assert (found.model.learned, found.rejected) == (12_000, 0)


@pytest.mark.parametrize("junk", ["broken\n", '{"x": 1, "label": "pending"}\n'])
def test_rejects_that_outnumber_a_rare_class_are_no_fault(tmp_path, junk):
    random = np.random.default_rng(0)
    records = [{"x": x, "label": int(y < 0.002)} for x, y in random.random((60_000, 2)).round(4).tolist()]
    text = "".join(as_jsonl([record]) + junk * (random.random() < 0.2) for record in records)
    assert learn(write(tmp_path / "a.jsonl", text), checkpoint=tmp_path / "m", every=300).model.learned == 60_000
