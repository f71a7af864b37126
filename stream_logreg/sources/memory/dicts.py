"""Dicts to Chunks, by way of JSON, so that a dict has just the features of the same record in a file."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import timedelta
from numbers import Integral, Number
from typing import Any

import numpy as np
import orjson

from stream_logreg.formats.format import Chunk
from stream_logreg.formats.json.scanner import JsonLines
from stream_logreg.records.causes import MAX_DEPTH

IN_MEMORY = "the data"

_NUMPY, _ANY_KEYS = orjson.OPT_SERIALIZE_NUMPY, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
_BYTES_AT_ONCE, _LONGEST_WAIT = 1 << 18, 0.2
_SCALARS = {str, int, float, bool, type(None)}


def encode(record: Any) -> bytes:
    """A record as JSON. NaN is missing, and an infinity is left for the scanner to reject.

    >>> encode({"a": np.float64(0.5), 7: None})
    b'{"a":0.5,"7":null}'
    >>> encode({(1, 2): math.inf})
    b'{"(1, 2)": Infinity}'
    """
    try:
        text = orjson.dumps(record, None, _NUMPY)
    except TypeError:
        try:
            text = orjson.dumps(record, None, _ANY_KEYS)  # which is slower
        except TypeError:
            return _encode_slowly(record)
    # orjson writes an infinity as null.
    return _encode_slowly(record) if text.find(b"null") >= 0 and _has_infinity(record) else text


def dict_chunks(records: Iterable[Any]) -> Iterator[Chunk]:
    format, before = JsonLines(), 0
    for texts in _groups(records):
        yield Chunk.of(texts, IN_MEMORY, format, before)
        before += len(texts)


def _groups(records: Iterable[Any]) -> Iterator[list[bytes]]:
    """Enough to be worth a batch or, from a slow generator, what has come lately."""
    texts, size, clock = [], 0, time.monotonic
    due = clock() + _LONGEST_WAIT
    for text in map(encode, records):
        texts.append(text)
        size += len(text)
        if size >= _BYTES_AT_ONCE or clock() >= due:
            yield texts
            texts, size, due = [], 0, clock() + _LONGEST_WAIT
    if texts:
        yield texts


def _has_infinity(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        if _SCALARS.issuperset(map(type, items)):
            return math.inf in items or -math.inf in items
        return any(map(_has_infinity, items))
    if isinstance(value, float | np.floating):
        return math.isinf(value)
    if is_dataclass(type(value)):
        return _has_infinity(_as_dict(value))
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and bool(np.isinf(value).any())


def _encode_slowly(record: Any) -> bytes:
    return json.dumps(_plain(record, 0), ensure_ascii=False).encode(errors="surrogatepass")


def _plain(value: Any, depth: int) -> Any:
    """The nearest value that JSON has. Nesting stops where the scanner will reject it."""
    if type(value) in _SCALARS:
        return value
    if depth > MAX_DEPTH:
        return None
    if is_dataclass(type(value)):
        return _plain(_as_dict(value), depth)
    if isinstance(value, Mapping):
        return {str(_plain_key(key)): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return [_plain(item, depth + 1) for item in items]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _plain(value.astype(f"{value.dtype.kind}8[us]").item(), depth + 1)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.floating):
        return float(str(value))  # as orjson writes a float32
    if isinstance(value, Number) and not isinstance(value, complex):
        return int(value) if isinstance(value, Integral) else float(value)  # type: ignore[arg-type]
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist(), depth + 1)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    try:
        return orjson.loads(orjson.dumps(value))  # dates and enums
    except TypeError:
        return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _as_dict(instance: Any) -> dict[str, Any]:
    """Of a dataclass. As in orjson, private attributes are left out."""
    names = vars(instance) if hasattr(instance, "__dict__") else [each.name for each in fields(instance)]
    return {name: getattr(instance, name) for name in names if not name.startswith("_")}


def _plain_key(key: Any) -> Any:
    """As orjson spells it, where it can."""
    try:
        return key if isinstance(key, str) else next(iter(orjson.loads(orjson.dumps({key: 0}, None, _ANY_KEYS))))
    except TypeError:
        return key
