"""A program that fills the cache with the kernels that most runs need after the extractor, by running each once."""

import gc

import numpy as np

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.features.fields import FieldTable
from stream_logreg.formats.choice import LINE_FORMATS, table_format
from stream_logreg.formats.format import Chunk, TextFormat
from stream_logreg.formats.scanner import Scanner
from stream_logreg.guard.presence import Presence
from stream_logreg.guard.shifts import Shifts
from stream_logreg.model.engine import Engine
from stream_logreg.native.arrays import buffer_of
from stream_logreg.pipeline.monitors.sample import Sample
from stream_logreg.records.batch import ENTRY, RECORD, Batch
from stream_logreg.records.counts import counts_of

_TABLE = b"a,label\n1,0\n"
_RECORDS = 10_000  # enough for a review, and for the guard to end a block


def main() -> None:
    gc.set_threshold(200_000)
    checkpoint, records = Checkpoint.new({}), np.zeros(_RECORDS, RECORD)
    records["weight"] = 1
    batch = Batch(records, np.zeros(0, ENTRY), buffer_of(b""), FieldTable().names)
    engine, shifts = Engine(checkpoint.model, checkpoint.settings), Shifts(None, checkpoint.model, False)
    _scan(LINE_FORMATS["jsonl"]())
    _scan(table_format(_TABLE, True, checkpoint.settings, "a.csv"))
    log_odds = engine.learn(batch)
    counts_of(records)
    Sample().offer(batch, log_odds)
    Presence(None, 0, False).note(batch)
    shifts.note(batch.part(1, _RECORDS), log_odds[1:])
    shifts.stored()
    engine.score(batch)
    _scan(LINE_FORMATS["vw"]())


def _scan(format: TextFormat | None) -> None:
    assert format
    format.frame(buffer_of(_TABLE), len(_TABLE), True)
    list(Scanner(lambda names: []).scan(Chunk.of([b"1,0"], "", format)))


if __name__ == "__main__":
    main()
