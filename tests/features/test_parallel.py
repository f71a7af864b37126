"""Large files are decoded by several threads. The model must be the one that a single thread gives."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_logreg.features import parallel
from stream_logreg.features.decoder import Decoder
from stream_logreg.formats.arrow import format as arrow
from stream_logreg.sources.files import open_file, text
from tests.support import clicks, learn, write


def untidy(count, seed):
    """Whatever changes a description comes late, and now and then."""
    random, records = np.random.default_rng(seed), clicks(count, seed)
    changes = [
        lambda n: {f"new{n}": "x"},
        lambda n: {f"never{n}": 1, "label": "pending"},
        lambda n: {"Site": "twin"},
        lambda n: {"day": "03/04/2026"},
        lambda n: {"day": "13/04/2026"},
        lambda n: {"PRICE": 3, "price": None},
    ]
    for number in random.integers(count // 10, count, 12).tolist():
        records[number] |= changes[random.integers(len(changes))](number)
    records[count // 20] |= {"day": "13/04/2026"}
    return records


def bits(checkpoint):
    arrays = {name: array.tobytes() for name, array in vars(checkpoint.model.trimmed()).items() if name != "groups"}
    return arrays, checkpoint.description, checkpoint.rejects, checkpoint.positions, checkpoint.doubts


@pytest.mark.parametrize(("suffix", "seed"), [("jsonl", 0), ("jsonl", 1), ("jsonl", 2), ("csv", 3), ("parquet", 4)])
def test_several_threads_give_the_bits_of_one(tmp_path, monkeypatch, suffix, seed):
    records, data = untidy(40_000, seed), tmp_path / f"a.{suffix}"
    if suffix != "jsonl":
        blank = dict.fromkeys(key for record in records for key in record if key.islower())
        records = [{key: record.get(key) for key in blank} | {"label": str(record["label"])} for record in records]
    pq.write_table(pa.Table.from_pylist(records), data, 100) if suffix == "parquet" else write(data, records)
    alone, adopted, adopt, marked = bits(learn(data)), [], Decoder.adopt, open_file.OpenFile.marked

    monkeypatch.setattr(text, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(arrow, "_BYTES_AT_ONCE", 8000)
    monkeypatch.setattr(parallel, "cores", lambda: 4)
    monkeypatch.setattr(parallel, "_LONGEST_WAIT", 2)
    monkeypatch.setattr(open_file.OpenFile, "marked", lambda self, chunk, _, *rest: marked(self, chunk, True, *rest))
    monkeypatch.setattr(Decoder, "adopt", lambda self, *given: adopted.append(1) or adopt(self, *given))
    assert bits(learn(data)) == alone
    assert len(adopted) > 50
