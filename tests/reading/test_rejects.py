import json
import resource

import pytest

from stream_logreg.errors import Refusal
from stream_logreg.jobs.seek import seek
from stream_logreg.pipeline.gate import gated
from stream_logreg.pipeline.monitors import rejects
from stream_logreg.records.causes import MAX_RECORD_BYTES
from stream_logreg.settings import RunOptions
from stream_logreg.sources.files import text as text_file
from tests.memory import InMemory
from tests.support import as_csv, as_jsonl, clicks, learn, learned, run, run_json, weights, write

RECORDS = clicks(4000)


def kept(folder):
    return [json.loads(line) for line in (folder / "m.rejects.jsonl").read_text().splitlines()]


def test_rejects_are_counted_reported_and_kept_but_never_learned(tmp_path):
    lines = as_jsonl(RECORDS[:100]).splitlines()
    bad = {
        3: '{"price": 1',
        10: '{"price": 1}',
        20: '{"price": 1, "label": "maybe"}',
        30: '{"price": 1e999, "label": 0}',
    }
    for line, text in bad.items():
        lines.insert(line - 1, text)
    result = run("learn", write(tmp_path / "a.jsonl", "\n".join(lines)), "-c", tmp_path / "m", "--json")
    assert "line 20: unknown label 'maybe'" in result.stderr
    assert json.loads(result.stdout)["rejects"] == {
        "broken syntax": 1,
        "missing label": 1,
        "unknown label": 1,
        "infinite value": 1,
    }
    assert {reject["line"]: reject["text"] for reject in kept(tmp_path)} == bad
    assert weights(tmp_path / "m") == weights(learn(write(tmp_path / "clean.jsonl", RECORDS[:100])))


def test_line_numbers_count_quoted_newlines_and_blank_lines(tmp_path):
    learn(write(tmp_path / "a.csv", 'Title\na,label\n"x\ny",1\n\nz,0\nz,0,extra\n'), checkpoint=tmp_path / "m")
    assert [(reject["line"], reject["cause"]) for reject in kept(tmp_path)] == [(7, "wrong number of columns")]


def test_the_file_of_rejects_is_bounded_and_keeps_the_latest(tmp_path, monkeypatch):
    monkeypatch.setattr(rejects, "MOST_KEPT", 50)
    source = write(tmp_path / "a.jsonl", [r | {"label": "?"} if n % 10 == 9 else r for n, r in enumerate(RECORDS)])
    assert learn(source, checkpoint=tmp_path / "m", every=300).rejected == 400
    assert [reject["line"] for reject in kept(tmp_path)] == list(range(3510, 4001, 10))


@pytest.mark.parametrize("chunk_bytes", [5000, 1 << 20])
@pytest.mark.parametrize("changed_from", [1000, 3800])
def test_a_flood_stops_before_its_first_record_and_nothing_is_lost(tmp_path, monkeypatch, chunk_bytes, changed_from):
    monkeypatch.setattr(text_file, "CHUNK_BYTES", chunk_bytes)
    renamed = [
        {"clicked" if key == "label" else key: value for key, value in r.items()} for r in RECORDS[changed_from:]
    ]
    source = write(tmp_path / "a.jsonl", RECORDS[:changed_from] + renamed)
    for _ in range(2):
        with pytest.raises(
            Refusal, match=f"(?s)line {changed_from + 1} (on.*missing label|has no field 'label').*--label.*seek"
        ):
            learn(source, checkpoint=tmp_path / "m")
        assert learned(tmp_path / "m") == changed_from
    after = learn(source, checkpoint=tmp_path / "m", label="clicked")
    assert (weights(after), after.rejected) == (weights(learn(write(tmp_path / "clean.jsonl", RECORDS))), 0)


def test_seek_skips_a_flood(tmp_path):
    source = write(tmp_path / "a.jsonl", as_jsonl(RECORDS[:100]) + "junk\n" * 2000 + as_jsonl(RECORDS[100:]))
    with pytest.raises(Refusal, match="broken syntax"):
        learn(source, checkpoint=tmp_path / "m")
    assert "2,000 lines are skipped" in seek(tmp_path / "m", str(source), "2101", RunOptions())[0]
    assert learn(source, checkpoint=tmp_path / "m").model.learned == 4000


@pytest.mark.parametrize("as_text", [as_csv, as_jsonl])
@pytest.mark.parametrize("size", [MAX_RECORD_BYTES + 1, 400 << 20])
def test_a_huge_record_is_refused_under_a_memory_cap(tmp_path, as_text, size):
    *lines, last = as_text(RECORDS[:200]).encode().splitlines(keepends=True)
    with (tmp_path / "log").open("wb") as file:
        file.writelines([*lines, b'"', *[b"x" * (size // 8 + 1)] * 8, b"\n", last])

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    found = run_json("learn", tmp_path / "log", "-c", tmp_path / "m", preexec_fn=cap)
    (tmp_path / "log").unlink()
    assert (found["learned"], found["rejects"]) == (200, {"record too large": 1})


def test_a_burst_on_a_slow_source_holds_nothing_back_once_a_good_record_follows():
    model = InMemory()

    def arriving(records):
        for record in records:
            (batch,) = model.decode([record])
            batch.caught_up = True
            yield batch

    passed = gated(arriving([RECORDS[0], *[b"junk"] * 30, RECORDS[1], *[b"junk"] * 100]), model.decoder, False)
    counts = []
    with pytest.raises(Refusal, match="most records are rejected"):
        counts.extend(map(len, passed))
    assert sum(counts) == 32
