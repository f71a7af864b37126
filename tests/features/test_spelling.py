"""Our folding, numbers and times, against Python's."""

import datetime
import random
import unicodedata
from decimal import Decimal

import numpy as np
import pytest

from scripts.unicode_tables import build
from stream_logreg.features import unicode
from tests.memory import InMemory

LETTERS = "aAeEiIİıßẞſKkÅåÅéÉçΣσςάΐǅǆﬁйЙがかㄱ한하각日ệ\u0301\u0323\u0302\u0308\u030a\u0327\u3099\u1112\u1161\u11ab𐐀𐐨"


def keys(values, field="c", **options):
    (batch,) = InMemory(**options).decode([{field: value, "label": 1} for value in values])
    return [tuple(batch.entries["key"][first:stop]) for first, stop in batch.records[["first", "stop"]].tolist()]


def names(values, **options):
    lines = [b'{"c": %s, "label": 1}' % value.encode() for value in values]
    return [next(iter(found), "c=")[2:] for found in InMemory(category=["c"], **options).features(lines)]


def groups(keys):
    firsts = {}
    return [firsts.setdefault(key, place) for place, key in enumerate(keys)]


def caseless(text):
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def spellings(count):
    chance = random.Random(0)
    texts = ["x" + "".join(chance.choices(LETTERS, k=chance.randint(1, 4))) for _ in range(count)]
    forms = (str, str.upper, lambda text: unicodedata.normalize("NFD", text), lambda t: unicodedata.normalize("NFC", t))
    return [form(text) for text in texts for form in forms]


@pytest.mark.parametrize("options", [{}, {"text": ["c"]}])
def test_texts_are_one_just_when_unicode_takes_them_to_be(options):
    texts = spellings(1200)
    assert groups(keys(texts, **options)) == groups(map(caseless, texts))


def test_every_character_folds_as_unicode_says():
    known = [chr(point) for point in range(0x21, 0x30000) if unicodedata.ucd_3_2_0.category(chr(point))[0] in "LMNPS"]
    cased = [f"x{c}" for c in known if unicodedata.decomposition(c) or c.upper() != c.lower() or "가" <= c < "갛"]
    texts = cased + list(map(caseless, cased))
    found = [key for first in range(0, len(texts), 2000) for key in keys(texts[first : first + 2000])]
    assert groups(found) == groups(map(caseless, texts))


def test_the_tables_are_what_their_script_writes():
    with np.load(unicode.TABLES_FILE) as saved:
        assert all(np.array_equal(saved[name], array) for name, array in build().items())


def test_letters_that_unicode_added_later_are_not_in_words():
    """U+11F04 is a letter from Unicode 15, which Python has."""
    assert InMemory(text=["t"], plain=True).features([{"t": "a\U00011f04b", "label": 1}]) == [{"t~a": 1, "t~b": 1}]


def test_kinds_of_space_are_one_and_ids_stay_exact():
    values = ["New York", "new\u00a0york", "\u2003NEW\u202fYORK\u00a0", "\ufeffNew York", "NewYork"]
    assert groups(keys(values)) == [0, 0, 0, 0, 4]
    for field in ("id", "user_id", "userId", "item.IDs"):
        assert groups(keys(["aB", "Ab", "é", "e\u0301"], field)) == [0, 1, 2, 3]
    for field in ("paid", "GRID", "ids2"):
        assert groups(keys(["aB", "Ab"], field)) == [0, 0]


def test_a_number_is_spelled_in_full():
    chance = random.Random(0)
    numbers = [chance.choice([1, -1]) * round(chance.uniform(1, 10), chance.randrange(16)) for _ in range(3000)]
    texts = [
        f"{number}{chance.choice(['', '00'])}{chance.choice('eE')}{chance.randint(-30, 30):+}" for number in numbers
    ]
    texts += ["0", "-0.0", "10", "100.0", "0.50", "1e0", "12345678901234567890123"]
    assert names(texts) == [f"{Decimal(text).normalize() + 0:f}" for text in texts]


def test_text_that_only_looks_like_a_number_stays():
    kept = ["1.10", "1.1", "007", "12e3", "1e5", "1.2.0", "1.", ".50", "1e+", "1e+99", "2024-13-01", "10:00", "-"]
    assert names(f'"{text}"' for text in kept) == kept
    assert names(['"41.0"', '"41.000"', '"1.2345678902e+10"', '"1E+3"']) == ["41", "41", "12345678902", "1000"]


def test_a_time_is_spelled_in_utc():
    chance, texts, expected = random.Random(0), [], []
    for _ in range(3000):
        moment = datetime.datetime(2, 1, 1) + datetime.timedelta(chance.randrange(3_600_000))
        moment += datetime.timedelta(0, chance.choice([0, chance.randrange(86400)]), chance.choice([0, 0, 120_000, 7]))
        zone = datetime.timezone(datetime.timedelta(minutes=15 * chance.randint(-48, 48)))
        local = moment.replace(tzinfo=datetime.UTC).astimezone(zone)
        texts.append(chance.choice([str(moment), moment.isoformat() + "Z", f"{moment} UTC", local.isoformat()]))
        text = moment.isoformat()
        expected.append(text.rstrip("0") if moment.microsecond else text.removesuffix("T00:00:00"))
    assert names(f'"{text}"' for text in texts) == expected


def test_all_that_pandas_takes_for_missing_is_missing():
    from pandas._libs.parsers import STR_NA_VALUES

    assert set(keys(["a", *STR_NA_VALUES])[1:]) == {()}
