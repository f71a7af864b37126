"""Records come out of the shuffle as they went in."""

import numpy as np
import pytest

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import LEARNING
from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.native.arrays import PADDING
from stream_logreg.pipeline import shuffle
from stream_logreg.records.packing import pack
from stream_logreg.records.serial import Template, in_order, serialised
from stream_logreg.sources.memory.dicts import encode
from tests.support import clicks


def batch_of(lines, **options):
    checkpoint = Checkpoint.new(options)
    decoder = Decoder(checkpoint.settings, checkpoint.description, LEARNING)
    (batch,) = decoder.decode(Chunk.of(lines, "lines", JsonLines()))
    return batch


def contents(batches):
    """Of each record, without anything that says where in a batch it lay."""
    packed = (pack(batch, np.array([row])) for batch in batches for row in range(len(batch)))
    return [(each.records.tolist(), each.entries.tolist(), each.data[:-PADDING].tobytes()) for each in packed]


@pytest.mark.parametrize("memory", [0, 10_001, 1 << 24])
@pytest.mark.parametrize("first", [{"label": 1}, {"label": 0, "tags": list("abcdefghijk")}])
def test_records_of_every_kind_are_unchanged_in_memory_or_in_a_file(tmp_path, monkeypatch, memory, first):
    monkeypatch.setattr(shuffle, "MEMORY_BYTES", memory)
    monkeypatch.setattr(shuffle, "_BYTES_AT_ONCE", 5000)
    extras = [{}, {"w": 2.5}, {"w": 0}, {"label": None}, {"note": "Some wörds, " * 9}, {"at": "2026-03-01T10:00Z"}]
    records = [first, *(record | extras[n % len(extras)] for n, record in enumerate(clicks(600)))]
    lines = [*(encode({"w": 1} | record) for record in records), b"{broken"]
    batch = batch_of(lines, weight="w", cross=["site,price"], bins=True)
    ranked = batch.accepted()
    assert len(batch.rejected()) == 101
    rows = np.append(batch.unlearned(), ranked[np.random.default_rng(0).random(len(ranked)).argsort()])
    parts = iter([batch.part(0, 250), batch.part(250, len(batch))])
    assert contents(shuffle.shuffled(parts, None, tmp_path)) == contents([pack(batch, rows)])


def test_ties_keep_their_order_and_records_take_little_more_room_than_their_text():
    lines = list(map(encode, clicks(1000)))
    batch, priorities = batch_of(lines), np.arange(1000) % 3 / 3
    serial, _ = serialised(batch, np.arange(1000), priorities, 2, template := Template.of(batch, 0))
    (found,) = in_order(np.pad(serial, (0, PADDING)), batch, template)
    assert found.records["place"].tolist() == [*range(1, 1001, 3), *range(2, 1001, 3), *range(3, 1001, 3)]
    assert len(serial) < 1.5 * sum(map(len, lines))
