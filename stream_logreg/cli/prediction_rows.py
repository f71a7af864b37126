"""Scored records as CSV."""

from dataclasses import dataclass

import numpy as np
import orjson

from stream_logreg.cli.terminal import csv_cell
from stream_logreg.jobs.score import Scored
from stream_logreg.jobs.spelling import spell_predictions
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.model.weights import names_of
from stream_logreg.records.chunk import Bytes, Integers

_EXPLAINED = 3


@dataclass
class PredictionRows:
    id_field: str | None
    from_topic: bool
    threshold: float
    explain: bool

    def header(self) -> bytes:
        names = [csv_cell(self.id_field)] if self.id_field else []
        names += ["key", "partition", "offset"] * self.from_topic + ["probability", "prediction"]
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
        if not before and not after:
            return scores
        return b"\n".join(map(b",".join, zip(*before, scores.splitlines(), *after, strict=True))) + b"\n"

    def _scores(self, scored: Scored) -> bytes:
        rows = spell_predictions(probabilities(scored.log_odds), self.threshold, (b",0\n", b",1\n"))
        return rows.replace(b"null,0", b",")

    def _explanation(self, scored: Scored) -> list[list[bytes]]:
        slots, added = scored.strongest(_EXPLAINED)
        distinct, places = np.unique(slots, return_inverse=True)
        names = np.array([csv_cell(name).encode() for name in names_of(scored.engine.model, distinct)], object)
        columns = [_numbers(scored.log_odds)]
        for rank in range(_EXPLAINED):
            columns += [names[places[:, rank]].tolist(), _numbers(np.where(slots[:, rank], added[:, rank], np.nan))]
        return columns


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
