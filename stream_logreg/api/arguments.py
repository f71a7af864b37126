"""Checking what callers pass for a source, and for its rows' labels and weights."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stream_logreg.errors import Refusal
from stream_logreg.native.arrays import Floats
from stream_logreg.sources.memory.frames import is_frame


def names_in(source: Any) -> list[str] | None:
    """None for records that are in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    if hasattr(source, "dtype"):
        raise Refusal("An array has no field names. Put it in a frame, or use stream_logreg.sklearn.")
    if not is_frame(source) and (isinstance(source, Mapping | bytes) or not isinstance(source, Iterable)):
        raise Refusal(f"Pass a path, a topic's URL, a list of dicts or a frame, not a {type(source).__name__}.")
    return None


def check_label_count(labels: int, rows: int) -> None:
    if labels != rows:
        raise Refusal(f"There are {rows:,} rows but {labels:,} labels.")


def row_weights(given: Any, rows: int) -> Floats:
    """From one for each row, or one for all."""
    weights = np.asarray(given, np.float64)
    if weights.shape not in ((), (rows,)):
        raise Refusal(f"The weights have the shape {weights.shape}, but there are {rows:,} rows.")
    return np.broadcast_to(weights, rows)
