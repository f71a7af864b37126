"""Workers stop where one learner would."""

import pytest

from stream_logreg.errors import Refusal
from tests.cluster.inline import learn_inline
from tests.defaults.test_labels import BAD, statuses
from tests.support import clicks, learned, write


def test_a_field_of_the_label_that_vanishes_in_a_share_stops_the_run_at_its_line(tmp_path):
    source = write(tmp_path / "a.jsonl", statuses(20_000) + statuses(20_000, 1, "state"))
    with pytest.raises(Refusal, match="'status' vanishes at .* line 20001"):
        learn_inline(source, checkpoint=tmp_path / "m", **BAD)
    assert learned(tmp_path / "m") == 20_000


def test_many_unclear_numbers_in_a_share_stop_the_run(tmp_path):
    records = clicks(40_000)
    for record in records[20_000::10]:
        record["price"] = "2,500"
    with pytest.raises(Refusal, match="unclear number '2,500'"):
        learn_inline(write(tmp_path / "a.jsonl", records), checkpoint=tmp_path / "m")
