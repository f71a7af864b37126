"""Awkward values of every shape."""

import random

NUMBERS = [0, 1, 2, 3, 7, -4, 12345678902, 2.0, 0.5, -0.25, 1e-7, 3e20, 41.0, 250.83, 1024, -0.0, "41", " 7 ", "4.1e+1"]
NUMBERS += ["$12.50", "7%", "-€3", "3 €", "+5", ".5", "5.", "25e3", "1.10", "2.0"]
NOTHING = [None, "", " ", "NA", "null", "?", "-", "#DIV/0!", "None", "\\N", "nan"]
WORDS = [
    "IOS",
    "ios",
    "iOS\xa0",
    "Zürich",
    "ZU\u0308RICH",
    "Straße",
    "STRASSE",
    "new\xa0york",
    "New York",
    "İzmir",
    "izmir",
]
WORDS += [
    True,
    False,
    "TRUE",
    "02134",
    "V27",
    "V45",
    "E11",
    "4417e052",
    "inf",
    "a=b",
    "x & y",
    "it's",
    'say "hi"',
    "a\\b",
]
WORDS += ["'); DROP TABLE records; --", '"""); import os #', "soft\xadhyphen", "ΟΔΟΣ", "οδος", "한국", "%s {0} $1 :x"]
PROSE = [
    "Not good at all!",
    "not  GOOD, at\nall",
    "Café olé again",
    "CAFE\u0301 ole\u0301 again",
    "这个产品非常好用",
    "产品 not 好用 a_b",
]
PROSE += ["İyi değil İyi iyi", "- - -", "สินค้าดีมากๆ", "a 1 2.5 3", "very " * 80, "Große Straße 12", "\u0301a b c"]
TIMES = ["2026-03-01", "2026-03-01T09:30:00.25+01:00", "2026-03-01 9:30", "2026/03/07", "2026-12-31T23:59:59Z", "09:30"]
TIMES += [
    "1969-12-31 23:00:00",
    "2024-02-29T00:00:00",
    "2026-03-01 08:30:00.250",
    "07:00:01.500",
    "2026-03-02 03:00-0530",
]
TIMES += [1772357400, 1772357400123, 20260301, "1772443800"]
ADDRESSES = [
    "https://Example.com/News/today/x?page=2&q=a#top",
    "http://u:p@example.com:80",
    "/news/",
    "/",
    "www.a.org/b//c?",
]
ADDRESSES += [
    "A@Example.COM",
    "b@example.com",
    "203.0.113.9",
    "203.0.7.1",
    "2001:DB8::1",
    "fe80::1",
    "::1",
    "1:2:3:4:5:6:7:8",
]
# Only the Python module reads these. SQL gives NULL where it can't be sure.
RARE = [
    "1 234.5",
    "(12)",
    "\u221212",
    "1'000",
    "1,234",
    "2,5",
    "\uff11\uff12\uff0e\uff15",
    "2.500",
    "12 kg",
    "12kg",
    "1.5GB",
    "1250ms",
    "1000mb",
    "12kgx",
    "15056BL",
    "2,500.00",
    "2.500,5",
    "1,234,567",
    "25 EUR",
    "USD 1,000.5",
    "1,2,3",
    "1.2,3",
    "09:30 JST",
    "2026-03-01 23:30 IST",
    "1e999",
    "1 Mar 2026",
    "March 1, 2026 9:30 PM",
    "25/03/2026",
    "03/04/2026",
]
RARE += [
    "20260301T093000Z",
    "Sun, 01 Mar 2026 09:30:00 GMT",
    "01.03.2026",
    "2026-03-01 09:30 PST",
    "2026-02-30",
    "3/25/26 9:30 AM",
]
RARE += ["2026-03-01T09:30+01:00[Europe/Paris]", "9:30 PM", "24:00", "1.2.3"]

COLUMNS = {
    "amount": NUMBERS * 3 + NOTHING,
    "code": NUMBERS + WORDS,
    "user_id": NUMBERS + WORDS + TIMES + NOTHING,
    'Note "it\'s"; --': PROSE + WORDS + NOTHING,
    "title": PROSE + WORDS + NOTHING,
    "created_at": TIMES * 2 + NOTHING,
    "due": TIMES[:11] + NOTHING,
    "from": ADDRESSES + NOTHING,
    "any": NUMBERS + WORDS + PROSE + TIMES + ADDRESSES + NOTHING,
}


def records(count, seed, rare=False):
    """The label depends on every value, so that every weight matters."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        row = {
            name: chance.choice(RARE if rare and chance.random() < 0.1 else values) for name, values in COLUMNS.items()
        }
        row |= {
            "price": round(chance.lognormvariate(3, 2), 2),
            "tags": chance.choices(["a", "B", "b", "c c"], k=chance.randrange(4)),
        }
        log_odds = sum(random.Random(str(value)).gauss(0, 0.6) for value in row.values())
        rows.append(row | {"label": int(log_odds + (row["price"] > 20) > chance.gauss(0.5, 1))})
    return rows


def nested(row, chance):
    """With lists of numbers and of objects, and names in another case."""
    items = [
        {"sku": chance.choice(WORDS), "n": chance.choice(NUMBERS), "at": chance.choice(TIMES)}
        for _ in range(chance.randrange(3))
    ]
    more = {"items": items, "v": [chance.random(), chance.choice(NUMBERS)], "item_ids": [chance.randrange(5), "x", 2.0]}
    return row | more | {"user": {chance.choice(["plan", "Plan"]): chance.choice(WORDS)}}
