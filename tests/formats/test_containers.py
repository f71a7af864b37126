"""JSON arrays, archives and repeated column names each give the model of the plain file."""

import bz2
import io
import json
import lzma
import struct
import zipfile
from compression import zstd

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import told_apart
from stream_logreg.formats.json.lists import JsonItems
from stream_logreg.native.arrays import buffer_of
from stream_logreg.sources.files import text as text_file
from tests.support import as_csv, as_jsonl, clicks, learn, run, weights, write

RECORDS = [record | {"note": ['a"]}', "{[\\", "x,y"][n % 3]} for n, record in enumerate(clicks(1500))]
AS_JSON = {
    "one line": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2),
    "a line each": lambda records: "[\r\n" + ",\r\n".join(map(json.dumps, records)) + "\r\n]\r\n",
    "indented objects": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
}


@pytest.mark.parametrize("style", AS_JSON)
def test_json_that_is_not_a_record_a_line_is_read_and_resumed(tmp_path, monkeypatch, style):
    expected = weights(learn(write(tmp_path / "plain.jsonl", RECORDS)))
    monkeypatch.setattr(text_file, "CHUNK_BYTES", 3001)
    text, source = AS_JSON[style](RECORDS), tmp_path / "a.json"
    learn(write(source, AS_JSON[style](RECORDS[:500])), checkpoint=tmp_path / "m")
    with pytest.raises(Refusal, match="cut short"):
        learn(write(source, text[: text.index('"age"', len(text) // 2)]), checkpoint=tmp_path / "m")
    assert weights(learn(write(source, text), checkpoint=tmp_path / "m")) == expected


def test_an_array_comes_through_a_pipe_and_its_bad_items_are_rejected_by_line(tmp_path):
    text = AS_JSON["a line each"]([*RECORDS[:2], None, 7, *RECORDS[2:]])
    said = run("learn", "-", "-c", tmp_path / "m", input=text).stderr
    assert "Learned 1,500 records" in said and "stdin line 4: broken" in said and "stdin line 5: broken" in said


values = st.recursive(
    st.none() | st.integers() | st.text('"\\{}[],a\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"}a'), inner, max_size=3),
)


@given(
    st.lists(st.dictionaries(st.text('"{]a'), values, max_size=3), max_size=5), st.sampled_from([None, 1]), st.data()
)
def test_any_start_of_an_array_gives_the_items_that_json_finds(items, indent, data):
    text = json.dumps(items, indent=indent).encode()
    size = data.draw(st.just(len(text)) | st.integers(0, len(text)))
    frames = JsonItems.frame(buffer_of(text), size, False)
    found = [json.loads(text[start:end]) for start, end in zip(frames.starts, frames.ends, strict=True)]
    assert found == items[: len(found) if size < len(text) else None]
    assert frames.lines.tolist() == [text.count(b"\n", 0, start) for start in frames.starts]


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_pzstd(content):
    frames = [zstd.compress(content[at : at + 20_000]) for at in range(0, len(content), 20_000)]
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


def with_a_long_window(content):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    return compressor.compress(content) + compressor.flush()


def with_clutter(content):
    return zipped({"data/": "", "data/a.jsonl": content, "__MACOSX/data/._a.jsonl": "x", "data/.DS_Store": "x"})


@pytest.mark.parametrize("pack", [as_pzstd, with_a_long_window, with_clutter, bz2.compress, lzma.compress])
def test_an_archive_is_read_and_resumed(tmp_path, pack):
    learn(write(tmp_path / "a", pack(as_jsonl(RECORDS[:700]).encode())), checkpoint=tmp_path / "m")
    found = learn(write(tmp_path / "a", pack(as_jsonl(RECORDS).encode())), checkpoint=tmp_path / "m")
    assert weights(found) == weights(learn(write(tmp_path / "plain.jsonl", RECORDS)))


@pytest.mark.parametrize(
    ("members", "message"),
    [({"a.csv": "", "b.csv": ""}, "zip of 2 files"), ({"[Content_Types].xml": "", "xl/a.xml": ""}, "spreadsheet")],
)
def test_a_zip_of_several_files_is_refused(tmp_path, members, message):
    with pytest.raises(Refusal, match=message):
        learn(write(tmp_path / "a.zip", zipped(members)))


def test_a_repeated_column_is_a_field_of_its_own(tmp_path):
    text = as_csv(clicks(500))
    found = learn(write(tmp_path / "a.csv", text.replace("age", "price", 1)))
    assert weights(found) == weights(learn(write(tmp_path / "b.csv", text.replace("age", "price.1", 1))))


@given(st.lists(st.sampled_from(["a", "b", "a.1", "a.2"]), min_size=1, max_size=6))
def test_repeated_columns_are_named_as_pandas_names_them(names):
    assert told_apart(names) == list(pd.read_csv(io.StringIO(",".join(names))).columns)
