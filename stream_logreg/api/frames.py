"""pandas and Polars frames, and anything else that exports Arrow, to Batches."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_logreg.api.dicts import ORIGIN, dict_batches
from stream_logreg.errors import Refusal
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Table
from stream_logreg.streams.decoder import Decoder


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "__arrow_c_stream__")


def column_names(frame: Any) -> list[str]:
    names = [str(name) for name in _labels(frame)]
    if len(set(names)) < len(names):
        raise Refusal("Two of the frame's columns have the same name. Rename or drop one.")
    return names


def number_columns(frame: Any, names: list[str]) -> list[Table] | None:
    """These columns as arrays of floats, mostly without a copy. None if any is absent or is not plainly numbers."""
    labels = dict(zip(column_names(frame), _labels(frame), strict=True))
    if not labels.keys() >= set(names):
        return None
    arrays = [np.asarray(frame[labels[name]]) for name in names]
    return [array.astype(float, copy=False) for array in arrays] if all(a.dtype.kind in "iuf" for a in arrays) else None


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


def _labels(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
