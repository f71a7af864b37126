"""A pipe gives its bytes in pieces of any size, for as long as it likes."""

import os
from contextlib import closing

import pytest

from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.choice import open_source
from stream_logreg.sources.files import content
from tests.support import as_csv, as_jsonl, clicks, learn, weights, write

RECORDS = clicks(200)


@pytest.fixture
def slow_pipe(monkeypatch):
    """Gives the name of a pipe in which each piece is written only once its reader has given up waiting for it."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0) as writer:

        def named(first, *others):
            pieces = iter(others)

            def write_late(_):
                if piece := next(pieces, None):
                    writer.write(piece.encode())
                else:
                    writer.close()
                return False

            writer.write(first.encode())
            monkeypatch.setattr(content, "_has_more", write_late)
            return f"/dev/fd/{reading}"

        yield named


@pytest.mark.parametrize("spelled", [as_jsonl, as_csv])
def test_records_after_opening_blank_lines_are_learned(tmp_path, slow_pipe, spelled):
    text = spelled(RECORDS)
    expected = weights(learn(write(tmp_path / "plain", text)))
    assert weights(learn(slow_pipe("\n", " \n" + text[:1], text[1:]))) == expected
    assert weights(learn(write(tmp_path / "padded", "\n" * 70_000 + text))) == expected


def test_nothing_is_kept_for_each_chunk(slow_pipe):
    source = open_source(slow_pipe(*as_jsonl(RECORDS).splitlines(keepends=True)), Settings(), RunOptions())
    with closing(source.read()) as chunks:
        assert list(map(len, chunks)) == [1] * len(RECORDS)
    assert len(source._marks) <= 2
