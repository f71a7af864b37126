import datetime
import ipaddress
import random
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

import stream_logreg
from stream_logreg.records import causes
from tests.memory import InMemory
from tests.support import learn, weights, write


def features_of(values, name="v", **options):
    return InMemory(**options).features([{name: value, "label": 1} for value in values])


def parts_of(moment, name="v"):
    return {f"{name}@hour={moment.hour}": 1, f"{name}@weekday={moment:%a}": 1, f"{name}@month={moment:%b}": 1}


def some_times(count=300):
    chance = random.Random(0)
    return [
        datetime.datetime(1990, 1, 1) + datetime.timedelta(0, chance.randrange(1_800_000_000)) for _ in range(count)
    ]


@pytest.mark.parametrize(
    ("spelling", "order"),
    [
        *((each, None) for each in ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %-H:%M", "%Y%m%dT%H%M%S", "%Y/%m/%d %H:%M:%S.%f")),
        *((each, None) for each in ("%Y-%m-%d", "%Y-%m-%dT%H", "%d.%m.%Y %H:%M", "%d-%b-%y", "%B %-d, %Y %-I:%M %p")),
        *((each, None) for each in ("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%-d %B %Y")),
        *((each, None) for each in ("%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S%z", "%a %b %d %H:%M:%S %z %Y")),
        ("%d/%m/%Y %H:%M", "dmy"),
        ("%-m/%-d/%y %I:%M:%S %p", "mdy"),
    ],
)
def test_times_are_read_as_the_standard_library_reads_them(spelling, order):
    zone = datetime.timezone(datetime.timedelta(hours=-5, minutes=-30))
    texts = [moment.replace(tzinfo=zone).strftime(spelling) for moment in some_times()]
    read = [datetime.datetime.strptime(text, spelling.replace("%-", "%")) for text in texts]
    expected = [parts_of(moment.astimezone(datetime.UTC) if moment.tzinfo else moment) for moment in read]
    assert features_of(texts, date_order=order) == expected


@pytest.mark.parametrize("text", ["1.2.10", "12-05-10", "2026-02-30", "May", "25:00", "3 may 4 5", "10/11", "2026-03"])
def test_what_only_looks_like_a_time_is_a_category(text):
    (found,) = features_of([text])
    assert f"v={text}" in found and not any("@" in name for name in found)


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_an_epoch_number_is_a_time_if_its_name_and_its_size_say_so(unit):
    moment = datetime.datetime(2026, 3, 1, 14, 30, tzinfo=datetime.UTC)
    number = int(moment.timestamp()) * unit
    for name in ("ts", "createdAt", "event_time", "source.ts_ms"):
        assert features_of([number, str(number), 250], name) == [parts_of(moment, name)] * 2 + [{name: 250}]
    for name in ("bytes", "stats", "format"):
        assert features_of([number], name) == [{name: number}]
    assert features_of([number, "soon"], "n", date="n") == [parts_of(moment, "n"), causes.BAD_TIME]


def test_a_frames_times_are_read_as_their_text_is():
    frame = pd.DataFrame({"at": some_times(), "label": [0, 1] * 150})
    assert stream_logreg.learn(frame).weights == stream_logreg.learn(frame.astype({"at": str})).weights


def test_the_gap_between_two_times_is_a_feature_in_either_order():
    record = {"sent": "2026-03-01T10:00", "opened": "2026-03-02T10:00", "label": 1}
    first, second = InMemory().features([record, dict(reversed(record.items()))])
    assert first == second
    assert {"opened - sent in [22.6, 32) hours", "sent - opened in (-32, -22.6] hours"} & set(first)


def dated(tmp_path, spelling, moments):
    rows = [{"day": f"{moment:{spelling}}", "label": int(moment.weekday() > 4)} for moment in moments]
    return write(tmp_path / f"{len(list(tmp_path.iterdir()))}.csv", rows)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_table_shows_whether_its_day_comes_first(tmp_path, caplog, spelling):
    moments = [datetime.datetime(2026, 1, 2), *some_times()]
    assert weights(learn(dated(tmp_path, spelling, moments))) == weights(learn(dated(tmp_path, "%Y-%m-%d", moments)))
    assert "--date-order" not in caplog.text


def test_dates_that_could_go_either_way_are_refused_with_the_way_out(tmp_path, caplog):
    moments = [moment for moment in some_times() if moment.day <= 12]
    unclear = dated(tmp_path, "%d/%m/%Y", moments)
    assert weights(learn(unclear, date_order="dmy")) == weights(learn(dated(tmp_path, "%Y-%m-%d", moments)))
    assert "--date-order" not in caplog.text
    with pytest.raises(stream_logreg.Refusal, match="--date-order dmy"):
        learn(unclear)


def test_a_urls_parts_are_those_that_the_standard_library_finds():
    chance = random.Random(0)
    pieces = [
        ["http://", "https://", "android-app://"],
        ["", "", "me:secret@"],
        ["example.com", "a.b.example.org:8080"],
        ["", "/", "/news", "/news/", "/news/7", "/a/b/c.html"],
        ["", "?q=1", "?utm_source=x&page=2&q=/a?b"],
        ["", "#top?x=1"],
    ]
    urls = ["".join(map(chance.choice, pieces)) for _ in range(1000)]
    for url, found in zip(urls, features_of(urls), strict=True):
        parts = urlsplit(url)
        steps = parts.path.split("/")
        expected = {f"v={url}", f"v@host={parts.netloc.rpartition('@')[2]}"}
        expected |= {f"v@query={key}" for key, _ in parse_qsl(parts.query)}
        expected |= {f"v@path=/{steps[1]}"} if parts.path else set()
        expected |= {f"v@subpath={'/'.join(steps[:3])}"} if steps[2:3] not in ([], [""]) else set()
        assert set(found) == expected


def test_addresses_give_their_networks_and_domains():
    chance = random.Random(0)
    addresses = [ipaddress.IPv4Address(chance.getrandbits(32)) for _ in range(300)]
    addresses += [ipaddress.IPv6Address(chance.getrandbits(128)) for _ in range(300)]
    for address, found in zip(addresses, features_of(list(map(str, addresses))), strict=True):
        mark = "." if address.version == 4 else ":"
        numbers = str(address).split(mark)
        assert set(found) == {
            f"v={address}",
            f"v@network={mark.join(numbers[:2])}",
            f"v@subnet={mark.join(numbers[:3])}",
        }
    assert features_of(["a@Example.com", "b@example.COM"])[1] == {"v=b@example.COM": 1, "v@domain=Example.com": 1}


def test_prose_gives_words_and_pairs_without_being_told():
    short, prose, chinese = features_of(["New York", "Not very good.", "快递太慢了"])
    assert set(short) == {"v=New York"}
    assert set(prose) == {"v=Not very good.", "v~not", "v~very", "v~good", "v~not very", "v~very good"}
    assert {"v~快", "v~快递", "v~太慢"} <= set(chinese)


def test_each_character_of_a_script_without_spaces_is_a_word_with_its_accents():
    (found,) = features_of(["é日本ж a語Ж か\u3099が・ดี"], text=["v"])
    assert {name for name in found if len(name.rstrip("\u3099\u0e35")) == 3} == {
        f"v~{word}" for word in [*"é日本жa語", "か\u3099", "ดี"]
    }


def test_a_list_of_objects_loses_its_places_unless_the_model_is_plain():
    record = {"items": [{"sku": "a"}, {"sku": "b", "secret": "x"}, {"sku": "a"}], "label": 1}
    assert InMemory(ignore="items[].secret").features([record]) == [{"items[].sku=a": 1, "items[].sku=b": 1}]
    assert InMemory(ignore="items[1]").features([record]) == [{"items[].sku=a": 1}]
    assert "items[2].sku=a" in InMemory(plain=True).features([record])[0]


def test_numbers_and_codes():
    found = features_of(["7.50", " 12 ", "1e3", "-2.5e-3", "02134", "4417e052", "INF", "n/a", "?"])
    assert found == [
        {"v": 7.5},
        {"v": 12},
        {"v": 1000},
        {"v": -0.0025},
        {"v=02134": 1},
        {"v=4417e052": 1},
        {"v=INF": 1},
        {},
        {},
    ]


def test_no_text_breaks_a_reading():
    chance = random.Random(0)
    bits = [*"0129:/.-+,@?#&= T[eZ日é", "://", "www.", "Mar", "pm", "2026", "::", "\u0e31", "1" * 20]
    texts = ["".join(chance.choices(bits, k=chance.randrange(1, 14))) for _ in range(20_000)]
    assert all(isinstance(found, dict) or found == causes.INFINITE for found in features_of(texts, "time"))


def test_a_word_a_value_and_an_address_of_one_field_are_never_one_feature():
    letters = "abcdefghijklmnopqrstuvwxyz"
    texts = [*letters, " ".join(letters), *(f"http://{each}?{each}" for each in letters)]
    memory = InMemory()
    memory.learn([{"t": text, "label": number % 2} for number, text in enumerate(texts)])
    names = weights(memory.checkpoint).keys()
    assert {f"t{mark}{each}" for mark in ("=", "~", "@host=", "@query=") for each in letters} <= names


def test_a_code_that_looks_like_a_date_is_a_category_in_a_list_too():
    memory = InMemory()
    memory.learn([{"a": "12dec34", "b": ["12dec34"], "c": ")-5", "label": 1}])
    assert weights(memory.checkpoint).keys() == {"", "a=12dec34", "b=12dec34", "c=)-5"}
