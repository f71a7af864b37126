import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_logreg.errors import Refusal
from stream_logreg.formats.scanner import Scanner
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.files import text as text_file
from tests.support import SHARED, as_csv, clicks, learn, needs_shared, weights, write

RECORDS = [
    record | {"price": round(record["price"] * 100 - 500.25, 2), "device": record["device"] + "é"}
    for record in clicks(200)
]
CLEAN = as_csv(RECORDS)
HEADER, *ROWS = CLEAN.splitlines()


def rewritten(price=str, delimiter=",", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **dialect)
    writer.writerows([RECORDS[0], *((record | {"price": price(record["price"])}).values() for record in RECORDS)])
    return text.getvalue()


def german(price):
    return f"{price:,}".translate(str.maketrans(",.", ".,"))


VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaced pipes": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": rewritten(lambda price: str(price).replace(".", ",")),
    "thousands": rewritten("{:,}".format),
    "german thousands": rewritten(german, ";"),
    "money": rewritten(lambda price: f"(${-price:,})" if price < 0 else f"${price:,}"),
    "spaces": CLEAN.replace(",", " ,  "),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "empty rows": "\n\n" + CLEAN.replace("1\n", "1\n\n,,,,\n"),
    "title": "Clicks, by day\nExported on Monday\n\n" + CLEAN,
    "padded title": "Clicks,,,,\nFrom,Monday,,,\n,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "unnamed index": f",{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "index saved twice": f"Unnamed: 0,{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "row names": f"{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": f"{HEADER}\n" + ",\n".join(ROWS) + ",\n",
    "no final newline": CLEAN.rstrip(),
    "label's name": CLEAN.replace("label", "Label"),
    "label's values": CLEAN.replace(",1\n", ",YES\n").replace(",0\n", ",No\n"),
    "label as a float": CLEAN.replace(",1\n", ",1.0\n").replace(",0\n", ",0.0\n"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return weights(learn(write(tmp_path_factory.mktemp("clean") / "clean.jsonl", RECORDS)))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["data.csv", "data"])
def test_a_table_as_people_save_it_gives_the_clean_model(tmp_path, clean, variant, name):
    model = learn(write(tmp_path / name, VARIANTS[variant]))
    assert (weights(model), model.rejected) == (clean, 0)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, clean, encoding):
    source = write(tmp_path / "a.csv", CLEAN.encode(encoding))
    with pytest.raises(Refusal, match="--encoding"):
        learn(source)
    assert weights(learn(source, encoding=encoding)) == clean


@pytest.mark.parametrize(
    ("cell", "delimiter", "decimal", "value"),
    [('"1,234"', ",", ".", 1234), ("1.234", ";", ".", 1.234), ("1.234", ";", ",", 1234)],
)
def test_a_doubtful_decimal_mark_is_refused_until_it_is_named(tmp_path, cell, delimiter, decimal, value):
    source = write(tmp_path / "a.csv", f"x{delimiter}label\n0{delimiter}0\n{cell}{delimiter}1\n")
    with pytest.raises(Refusal, match="--decimal"):
        learn(source)
    assert weights(learn(source, decimal=decimal, alpha=1e-9))["x"] == pytest.approx(value * 0.5e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,label,label\n1,0,1\n", "two columns named 'label'"),
        ("no,no,red\nyes,no,blue\nno,no,red!\n", "--no-header"),
        ("1,0.5,-2.5\n0,1.5,3.5\n", "--no-header"),
        ("a,b,lable\n1,2,1\n", "fields are: a, b, lable.\nDid you mean 'lable'"),
        ('{"a": 1, "lable": 1}\n', "fields are: a, lable. Did you mean 'lable'"),
        (json.dumps(RECORDS)[:40], "cut short"),
        ("[]", "no records"),
        ("PK\x03\x04", "zip file"),
        ("", "no records"),
        ("a,label\n", "no records"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(Refusal, match=message):
        learn(write(tmp_path / "data", text), checkpoint=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_mistyped_field_in_an_option_is_refused(tmp_path):
    with pytest.raises(Refusal, match="Did you mean 'device'"):
        learn(write(tmp_path / "a.csv", CLEAN), ignore=["devise"])


def test_each_cell_is_read_by_its_own_shape(tmp_path):
    rows = [
        {
            "hex": ["25830098", "1e500123", "ab12cd34", "0000aa11", "f00dcafe1"][n % 5],
            "n": [n, "NA"][n % 2],
            "country": ["NA", "DE"][n % 2],
        }
        | {"zip": f"0{n % 50}", "ad_id": n % 5, "kids": ["0", "1", "2", "3+"][n % 4], "late": 2.5 if n > 1050 else None}
        | {"typo": "x" if n == 7 else n, "label": n % 2}
        for n in range(1100)
    ]
    model = learn(write(tmp_path / "a.csv", rows))
    assert {name for name, kind in model.kinds().items() if kind == "number"} == {"n", "kids", "late", "typo"}
    assert {"hex=1e500123", "hex=25830098", "zip=012", "ad_id=3", "kids=3+", "typo=x"} <= set(weights(model))
    assert not model.rejects


def rows_of(path):
    scanner, rows = Scanner(wants=None), []
    for chunk in open_source(str(path), Settings(), RunOptions()).read():
        (found,) = scanner.scan(chunk)
        for record in found.records:
            spans = found.cells[record["first"] : record["stop"]][["name", "start", "length"]].tolist()
            rows.append({found.names.name(row): found.data[a : a + n].tobytes().decode() for row, a, n in spans})
    return rows


cells = st.text(' ab,;"\n\r\té', max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=8), st.sampled_from(",;|"), st.integers(1, 50))
def test_the_scanner_agrees_with_the_csv_module(tmp_path_factory, rows, delimiter, chunk_bytes):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b", "label"), *rows])
    expected = list(csv.DictReader(io.StringIO(text.getvalue(), newline=""), delimiter=delimiter))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_file, "CHUNK_BYTES", chunk_bytes)
        assert rows_of(write(tmp_path_factory.mktemp("t") / "t.csv", text.getvalue())) == expected


def test_stray_quotes_do_not_swallow_rows(tmp_path):
    texts = ['"opens only', "plain", 'closes only"', '"quoted" then more', '5" nail']
    assert [
        row["t"] for row in rows_of(write(tmp_path / "a.tsv", "label\tt\n" + "".join(f"1\t{t}\n" for t in texts)))
    ] == texts


@needs_shared
def test_csv_spectrum():
    files = sorted((SHARED / "formats" / "csv-spectrum" / "csvs").iterdir())
    assert files
    for path in files:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        assert rows_of(path) == [{name: cell for name, cell in row.items() if cell} for row in expected], path.name
