import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.unicode_tables import is_assigned
from stream_logreg.records import causes
from stream_logreg.records.causes import MAX_DEPTH, MAX_NAME_BYTES, MAX_RECORD_FEATURES
from tests.formats.cells import scanned, values_in
from tests.memory import InMemory

scalars = st.none() | st.booleans() | st.integers(-(10**40), 10**40) | st.floats(allow_infinity=False) | st.text()
keys = st.text(st.characters(exclude_characters=".[", codec="utf-8"), min_size=1, max_size=12)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4))


@given(
    st.lists(st.dictionaries(keys, values, max_size=5), min_size=1, max_size=5),
    st.booleans(),
    st.sampled_from([None, 1]),
)
def test_the_scanner_agrees_with_the_json_module(records, escaped, indent):
    lines = [json.dumps(record, ensure_ascii=escaped, indent=indent).encode() for record in records] * 2
    assert scanned(lines) == [values_in(json.loads(line)) for line in lines]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"age": 41, "country": "DE", "member": True}, {"age": 41, "country=DE": 1, "member=true": 1}),
        ({"user": {"plan": "pro"}, "items": [{"n": 2}]}, {"user.plan=pro": 1, "items[].n": 2}),
        ({"tags": ["a", "b", "a"], "v": [0.1, 0.2]}, {"tags=a": 1, "tags=b": 1, "v[0]": 0.1, "v[1]": 0.2}),
        ({"a": None, "b": "", "c": math.nan, "d": [], "e": {}}, {}),
        (
            {"campaign_id": 7, "userId": 8.0, "ids": [1, 2], "grid": 3},
            {"campaign_id=7": 1, "userId=8": 1, "ids=1": 1, "ids=2": 1, "grid": 3},
        ),
        (
            {"flag": "TRUE", "title": "Hello, hello WÖRLD_1 日本"},
            {"flag=true": 1}
            | {
                f"title~{w}": 1
                for w in ("hello", "wörld_1", "日", "本", "hello hello", "hello wÖrld_1", "wÖrld_1 日", "日本")
            },
        ),
    ],
)
def test_features_are_named_as_documented(record, expected):
    assert InMemory(text=["title"]).features([record | {"label": 1}]) == [expected]


@given(st.text(st.characters(codec="utf-8", exclude_characters="İΣ", exclude_categories=["Cn"]), max_size=40))
def test_words_are_those_that_a_regular_expression_finds(text):
    text = "".join(filter(is_assigned, text))  # Python knows letters that our tables don't
    (found,) = InMemory(text=["t"], plain=True).features([{"t": text, "label": 1}])
    assert set(found) == {f"t~{word.lower()}" for word in re.findall(r"\w+", text)}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"x": 1, "label": 1', causes.BROKEN),
        (b'{"x": 01, "label": 1}', causes.BROKEN),
        (b'{"x": 1, "label": 1,}', causes.BROKEN),
        (b'{"x": 1, "label": 1} {}', causes.BROKEN),
        (b"[1, 2]", causes.BROKEN),
        (b'{"c": "\xff", "label": 1}', causes.NOT_UTF8),
        (b'{"x": 1}', causes.NO_LABEL),
        (b'{"x": 1, "label": null}', causes.NO_LABEL),
        (b'{"x": 1, "label": "pending"}', causes.UNKNOWN_LABEL),
        (b'{"x": 1, "label": 0.5}', causes.UNKNOWN_LABEL),
        (b'{"x": 1, "label": ["no"]}', causes.UNKNOWN_LABEL),
        (b'{"x": -Infinity, "label": 1}', causes.INFINITE),
        (b'{"x": 1e999, "label": 1}', causes.INFINITE),
        (b'{"new": 1e999, "label": 1}', causes.INFINITE),
        (b'{"x": "many", "label": 1}', causes.NOT_A_NUMBER),
        (b'{"a":' * MAX_DEPTH + b"{}" + b"}" * MAX_DEPTH, causes.TOO_DEEP),
        (b'{"%s": 1, "label": 1}' % (b"k" * (MAX_NAME_BYTES + 1)), causes.LONG_NAME),
        (b'{"c": "%s", "label": 1}' % (b"v" * (MAX_NAME_BYTES + 1)), causes.LONG_NAME),
        (b'{"c": [%s"a"], "label": 1}' % (b'"a",' * (MAX_RECORD_FEATURES + 1)), causes.TOO_MANY_FEATURES),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_rejected_and_its_neighbours_are_not(line, cause):
    good = {"x": 2, "c": "a", "label": 0}
    assert InMemory(number=["x"]).features([good, line, good]) == [{"x": 2, "c=a": 1}, cause, {"x": 2, "c=a": 1}]


def test_each_value_is_read_by_its_own_shape():
    records = [
        {"n": "text"},
        {"n": 1, "c": "a", "label": 1},
        {"n": " 2.5", "c": 3, "label": 1},
        {"n": "NA", "label": 1},
    ]
    assert InMemory().features(records) == [causes.NO_LABEL, {"n": 1, "c=a": 1}, {"n": 2.5, "c": 3}, {}]


def test_the_last_of_a_repeated_key_wins_and_is_counted():
    model, line = (
        InMemory(),
        b'{"a": 1, "o": {"p": 1, "q": ["r"]}, "c": "x", "a": 2, "o": {"p": 5}, "c": "y", "label": 1}',
    )
    assert model.features([line]) == [{"a": 2, "o.p": 5, "c=y": 1}]
    assert model.decode([line, {"a": 1, "label": 0}])[0].records["repeats"].tolist() == [1, 0]


def test_only_and_ignore_cover_nested_fields():
    record = {"user": {"plan": "pro", "age": 3}, "username": "x", "v": [1], "label": 1}
    assert InMemory(ignore=["user", "v"]).features([record]) == [{"username=x": 1}]
    assert InMemory(only=["user"], ignore=["user.age"]).features([record]) == [{"user.plan=pro": 1}]
