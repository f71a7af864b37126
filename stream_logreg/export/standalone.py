"""A logistic regression from stream-logreg. It needs only the standard library.

`probability(record)` takes a dict, as from `json.loads` or `csv.DictReader`, and gives what `stream-logreg predict`
gives for the same JSON. A record that it would reject raises ValueError.
"""

import datetime
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import permutations
from numbers import Integral, Real
from typing import Any, NamedTuple

Json = dict[str, Any]


class Cell(NamedTuple):
    """One value of a record."""

    name: str
    text: str
    is_numeral: bool  # it is a number, and not text that looks like one
    in_list: str | None  # the list's name
    is_item: bool = False  # it is inside an object in a list


class Entry(NamedTuple):
    """One feature of a record."""

    field: str
    reading: str
    text: str = ""
    number: float | None = None


class Model:
    def __init__(self, description: Json) -> None:
        self._model, self._derives = description, description["derives"]
        self._fields = {field["name"]: field for field in description["fields"]}
        self._folded = {fold(name): field for name, field in reversed(self._fields.items()) if not field["is_cased"]}
        self._crosses = {(*each["left"], *each["right"]): each for each in description["cross_weights"]}

    def probability(self, record: Mapping[str, Any]) -> float:
        return 1 / (1 + math.exp(min(-self.log_odds(record), 700)))

    def log_odds(self, record: Mapping[str, Any]) -> float:
        entries, times, sparse = self._read(record)
        met, total = {entry.field for entry in entries}, self._model["intercept"]
        total += sum(field["missing"] for name, field in self._fields.items() if name not in met)
        for entry in entries:
            field = self._fields[entry.field]
            if entry.number is None:
                total += field["weights"].get(entry.reading, {}).get(entry.text, 0)
            else:
                total += _number_part(field["number"], entry.number, True)
        for (a, a_seconds), (b, b_seconds) in permutations(times[:6], 2):
            total += self._fields[a]["gaps"].get(b, {}).get(str(bin_of((a_seconds - b_seconds) / 3600)), 0)
        total += sum(_number_part(self._model["sparse"].get(name), x, x != 1) for name, x in sparse.items() if x)
        return float(total + sum(self._cross_parts(entries)))

    def _read(self, record: Mapping[str, Any]) -> tuple[list[Entry], list[tuple[str, int]], dict[str, float]]:
        """Its entries, its times by field, and its sparse features."""
        cells, entries, times, sparse, seen = list(_cells(record, "")), [], [], dict[str, float](), set()
        twins = Counter(map(fold, {cell.name for cell in cells if not cell.is_item}))
        for cell in cells:
            if not (field := self._field_of(cell, twins)):
                sparse.update([_sparse_feature(cell, self._model)] if self._model["sparse"] else [])
                continue
            found, seconds = _read_value(cell, field, self._derives, self._model["decimal"])
            for entry in found:
                if entry not in seen or entry.number is not None or entry.reading in ("hour", "weekday", "month"):
                    entries.append(entry)
                    seen.add(entry)
            if seconds is not None and not (cell.is_item and self._derives):
                times.append((field["name"], seconds))
        return entries, times, sparse

    def _field_of(self, cell: Cell, twins: Counter[str]) -> Json | None:
        """Letter case matters only where a record has two names that differ in nothing else."""

        def named(name: str) -> Json | None:
            own = re.sub(r"\[[0-9]*\]\.", "[].", name) if self._derives else name
            return self._fields.get(own) or (self._folded.get(fold(own)) if twins[fold(name)] < 2 else None)

        whole = named(cell.in_list) if cell.is_numeral and cell.in_list is not None else None
        return whole if whole and whole["kind"] == "category" else named(cell.name)

    def _cross_parts(self, entries: list[Entry]) -> Iterator[float]:
        for cross in self._model["crosses"]:
            lefts, rights = ([(at, e) for at, e in enumerate(entries) if e.field in cross[side]] for side in _SIDES)
            for left, a in lefts:
                for right, b in rights:
                    is_repeat = right < left and a.field in cross["right"] and b.field in cross["left"]
                    if not is_repeat and (left != right or a.number is not None):
                        x = math.prod(each.number for each in (a, b) if each.number is not None)
                        yield _number_part(self._crosses.get((*a[:3], *b[:3])), x, False)


_SIDES = "left", "right"


