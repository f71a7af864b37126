"""What a worker tells the driver of each batch, so that metrics and monitors see every record in one place."""

from dataclasses import dataclass, replace

import numpy as np

from stream_logreg.native.jit import kernel
from stream_logreg.native.spans import copy_bytes
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import PADDING, Bytes, Envelopes, Floats, Integers, Table
from stream_logreg.records.fields import FieldTable


@dataclass
class Receipt:
    """A batch without its features, and with the text of its rejects alone."""

    records: Table
    log_odds: Floats
    text: Bytes
    field_names: dict[int, str]  # those that rejects name
    origin: str
    envelopes: Envelopes | None
    pass_number: int
    turn: int  # its order in the round

    @classmethod
    def of(cls, batch: Batch, log_odds: Floats, turn: int) -> "Receipt":
        records, rows = batch.records, batch.rejected()
        size = int(records["text_length"][rows].sum() + records["noted_length"][rows].sum())
        text = np.zeros(size + PADDING, np.uint8)
        _keep_text(records, rows, batch.data, text)
        fields = np.unique(records["noted_field"][rows]).tolist()
        names = {field: batch.fields.name(field) for field in fields if batch.fields}
        return cls(records, log_odds, text, names, batch.origin, batch.envelopes, batch.pass_number, turn)

    def batch(self, fields: FieldTable) -> Batch:
        records = self.records
        if self.field_names:
            records = records.copy()
            for field, name in self.field_names.items():
                records["noted_field"][self.records["noted_field"] == field] = max(fields.add(name), 0) if name else 0
        known = {"origin": self.origin, "envelopes": self.envelopes, "pass_number": self.pass_number}
        return replace(Batch.empty(), records=records, data=self.text, fields=fields, **known)  # type: ignore[arg-type]


@kernel
def _keep_text(records: Table, rows: Integers, data: Bytes, text: Bytes) -> None:
    end = 0
    for row in rows:
        record = records[row]
        middle = copy_bytes(data, record.text_start, record.text_length, text, end)
        record.text_start = end
        end = copy_bytes(data, record.noted_start, record.noted_length, text, middle)
        record.noted_start = middle
