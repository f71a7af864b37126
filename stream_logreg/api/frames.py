"""pandas and Polars frames, and anything else that exports Arrow, to Batches."""

import sys
from collections.abc import Iterator
from typing import Any

from stream_logreg.api.dicts import ORIGIN, dict_batches
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.streams.decoder import Decoder


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "__arrow_c_stream__")


def column_names(frame: Any) -> list[str]:
    names = [str(name) for name in (frame.column_names if hasattr(type(frame), "column_names") else frame.columns)]
    if len(set(names)) < len(names):
        raise Refusal("Two of the frame's columns have the same name. Rename or drop one.")
    return names


def frame_batches(frame: Any, decoder: Decoder) -> Iterator[Batch]:
    import pyarrow as pa  # slow to import

    from stream_logreg.streams.columns import rows_at_once, table_batches

    names, pandas = column_names(frame), sys.modules.get("pandas")
    decoder.schema.add(names)
    if pandas and isinstance(frame, pandas.DataFrame):
        try:
            table = pa.table([pa.array(column, from_pandas=True) for _, column in frame.items()], names)
        except (pa.ArrowException, TypeError, OverflowError):  # a column of mixed objects
            rows = frame.itertuples(index=False, name=None)
            yield from dict_batches((dict(zip(names, row, strict=True)) for row in rows), decoder)
            return
    else:
        table = pa.table(frame)
    first = 0
    for part in table.to_batches(rows_at_once(len(names), table.nbytes / max(len(table), 1))):
        if len(part):
            yield from table_batches(part, decoder, ORIGIN, first)
        first += len(part)