def _number_part(number: Json | None, x: float, has_readings: bool) -> float:
    """What a number adds to the log-odds."""
    if not number:
        return 0.0
    total = number["weight"] * (min(max(x, number["low"]), number["high"]) - number["centre"])
    shares = [("bins", float(bin_of(x)), 1.0), ("exact", x, 1.0)] if has_readings else []
    if has_readings and "octaves" in number:
        fraction, exponent = math.frexp(min(max(x, -1e100), 1e100))
        below, beyond = math.copysign(2.0 ** (exponent - 1), x) if x else 0.0, max(2 * abs(fraction) - 1, 0)
        shares += [("octaves", below, 1 - beyond), ("octaves", 2 * below, beyond)]
    if has_readings and "knots" in number:
        gap = number["knot_gap"]
        knot, beyond = divmod(min(max(x, number["knot_low"]), number["knot_high"]) / gap, 1)
        shares += [("knots", knot * gap, 1 - beyond), ("knots", (knot + 1) * gap, beyond)]
    return total + sum(share * number.get(reading, {}).get(repr(at + 0.0), 0) for reading, at, share in shares)


def bin_of(x: float) -> int:
    """Its sign and half-octave."""
    fraction, exponent = math.frexp(abs(x))
    return max(2 * (exponent + 1022) + (2 * fraction >= math.sqrt(2)), 1) + 4096 * (x < 0) if x else 0


# From a record to its cells.


def _cells(value: Any, name: str, in_list: str | None = None, is_item: bool = False) -> Iterator[Cell]:
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _cells(each, f"{name}.{key}" if name else str(key), None, is_item or in_list is not None)
    elif isinstance(value, list | tuple):
        for place, each in enumerate(value):
            has_place = isinstance(each, Mapping | list | tuple | Real | Decimal) and not isinstance(each, bool)
            yield from _cells(each, f"{name}[{place}]" if has_place else name, name, is_item)
    elif isinstance(value, Real | Decimal) and not isinstance(value, bool):
        if abs(float(value)) == math.inf:
            raise ValueError(f"infinite value in field {name!r}")
        if value == value:
            yield Cell(
                name, str(int(value)) if isinstance(value, Integral) else repr(float(value)), True, in_list, is_item
            )
    elif type(value).__name__ not in ("NoneType", "NAType", "NaTType") and value != "":
        text = value.isoformat() if hasattr(value, "isoformat") else str(value)
        yield Cell(name, text.lower() if isinstance(value, bool) else text, False, in_list, is_item)


# From a cell to its entries.

