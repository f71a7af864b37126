"""pandas and Polars frames, and anything else that exports Arrow, to Chunks."""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Chunk
from stream_logreg.native.arrays import Integers, Table
from stream_logreg.sources.memory.dicts import IN_MEMORY, dict_chunks


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "__arrow_c_stream__")


def column_names(frame: Any) -> list[str]:
    names = [str(name) for name in _labels(frame)]
    if len(set(names)) < len(names):
        raise Refusal("Two of the frame's columns have the same name. Rename or drop one.")
    return names


def number_columns(frame: Any, places: Integers) -> list[Table] | None:
    """These columns as arrays of floats, mostly without a copy. None if any is not plainly numbers."""
    labels = _labels(frame)
    arrays = [np.asarray(frame[labels[place]]) for place in places]
    return [array.astype(float, copy=False) for array in arrays] if all(a.dtype.kind in "iuf" for a in arrays) else None


def has_only_numbers(frame: Any) -> bool:
    """Or booleans. A categorical of numbers holds codes."""
    import pyarrow as pa  # slow to import

    if hasattr(frame, "iloc"):
        return all(getattr(kind, "kind", "O") in "biuf" for kind in frame.dtypes)
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return all(any(is_kind(field.type) for is_kind in kinds) for field in pa.table(frame[:1]).schema)


def frame_chunks(frame: Any) -> Iterator[Chunk]:
    import pyarrow as pa  # slow to import

    from stream_logreg.formats.arrow.format import ArrowColumns, rows_at_once

    names, pandas = column_names(frame), sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        columns = [_arrow_column(column) for _, column in frame.items()]
        if any(column is None for column in columns):
            rows = zip(*(column for _, column in frame.items()), strict=True)
            yield from dict_chunks(dict(zip(names, row, strict=True)) for row in rows)
            return
        table = pa.table(columns, names)
    else:
        table = pa.table(frame)
    format, before = ArrowColumns(table.schema), 0
    for part in filter(len, table.to_batches(rows_at_once(len(names), table.nbytes / max(len(table), 1)))):
        yield replace(format.chunk(part, IN_MEMORY, before), is_alone=True)
        before += len(part)


def _arrow_column(column: Any) -> Any:
    """Of pandas. One that mixes words and numbers goes as text, as in a table; other mixtures give None."""
    import pyarrow as pa

    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:
        values = column.astype(object).where(column.notna(), "").tolist()
        is_flat = all(
            isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)) for value in values
        )
        return pa.array([str(value).encode(errors="surrogatepass") for value in values]) if is_flat else None


def _labels(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
