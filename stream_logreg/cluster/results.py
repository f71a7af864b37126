"""What a worker tells the driver of each batch, so that metrics and monitors see every record in one place."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import ENTRY, Batch, Envelopes, FieldNames
from stream_logreg.records.packing import with_sampled_entries

_NO_ENTRIES = np.empty(0, ENTRY)


@dataclass
class BatchResult:
    """A batch with the text of its rejects alone, and the entries of a sample at most."""

    records: Table
    entries: Table
    text: Bytes
    origin: str
    envelopes: Envelopes | None
    pass_number: int
    log_odds: Floats
    turn: int  # its order in the round
    origins: Table | None

    @classmethod
    def of(cls, batch: Batch, log_odds: Floats, turn: int, is_guarded: bool) -> "BatchResult":
        """The batch is used up."""
        (records, entries), rows = (
            with_sampled_entries(batch) if is_guarded else (batch.records, _NO_ENTRIES),
            batch.rejected(),
        )
        size = sum(int(records[f"{span}_length"][rows].sum()) for span in ("text", "noted", "blamed"))
        text = np.zeros(size + PADDING, np.uint8)
        _keep_text(records, rows, batch.data, text)
        origins = batch.origins if len(rows) else None
        return cls(records, entries, text, batch.origin, batch.envelopes, batch.pass_number, log_odds, turn, origins)

    def batch(self, fields: FieldNames) -> Batch:
        parts = self.records, self.entries, self.text
        return Batch(
            *parts,
            fields,
            self.origin,
            envelopes=self.envelopes,
            pass_number=self.pass_number,
            is_whole=False,
            origins=self.origins,
        )


@kernel
def _keep_text(records: Table, rows: Integers, data: Bytes, text: Bytes) -> None:
    end = 0
    for row in rows:
        record = records[row]
        record.text_start, end = end, copy_bytes(data, record.text_start, record.text_length, text, end)
        record.noted_start, end = end, copy_bytes(data, record.noted_start, record.noted_length, text, end)
        record.blamed_start, end = end, copy_bytes(data, record.blamed_start, record.blamed_length, text, end)
