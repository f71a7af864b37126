"""A model as one query that DuckDB and PostgreSQL both run: its weights as tables, and then `query.sql`."""

import re
import string
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.export import standalone
from stream_logreg.export.description import Json
from stream_logreg.export.sql_text import characters, decomposed, folding, identifier, literal

_MOST_COLUMNS = 1500  # PostgreSQL's tables have 1,600 at most
_MOST_LISTED = 200  # rows
_TYPES = {int: "INTEGER", float: "DOUBLE PRECISION", str: "TEXT", bool: "BOOLEAN"}
_LINE = {"weight": float, "centre": float, "low": float, "high": float}
_FLAGS = ("is_time", "is_sparse", "has_numbers", "has_times", "has_words", "is_numeric", "began_as_number")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WRITTEN_NUMBER = (
    f"({standalone.CURRENCY} )?[-+($€£¥₹%\u2212 \xa0]*[.]?[0-9]"
    "(([0-9,'' \u2019\xa0\u202f\u2009]*[.]?|[0-9.]*,)[0-9]*[)$€£¥₹% \xa0]*|[0-9.]*[eE][-+][0-9]+)"
    f"( {standalone.CURRENCY})?"
)
_UNITS = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", standalone.UNITS)
_ONE_POINT = (  # for thousands
    f"^((?:{standalone.CURRENCY.replace('(', '(?:')} |[-+$€£¥₹ ]*)[1-9][0-9]{{0,2}})[.]"
    f"([0-9]{{3}}(?: {standalone.CURRENCY}|[$€£¥₹% ]*))$"
)
_PATTERNS = {
    "money": "$€£¥₹",
    "date": "[12][0-9]{3}(-(0[1-9]|1[0-2])-|/(0[1-9]|1[0-2])/)(0[1-9]|[12][0-9]|3[01])",
    "clock": "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?",
    "zone_hours": " ".join(f"WHEN '{name.upper()}' THEN {hours}" for name, hours in standalone.ZONES.items()),
    "currency": standalone.CURRENCY,
    "zone": f"(Z|UTC|GMT|{'|'.join(standalone.ZONES).upper()}|[-+]([01][0-9]|2[0-3])(:?[0-5][0-9])?)",
    "other_number": f"^{_WRITTEN_NUMBER}$",
    "unclear_number": f"^({_WRITTEN_NUMBER}( [^ 0-9][^ ]{{0,7}}|{_UNITS})|[^A-Za-z]*[0-9],[0-9]{{3}}[^A-Za-z]*)$",
    "wide_number": "^[^a-z\u3040-\u9fff]*[\uff0e\uff10-\uff19][^a-z\u3040-\u9fff]*$",
    "other_time": f"^([-+ ,./:0-9]|({_MONTHS}|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|[a-z]{0,3}t|z|utc|[ap]m|[nr]d|th)*(\[.*)?$",
    "named_month": f"^.*(({_MONTHS}).*[0-9].*[0-9]|[0-9].*({_MONTHS}).*[0-9]|[0-9]:[0-9][0-9]).*$",
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "unspaced": standalone.UNSPACED,
}


