import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_logreg.formats.json.lists import NOT_A_LIST, TOO_MANY, split_list
from stream_logreg.native.arrays import buffer_of

TEXT = st.text('"\\[]{},:é aaaa', max_size=70)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8
)


def split(text, room=100):
    starts, ends = np.empty((2, room), np.int64)
    # What lies past the end must not count.
    count = split_list(buffer_of(text + b'"}]' * 30), 0, len(text), starts, ends)
    return count if count < 0 else [text[start:end] for start, end in zip(starts[:count], ends[:count], strict=True)]


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(st.lists(VALUES, max_size=6), st.sampled_from([None, 2]), st.floats(0, 0.999))
def test_items_are_those_that_json_finds_and_a_cut_list_is_refused(items, indent, cut):
    text = json.dumps(items, indent=indent, ensure_ascii=False).encode()
    assert [json.loads(item) for item in split(text)] == items
    assert split(text[: max(int(cut * len(text)), 1)]) == NOT_A_LIST


@pytest.mark.parametrize("text", [b"[{}] x", b"[{}}", b"[{}],[{}]", b'[{"a":"\\', b"[{},"])
def test_malformed_lists(text):
    assert split(text) == NOT_A_LIST


def test_a_list_longer_than_the_room():
    assert split(b"[1,2]", 2) == [b"1", b"2"]
    assert split(b"[1,2,3]", 2) == TOO_MANY
