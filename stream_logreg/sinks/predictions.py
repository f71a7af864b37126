"""Scored records as text. orjson writes floats at full precision far faster than Python does."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import orjson

from stream_logreg.model.names import names_of
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.native.arrays import Bytes, Floats, Integers
from stream_logreg.records.causes import FILTERED
from stream_logreg.scoring.explanations import strongest
from stream_logreg.scoring.scorer import Scored
from stream_logreg.sinks.text import csv_cell

_EXPLAINED = 3


@dataclass
class PredictionRows:
    id_field: str | None
    has_envelopes: bool
    threshold: float
    explain: bool

    def header(self) -> bytes:
        names = [csv_cell(self.id_field)] if self.id_field else []
        names += ["key", "partition", "offset"] * self.has_envelopes + ["probability", "prediction"]
        if self.explain:
            names += ["log_odds", *(f"{of}_{n + 1}" for n in range(_EXPLAINED) for of in ("feature", "contribution"))]
        return ",".join(names).encode() + b"\n"

    def of(self, scored: Scored) -> bytes:
        batch, records = scored.batch, scored.batch.records
        if not len(batch):
            return b""
        scores = self._scores(scored)
        before, after = [], self._explanation(scored) if self.explain else []
        if self.id_field:
            before.append(_texts(batch.data, records["id_start"], records["id_start"] + records["id_length"]))
        if envelopes := batch.envelopes:
            keys = _texts(batch.data, envelopes.key_starts, envelopes.key_ends)
            before += [keys, _numbers(envelopes.partitions), _numbers(records["place"])]
        is_kept = records["cause"] != FILTERED
        if not before and not after and is_kept.all():
            return scores
        rows = compress(zip(*before, scores.splitlines(), *after, strict=True), is_kept.tolist())
        return b"\n".join([*map(b",".join, rows), b""])

    def _scores(self, scored: Scored) -> bytes:
        rows = spell_predictions(probabilities(scored.log_odds), self.threshold, (b",0\n", b",1\n"))
        return rows.replace(b"null,0", b",")

    def _explanation(self, scored: Scored) -> list[list[bytes]]:
        slots, added = strongest(scored, _EXPLAINED)
        distinct, places = np.unique(slots, return_inverse=True)
        names = np.array([csv_cell(name).encode() for name in names_of(scored.model, distinct)], object)
        columns = [_numbers(scored.log_odds)]
        for rank in range(_EXPLAINED):
            columns += [names[places[:, rank]].tolist(), _numbers(np.where(slots[:, rank], added[:, rank], np.nan))]
        return columns


def spell_predictions(chances: Floats, threshold: float, endings: tuple[bytes, bytes]) -> bytes:
    """Each probability, or `null` for NaN, followed by the ending for its prediction, 0 or 1."""
    text = np.frombuffer(orjson.dumps(chances, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    text[-1] = ord(",")
    text[text == ord(",")] = chances >= threshold
    return text.tobytes().replace(b"\x00", endings[0]).replace(b"\x01", endings[1])


def _numbers(numbers: np.ndarray) -> list[bytes]:
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b"null", b"").split(b",")


def _texts(data: Bytes, starts: Integers, ends: Integers) -> list[bytes]:
    if (starts == ends).all():
        return [b""] * len(starts)
    text = data[: ends.max()].tobytes()
    cells = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return [
        cell if not cell or cell.isalnum() else csv_cell(cell.decode(errors="backslashreplace")).encode()
        for cell in cells
    ]