def query_for(description: Json, table: str) -> str:
    sparse = [_sparse_field(name, number) for name, number in description["sparse"].items()]
    fields = dict(enumerate(description["fields"] + sparse, 1))
    _refuse_what_sql_lacks(description, fields)
    numbers = {field["name"]: number for number, field in fields.items()}
    texts, crosses = list(_text_weights(fields)), list(_cross_weights(description, fields, numbers))
    known = [row[:3] for row in texts] + [side for row in crosses for side in (row[:3], row[3:6])]
    entry = {"field": int, "reading": str, "text": str}
    tables = [
        _table(
            "fields",
            {"field": int, "kind": str, "spelling": str, "missing": float} | dict.fromkeys(_FLAGS, bool),
            _fields(fields),
        ),
        _table(
            "numbers",
            {"field": int} | _LINE | {f"knot_{each}": float for each in ("low", "high", "gap")},
            _numbers(fields),
        ),
        _table("text_weights", entry | {"weight": float}, texts),
        _table(
            "place_weights",
            {"field": int, "partner": int, "reading": str, "place": float, "weight": float},
            _place_weights(fields, numbers),
        ),
        _table("cross_weights", entry | {f"other_{name}": kind for name, kind in entry.items()} | _LINE, crosses),
        _table("aliases", {"field": int, "alias": str, "place": float, "text": str}, _aliases(known)),
    ]
    body = string.Template((files(__package__) / "query.sql").read_text("utf-8")).substitute(
        _PATTERNS,
        cells="\n    UNION ALL ".join(
            _cells(number, field, description["decimal"]) for number, field in fields.items()
        ),
        spaces=f"({literal(standalone.SPACES)})",
        derives=_value(description["derives"]),
        no_number=", ".join(map(literal, standalone.NO_NUMBER)),
        no_value=", ".join(map(literal, standalone.NO_VALUE)),
        never_a_value=", ".join(map(literal, standalone.NEVER_A_VALUE)),
        folded_value=folding("spelled", (text for _, reading, text in known if reading == "value")),
        folded_words=folding("text", (text for _, reading, text in known if reading in ("word", "pair"))),
        left_fields=", ".join(map(str, sorted({0, *(row[0] for row in crosses)}))),
        right_fields=", ".join(map(str, sorted({0, *(row[3] for row in crosses)}))),
        in_words=characters("wum"),
        marks=characters("m"),
        unspaced_letters=characters("u"),
        intercept=_value(description["intercept"] + sum(field["missing"] for field in fields.values())),
    )
    source = ".".join(map(identifier, table.split(".")))
    return (
        "-- A logistic regression from stream-logreg, for DuckDB and PostgreSQL. It adds a probability to each row.\n"
        f"WITH numbered AS MATERIALIZED (SELECT *, ROW_NUMBER() OVER () AS stream_logreg_row FROM {source}),\n"
        + "".join(tables)
        + body
    )


def _refuse_what_sql_lacks(description: Json, fields: dict[int, Json]) -> None:
    def refuse(what: str) -> Refusal:
        return Refusal(f"SQL can't express {what}. Export --to python, or learn without it.")

    if not 0 < len(fields) <= _MOST_COLUMNS:
        raise refuse(f"a model of {len(fields):,} fields or sparse features, each of which would be a column")
    for field in description["fields"]:
        if "[]." in field["name"]:
            raise refuse(f"the list of objects that {field['name'][:60]!r} is in")
        if field["spelling"] == "verbatim" and field["kind"] == "text":
            raise refuse(f"the words of {field['name'][:60]!r} as checkpoint version 1 reads them")
    for cross in description["crosses"]:
        for name in set(cross["left"]) & set(cross["right"]):
            raise refuse(f"the cross of {name[:60]!r} with itself")


def _sparse_field(name: str, number: Json) -> Json:
    parts = {"kind": "number", "spelling": "exact", "missing": 0.0, "weights": {}, "gaps": {}, "is_sparse": True}
    return parts | {"name": name, "number": number}


def _cells(number: int, field: Json, decimal: str | None) -> str:
    column = identifier(field["name"])
    value = f"unnest({column})" if field.get("is_list") else column
    raw = f"CAST({value} AS TEXT)"
    if decimal == "," and field["kind"] in ("any", "number"):  # 2.500 is then 2500, but only in a column of text
        is_text = f"lower(CAST(pg_typeof({column}) AS TEXT)) ~ '^.*(text|char).*$'"
        raw = rf"regexp_replace({raw}, CASE WHEN {is_text} THEN '{_ONE_POINT}' ELSE '^()()$' END, '\1\2')"
    return f"SELECT stream_logreg_row AS id, {number} AS field, {raw} AS raw FROM numbered"


def _fields(fields: dict[int, Json]) -> Iterator[tuple]:
    for number, field in fields.items():
        times = {"hour", "weekday", "month"} & field["weights"].keys()  # any of them may have been evicted
        has = {"has_numbers": field["number"], "has_times": times or field.get("shape") == "time"}
        has |= {"began_as_number": field.get("shape") == "number"}
        has |= {"has_words": "word" in field["weights"], "is_time": field.get("is_time") or field["kind"] == "date"}
        yield number, field["kind"], field["spelling"], field["missing"], *(bool((field | has).get(f)) for f in _FLAGS)


