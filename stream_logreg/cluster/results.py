"""What a worker tells the driver of each batch, so that metrics and monitors see every record in one place."""

from dataclasses import dataclass

import numpy as np

from stream_logreg.native.arrays import PADDING, Bytes, Floats, Integers, Table
from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import Batch, Envelopes, FieldNames
from stream_logreg.records.packing import sampled_entries

_BARE_ENTRY = np.dtype([("field", "i4")])


@dataclass
class BatchResult:
    """A batch with the text of its rejects alone, and of its entries at most their fields and a sample."""

    records: Table
    entry_fields: Table
    sample: Table
    text: Bytes
    origin: str
    envelopes: Envelopes | None
    pass_number: int
    log_odds: Floats
    turn: int  # its order in the round

    @classmethod
    def of(cls, batch: Batch, log_odds: Floats, turn: int, with_fields: bool) -> "BatchResult":
        """The batch is used up."""
        records, rows = batch.records, batch.rejected()
        sample = sampled_entries(batch) if with_fields else batch.entries[:0].copy()
        size = sum(int(records[f"{span}_length"][rows].sum()) for span in ("text", "noted", "blamed"))
        text = np.zeros(size + PADDING, np.uint8)
        _keep_text(records, rows, batch.data, text)
        fields = np.empty(0, np.int32)
        if with_fields:
            first = records["first"][0]
            fields = batch.entries["field"][first : records["stop"][-1]].copy()
            records["first"] -= first
            records["stop"] -= first
        return cls(records, fields, sample, text, batch.origin, batch.envelopes, batch.pass_number, log_odds, turn)

    def batch(self, fields: FieldNames) -> Batch:
        parts = self.records, self.entry_fields.view(_BARE_ENTRY), self.text
        return Batch(
            *parts, fields, self.origin, envelopes=self.envelopes, pass_number=self.pass_number, sample=self.sample
        )


@kernel
def _keep_text(records: Table, rows: Integers, data: Bytes, text: Bytes) -> None:
    end = 0
    for row in rows:
        record = records[row]
        record.text_start, end = end, copy_bytes(data, record.text_start, record.text_length, text, end)
        record.noted_start, end = end, copy_bytes(data, record.noted_start, record.noted_length, text, end)
        record.blamed_start, end = end, copy_bytes(data, record.blamed_start, record.blamed_length, text, end)