SPACES = " \t\r\n\xa0"
NEVER_A_VALUE = ["#n/a", "#n/a n/a", "#na", "<na>", "nan", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"]
NO_VALUE = [*NEVER_A_VALUE, "na", "n/a", "null", "none"]
NO_NUMBER = [*NO_VALUE, "", "+nan", "nil", "missing", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#num!"]
_ONE_WORD = re.compile(r"(?![0-9]{8}T)(?=.{5,32}$)[0-9A-z]*-?[0-9A-z]*")  # which is a code, as 12dec34 is
_LONGEST_WHOLE, _LONGEST_NAME = 256, 4096  # bytes


def _read_value(cell: Cell, field: Json, derives: bool, decimal: str | None) -> tuple[list[Entry], int | None]:
    """And, if it is a time with a date, its seconds since 1970."""
    name, kind, text = field["name"], field["kind"], cell.text.strip(SPACES)
    if kind in ("category", "text"):
        spelled = spell(cell, field["spelling"])
        return (_category(field, spelled) if kind == "category" else _words(field, spelled, derives)), None
    if text.lower() in NO_NUMBER:
        return [], None
    number = parse_number(text, None if cell.is_numeral else decimal)
    if number is not None and (kind == "number" or cell.is_numeral or field["is_numeric"] or not is_code(text)):
        seconds = _time_in_number(number, kind == "date") if kind == "date" or field["is_time"] else None
        if seconds is not None and kind != "number":
            return _time_entries(name, seconds, True)
        if kind != "date":
            return [Entry(name, "number", "", number)], None
    elif kind == "any" and number is None and _is_unclear_number(text, field):
        raise ValueError(f"{text[:60]!r} in field {name!r} is an unclear number: write it as in 2500 or 2.5")
    elif (kind == "date" or (kind == "any" and derives and not _ONE_WORD.fullmatch(text))) and (
        time := read_time(text, field["date_order"])
    ):
        if not time.has_date and (kind == "date" or field["shape"] == "time") and _has_unclear_date(text):
            raise ValueError(f"{text[:60]!r} in field {name!r} is an unclear date: write it as in 2026-04-03")
        return _time_entries(name, time.seconds, time.has_date)
    if kind != "any":
        raise ValueError(f"{text[:60]!r} in field {name!r} is not a {'number' if kind == 'number' else 'time'}")
    parts = [Entry(name, *part) for part in address_parts(text)] if derives else []
    if derives and not parts and (len(re.findall("[ \n]", text)) > 1 or len(_UNSPACED.findall(text)) >= 5):
        parts = _words(field, text, True)
    is_whole = not parts or len(text.encode()) <= _LONGEST_WHOLE
    return parts + (_category(field, spell(cell, field["spelling"])) if is_whole else []), None


def _is_unclear_number(text: str, field: Json) -> bool:
    """Of text that could not be read as a number."""
    if field["is_numeric"] and re.search("[0-9]", text) and not re.fullmatch("[A-Za-z][^ ]*", text):
        return True
    amount, _, unit = text.rpartition(" ")
    has_unit = len(unit.encode()) <= 8 and re.match(r"[A-Za-z]|[^\x00-\x7f]", unit)
    amounts = [text, amount if amount and has_unit else re.sub(f"(?<![A-Za-z]){UNITS}$", "", text, flags=re.I | re.A)]
    return field["shape"] == "number" and any(parse_number(each, ".") is not None for each in amounts)


def _has_unclear_date(text: str) -> bool:
    """Of a time whose date could not be read."""
    return bool((time := read_time(text, "dmy")) and time.has_date)


def _category(field: Json, text: str) -> list[Entry]:
    if len(text.encode()) > _LONGEST_NAME:
        raise ValueError(f"name too long in field {field['name']!r}")
    return [Entry(field["name"], "value", fold(text) if field["spelling"] == "folded" else text)] if text else []


def _words(field: Json, text: str, derives: bool) -> list[Entry]:
    entries, last = [], None
    for word, start, end in words_in(text, field["spelling"] != "verbatim", derives):
        entries.append(Entry(field["name"], "word", word))
        if derives and last and len(text[last[1] : end + 1].encode()) <= 200:
            entries.append(Entry(field["name"], "pair", f"{last[0]} {word}"))
        last = word, start
    return entries


def _time_entries(field: str, seconds: int, has_date: bool) -> tuple[list[Entry], int | None]:
    days, hour = seconds // 86400, Entry(field, "hour", str(seconds % 86400 // 3600))
    if not has_date:
        return [hour], None
    month = (_EPOCH + datetime.timedelta(days % 146_097)).month  # the calendar repeats after so many days
    weekday = _WEEKDAYS[(days + 3) % 7]
    return [hour, Entry(field, "weekday", weekday[:3]), Entry(field, "month", _MONTHS[month - 1][:3])], seconds


def _sparse_feature(cell: Cell, model: Json) -> tuple[str, float]:
    text, spelling = cell.text.strip(SPACES), model["spelling"]
    number = 0.0 if text.lower() in NO_NUMBER else parse_number(text, None if cell.is_numeral else model["decimal"])
    if number is not None and (cell.is_numeral or spelling != "verbatim"):
        return cell.name, number
    return f"{cell.name}={spell(cell, spelling)}", 1.0


# Numbers.

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_NARROW = {0xFF10 + digit: str(digit) for digit in range(10)} | {0xFF0E: "."}  # from full-width forms
_GAP, _MONEY = " \xa0\u202f\u2009", "$€£¥₹"
UNITS = "(kg|mg|lb|lbs|oz|km|cm|mm|mi|ft|ms|sec|min|hr|hrs|kb|mb|gb|tb|ml|px|mph|kwh)"  # that need no space
CURRENCY = "(USD|EUR|GBP|JPY|INR|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN)"
_DRESSED_NUMBER = re.compile(
    rf"[{_GAP}{_MONEY}+%]*(?:([-(\u2212])[{_GAP}{_MONEY}+%]*)?"
    rf"((?:[1-9]\d{{0,2}}(?:[{_GAP}'\u2019]\d{{3}})+|\d+)(?:\.\d*)?|\.\d+)([{_GAP}{_MONEY}%)]*)",
    re.ASCII,
)


def parse_number(text: str, decimal: str | None) -> float | None:
    """Plain, or as in `$1,234.50`, `2,5`, `25 EUR`, `(12)` and `7%`. None if it is no finite number."""
    as_given = text.translate(_SWAPPED_MARKS) if decimal == "," else text
    if _PLAIN_NUMBER.fullmatch(as_given):
        return float(as_given) if abs(float(as_given)) < math.inf else None
    if decimal:
        return parse_number(text, None) if (number := _dressed_number(as_given)) is None else number
    if "," not in text or re.search(",.*[.,]", text):
        return _dressed_number(text)
    has_decimal_comma = "." in text or (re.search("[0-9],[0-9]", text) and _dressed_number(text) is None)
    return _dressed_number(text.translate(_SWAPPED_MARKS)) if has_decimal_comma else None


def _dressed_number(text: str) -> float | None:
    """With a point for decimals, and perhaps commas for thousands."""
    text = re.sub(f"(?s)(.+) {CURRENCY}$|^{CURRENCY} (.+)", r"\1\4", text).translate(_NARROW)
    text = re.sub(r"(?<=\d),(?=\d)", "'", text, flags=re.ASCII)
    if not (parts := _DRESSED_NUMBER.fullmatch(text)) or parts[3].count(")") != (parts[1] == "("):
        return None
    return float("-" * bool(parts[1]) + re.sub(r"[^\d.]", "", parts[2]) + "e-2" * ("%" in parts[3]))


def is_code(text: str) -> bool:
    """As `02134` and `4417e052` are."""
    return bool(re.fullmatch(r"0\d+|(?=.{5})\d+[eE]\d+", text))


# Spellings.

INVISIBLE = "\xad\u200b\u2060\ufeff"
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ASCII_LOWER = {point: point + 32 for point in range(ord("A"), ord("Z") + 1)}


def spell(cell: Cell, spelling: str) -> str:
    """A value's one spelling, but for folding. A missing value's is empty."""
    text = cell.text.strip(SPACES[:-1] if spelling == "verbatim" else SPACES)
    if text.lower() in ("true", "false"):
        return text.lower()
    if spelling == "verbatim":
        return text[:-2] if re.fullmatch(r"(-[0-9]*|[0-9]+)\.0", text) else text
    if text.lower() in (NEVER_A_VALUE if spelling == "literal" else NO_VALUE):
        return ""
    if text[4:5] == "-" and (time := read_time(text, None)) and time.is_plain:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=time.seconds)
        return f"{moment.isoformat()}.{time.fraction}".rstrip("0").rstrip(".").removesuffix("T00:00:00")
    if re.fullmatch(r"..:..:..\.[0-9]*", text):
        return text[:8] + text[8:].rstrip("0").rstrip(".")
    if not (parts := re.fullmatch(r"-?([0-9]+)(\.[0-9]+)?(?:[eE]([-+]?[0-9]+))?", text)):
        return text
    if not parts[3]:
        short = text.rstrip("0").rstrip(".") if parts[2] else text
        return "0" if cell.is_numeral and short == "-0" else short if cell.is_numeral or "." not in short else text
    is_marked, digits = cell.is_numeral or parts[2] or parts[3][0] in "+-", parts[1] + (parts[2] or "")
    if not is_marked or digits[0] == "0" or max(abs(int(parts[3])), len(digits)) > 40:
        return text
    full = format(Decimal(text), "f")
    return full.rstrip("0").rstrip(".") if "." in full else full


def fold(text: str) -> str:
    """Without letter case, with accents composed, and with plain spaces."""
    if text.isascii():
        return text.lower().strip(SPACES)
    plain = "".join(" " if unicodedata.category(c) == "Zs" else c for c in text if c not in INVISIBLE)
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", plain).casefold()).strip(SPACES)


def character_class(character: str) -> str:
    """A letter or digit, one of a script without spaces, a mark, or a gap."""
    if unicodedata.category(character)[0] == "M":
        return "m"
    is_letter = character.isalnum() or character == "_" or "\U00020000" <= character <= "\U000323af"
    return " " if not is_letter else "u" if _UNSPACED.match(character) else "w"


def words_in(text: str, folds: bool, parts_characters: bool) -> Iterator[tuple[str, int, int]]:
    """Each with its start and its end."""
    marks = "m" * folds
    pattern = f"w[w{marks}]*|u{'m*' * folds}" if parts_characters else f"[wu][wu{marks}]*"
    for found in re.finditer(pattern, "".join(map(character_class, text))):
        word = text[found.start() : found.end()]
        yield fold(word) if folds else "".join(c.lower()[0] for c in word), found.start(), found.end()


def address_parts(text: str) -> list[tuple[str, str]]:
    """Of a URL, an e-mail address or an IP address, by reading."""
    url = re.fullmatch(r"(?s)[^: ]{0,20}://(.+)|(/[^ ]*|www\.[^ ]+)", text)
    text, parts = text.translate(_ASCII_LOWER), []
    if url:
        place, _, query = (url[1] or url[2]).translate(_ASCII_LOWER).partition("#")[0].partition("?")
        host, *steps = place.split("/")
        parts = [("host", host.rpartition("@")[2]), ("path", "/" + steps[0] if steps else "")]
        parts += [("subpath", f"/{steps[0]}/{steps[1]}")] if "/".join(steps[1:]) else []
        parts += [("query", each.partition("=")[0]) for each in query.split("&")]
    elif mail := re.fullmatch(r"[^@ ]+@([^ ]*\.[^ ]*)", text):
        parts = [("domain", mail[1])]
    elif re.fullmatch(r"([0-9]{1,4}\.){3}[0-9]{0,4}", text):
        parts = [("network", text.rsplit(".", 2)[0]), ("subnet", text.rsplit(".", 1)[0])]
    elif re.fullmatch(r"(?=.{2,45}$)([0-9a-f]{0,4}:){2,}[0-9a-f]{0,4}", text) and (
        text.count(":") == 7 or "::" in text
    ):
        groups = text.partition("::")[0].split(":") * (text[0] != ":")
        parts = [("network", ":".join(groups[:2])), ("subnet", ":".join(groups[:3]))]
    return [(reading, part) for reading, part in parts if 0 < len(part.encode()) <= 255]


def canonical(reading: str, text: str, spelling: str) -> str:
    """The text of an entry, from the way that it was first written."""
    if reading == "pair":
        return " ".join(word for word, _, _ in words_in(text, True, True))
    if reading in ("value", "word"):
        return fold(text) if spelling == "folded" or (reading, spelling) == ("word", "exact") else text
    return text.translate(_ASCII_LOWER)


# Times.

_EPOCH = datetime.date(1970, 1, 1)
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
ZONES = {"hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "est": -5, "edt": -4}
ZONES |= {"wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "wat": 1, "sast": 2, "eat": 3}
ZONES |= {"hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_FRACTION = r"(?:[.,](\d+))?"
_CLOCK = re.compile(rf"(\d\d?)(?::(\d\d)(?::(\d\d))?)?(?!\d){_FRACTION}", re.ASCII)
_COMPACT = re.compile(rf"(\d{{4}})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)?(?!\d){_FRACTION}", re.ASCII)
_ZONE = re.compile(r"([-+])(?:(\d\d)(\d\d)|(\d\d?)(?::(\d\d)|(?!:)))(?!\d)", re.ASCII)
_PIECE = re.compile(r"(\d+)|([A-Za-z]+)|[ ,./:-]", re.ASCII)


class Time(NamedTuple):
    seconds: int  # since 1970
    fraction: str  # its digits
    has_date: bool
    is_plain: bool  # nothing about it was in doubt


def _time_in_number(number: float, is_sure: bool) -> int | None:
    if 19_000_000 < number < 21_000_000 and number % 1 == 0:
        days = _days_of(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
        if days is not None:
            return days * 86400
    seconds = number / next(unit for unit in (1, 1e3, 1e6, 1e9) if abs(number) < 1e11 * unit or unit == 1e9)
    return math.floor(seconds) if (abs(seconds) < 1e11 if is_sure else 6e8 <= seconds <= 2.5e9) else None


def read_time(text: str, order: str | None) -> Time | None:
    """With no zone, it is in UTC. `order` is dmy or mdy."""
    reader, at = _TimeReader(text), 0 if len(text) <= 64 else -1
    while 0 <= at < len(text):
        at = reader.take(at)
    return reader.time(order) if at == len(text) else None


class _TimeReader:
    """It gathers a date's numbers and names, and then puts them in order."""

    def __init__(self, text: str) -> None:
        self._text, self._numbers, self._joints = text, list[str](), list[str]()
        self._month, self._seconds, self._zone, self._fraction, self._is_plain = 0, -1, 0, "", True

    def take(self, at: int) -> int:
        """One piece of the text. Returns its end, or -1."""
        text, has_clock = self._text, self._seconds >= 0
        if has_clock and text[at] in "+-[":  # Java adds the zone's name
            return len(text) if text[at] == "[" else self._take_zone(_ZONE.match(text, at))
        if not (piece := _PIECE.match(text, at)):
            return -1
        if piece[1]:
            return self._take_number(piece[1], at, text[piece.end() : piece.end() + 1])
        return piece.end() if not piece[2] or self._take_word(piece[2]) else -1

    def time(self, order: str | None) -> Time | None:
        numbers, joints, has_date = self._numbers, self._joints, True
        days: int | None
        if self._seconds >= 0 and not (numbers or self._month):
            days, has_date = 0, False
        elif self._month and len(numbers) == 2:
            year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
            days = _days_of(_year(year), self._month, int(day))
        elif self._month or len(numbers) < 3 or joints[0] != joints[1] or joints[0] not in ("-", ".", "/"):
            days = None
        elif len(numbers[0]) == 4:
            days = _days_of(*map(int, numbers))
        else:
            days, has_date = self._days_with_year_last(order)
        if days is None:
            return None
        return Time(days * 86400 + max(self._seconds, 0) - self._zone, self._fraction, has_date, self._is_plain)

    def _days_with_year_last(self, order: str | None) -> tuple[int | None, bool]:
        (a, b, year), joint = self._numbers, self._joints[0]
        if len(year) == 2 and not (self._seconds >= 0 or joint == "/" or (joint == "." and len(a + b) == 4)):
            return None, False  # more likely a version or a code
        day_first, month_first = _days_of(_year(year), int(b), int(a)), _days_of(_year(year), int(a), int(b))
        if day_first is None or month_first is None:
            return month_first if day_first is None else day_first, True
        if day_first != month_first and not order and joint != ".":
            return 0, False
        return month_first if order == "mdy" else day_first, True

    def _take_number(self, digits: str, at: int, after: str) -> int:
        if self._seconds < 0 and len(digits) <= 2 and (after == ":" or len(self._numbers) + bool(self._month) == 3):
            clock = _CLOCK.match(self._text, at)
            is_cut = clock and not clock[3] and not clock[4] and self._text[clock.end() :].startswith(":")
            return self._take_clock(clock.groups(""), clock.end()) if clock and not is_cut else -1
        if not self._numbers and (compact := _COMPACT.match(self._text, at)):
            self._numbers, self._joints = list(compact.groups()[:3]), ["-", "-"]
            return self._take_clock(compact.groups("")[3:], compact.end())
        self._numbers.append(digits)
        self._joints.append(after)
        return at + len(digits) if len(self._numbers) <= 3 and len(digits) in (1, 2, 4) else -1

    def _take_clock(self, parts: tuple[str, ...], end: int) -> int:
        (hour, minute, second), self._fraction = (int(each or 0) for each in parts[:3]), parts[3][:9]
        self._seconds = (hour * 60 + minute) * 60 + second
        return end if (hour < 24 and minute < 60 and second <= 60) or self._seconds == 86400 else -1

    def _take_zone(self, zone: re.Match[str] | None) -> int:
        if not zone:
            return -1
        hours, minutes = int(zone[2] or zone[4]), int(zone[3] or zone[5] or 0)
        self._zone = (hours * 60 + minutes) * (60 if zone[1] == "+" else -60)
        return zone.end() if hours < 24 and minutes < 60 else -1

    def _take_word(self, written: str) -> bool:
        word = written.lower()[:8]
        if word in ("t", "z", "utc", "gmt", "at", "st", "nd", "rd", "th"):
            return True
        if word in ("am", "pm") and 3600 <= self._seconds < 13 * 3600:
            self._seconds = self._seconds % 43200 + 43200 * (word == "pm")
            return True
        for number, name in enumerate(_MONTHS + _WEEKDAYS if len(word) >= 3 else [], 1):
            if name.startswith(word) and (number > 12 or not self._month):
                self._month = number if number <= 12 else self._month
                return True
        self._is_plain &= word in ZONES
        self._zone = self._zone or 3600 * ZONES.get(word, 0)
        return self._seconds >= 0 and len(word) in (3, 4) and written.endswith("T")


def _year(digits: str) -> int:
    return int(digits) + (2000 if int(digits) <= 68 else 1900) if len(digits) == 2 else int(digits) * (len(digits) == 4)


def _days_of(year: int, month: int, day: int) -> int | None:
    try:
        return (datetime.date(year, month, day) - _EPOCH).days
    except ValueError:
        return None


def load(text: str) -> Model:
    """From the JSON that `stream-logreg export --to json` prints."""
    return Model(json.loads(text))