def _numbers(fields: dict[int, Json]) -> Iterator[tuple]:
    for number, field in fields.items():
        if line := field["number"]:
            yield (
                number,
                *map(line.get, _LINE),
                line.get("knot_low", 0.0),
                line.get("knot_high", 0.0),
                line.get("knot_gap", 1.0),
            )


def _text_weights(fields: dict[int, Json]) -> Iterator[tuple]:
    for number, field in fields.items():
        for reading, weights in field["weights"].items():
            yield from ((number, reading, _as_read(field, reading, text), weight) for text, weight in weights.items())


def _place_weights(fields: dict[int, Json], numbers: dict[str, int]) -> Iterator[tuple]:
    for number, field in fields.items():
        tables = [(0, name, each) for name, each in (field["number"] or {}).items() if isinstance(each, dict)]
        tables += [(numbers.get(name, -1), "bins", each) for name, each in field["gaps"].items()]
        for partner, reading, weights in tables:
            yield from ((number, partner, reading, float(place), weight) for place, weight in weights.items())


def _cross_weights(description: Json, fields: dict[int, Json], numbers: dict[str, int]) -> Iterator[tuple]:
    for each in description["cross_weights"]:
        sides = [
            part
            for name, reading, text in (each["left"], each["right"])
            for part in (numbers[name], reading, _as_read(fields[numbers[name]], reading, text))
        ]
        times = sum(each["left"][0] in c["left"] and each["right"][0] in c["right"] for c in description["crosses"])
        yield *sides, times * each["weight"], each["centre"], each["low"], each["high"]


def _as_read(field: Json, reading: str, text: str) -> str:
    is_folded = reading in ("word", "pair") or (reading == "value" and field["spelling"] == "folded")
    return decomposed(text) if is_folded else text


def _aliases(known: list[tuple]) -> Iterator[tuple]:
    """Categories that are numbers or times, which a record may write in another way."""
    for field, _, text in dict.fromkeys(each for each in known if each[1] == "value"):
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{0,40}[1-9])?", text):
            if standalone.spell(standalone.Cell("", repr(float(text)), True, None), "exact") == text:
                yield field, "number", float(text), text
        elif re.fullmatch(r"\d{4}-\d\d-\d\d([tT][\d:]{8}(\.\d{1,6})?)?", text) and (
            time := standalone.read_time(text, None)
        ):
            yield field, "time", time.seconds + float(f"0.{time.fraction}"), text


def _table(name: str, columns: dict[str, type], rows: Iterable[Sequence[Any]]) -> str:
    """A long one is the lines of one text, which parses far faster than VALUES, but for the rows that would not fit."""
    # No text in a database has NUL.
    rows = [row for row in rows if not any(isinstance(cell, str) and "\0" in cell for cell in row)]
    lines, listed = list[str](), []
    for row in rows:
        line = "|".join(map(str, row))
        if len(rows) > _MOST_LISTED and line.count("|") < len(columns) and line.isprintable() and "\\" not in line:
            lines.append(line.replace("'", "''") + "|")
        else:
            listed.append(f"    ({', '.join(map(_value, row))})")
    parts = []
    if listed or not lines:
        values = ",\n".join(listed) or f"    ({', '.join(_value(kind()) for kind in columns.values())})"
        given = f"(VALUES\n{values}\n  ) AS given ({', '.join(columns)}){' WHERE FALSE' * (not listed)}"
        parts.append(f"  SELECT {_typed(columns, list(columns))} FROM {given}")
    if lines:
        cells, text = [f"split_part(line, '|', {place + 1})" for place in range(len(columns))], "\n".join(lines)
        parts.append(
            f"  SELECT {_typed(columns, cells)}\n  FROM unnest(string_to_array('{text}', chr(10))) AS given (line)"
        )
    return f"{name} AS MATERIALIZED (\n" + "\n  UNION ALL\n".join(parts) + "\n),\n"


def _typed(columns: dict[str, type], cells: list[str]) -> str:
    return ", ".join(
        f"CAST({cell} AS {_TYPES[columns[name]]}) AS {name}" for name, cell in zip(columns, cells, strict=True)
    )


def _value(value: Any) -> str:
    """Without an exponent, a fraction would be a decimal of limited length."""
    if isinstance(value, float):
        return repr(value) if "e" in repr(value) else f"{value!r}e0"
    return literal(value) if isinstance(value, str) else str(value).upper()
