"""A checkpoint at work in this process, which the loaded model and both adapters are built on."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.api.dicts import dict_batches, encode
from stream_logreg.api.one_record import NEEDS_JSON, NEW_FIELDS, SCORE, TAKEN, UNUSUAL, Desk, compiled_take_one
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.errors import Refusal
from stream_logreg.features.report import FieldReport
from stream_logreg.features.schema import Schema
from stream_logreg.model.engine import Engine
from stream_logreg.model.state import Model
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats, Integers, Table
from stream_logreg.records.fields import NUMBER, UNKNOWN_FIELD
from stream_logreg.records.limits import MAX_WEIGHT
from stream_logreg.streams.decoder import Decoder

FilePath = str | PathLike[str]

NO_LABEL_FIELD = ""  # the adapters are given labels apart, so that every field is a feature
_SUSPECT_LOG_ODDS = 100.0


class Resident:
    """It makes its working memory on first use, and leaves it out of pickles. Threads take turns."""

    def __init__(self, checkpoint: Checkpoint, learning: bool) -> None:
        self.checkpoint, self._learning = checkpoint, learning
        self._offset = math.log(checkpoint.settings.negative_rate)
        self._pins: Integers | None = None
        self._take_one: Callable[..., tuple[int, float]]
        self.lock = threading.RLock()

    @classmethod
    def new(cls, options: dict[str, Any]) -> "Resident":
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
        return cls(Checkpoint.new(plain | {"label": NO_LABEL_FIELD}), learning=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.snapshot(), self._learning)

    @cached_property
    def engine(self) -> Engine:
        engine = Engine(self.checkpoint.model, self.checkpoint.settings)
        if self._learning:
            engine.reserve()
        return engine

    @cached_property
    def decoder(self) -> Decoder:
        return _quiet_decoder(self.checkpoint, self._learning)

    def scoring_decoder(self) -> Decoder:
        """One that settles no field's kind."""
        return _quiet_decoder(self._remembered(), learning=False) if self._learning else self.decoder

    def score_one(self, record: Any, before: int = 0) -> float:
        """`before` is how many records came before it, for a reject's message."""
        with self.lock:
            if self._pins is not None:  # the usual case, in which one more Python call would add a tenth
                outcome, log_odds = self._take_one(self._pins, id(record), False, SCORE, 1.0, False)
                if outcome == TAKEN:
                    return log_odds + self._offset
            outcome, log_odds = self._take(record, SCORE, 1.0)
            if outcome == TAKEN:
                return log_odds + self._offset
            return float(self.score(dict_batches([record], self.scoring_decoder(), before))[0])

    def learn_one(self, record: Any, label: int, weight: float) -> None:
        if not 0 <= weight <= MAX_WEIGHT:
            raise _bad_weight()
        with self.lock:
            outcome, log_odds = self._take(record, label, weight)
            if outcome != TAKEN:
                self.learn(accepted(dict_batches([record], self.decoder)), np.array([label]), np.array([weight]))
            elif not abs(log_odds) < _SUSPECT_LOG_ODDS and self.checkpoint.settings.alpha is not None:
                self.engine.check_loss(np.array([log_odds]))

    def score(self, batches: Iterable[Batch]) -> Floats:
        return np.concatenate([np.zeros(0), *map(self.engine.score, accepted(batches))])

    def learn(self, batches: Iterable[Batch], labels: Table, weights: Floats | None) -> None:
        if weights is not None and not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
            raise _bad_weight()
        with self.lock:
            self._pins, done = None, 0
            for batch in batches:
                rows, done = slice(done, done + len(batch)), done + len(batch)
                batch.records["label"] = labels[rows]
                batch.records["weight"] = 1.0 if weights is None else weights[rows]
                self.engine.learn(batch)

    def snapshot(self) -> Checkpoint:
        """A copy that later learning leaves alone."""
        with self.lock:
            return replace(self._remembered(), model=_copied(self.checkpoint.model))

    def save(self, path: FilePath, label: str | None = None) -> None:
        """`label` is the field in which the command will look for labels."""
        checkpoint = self.snapshot()
        Engine(checkpoint.model, checkpoint.settings).check_finite()
        taken = {name.casefold() for name, kind in checkpoint.kinds.items() if kind}
        if label and label.casefold() in taken:
            raise Refusal(f"{label!r} is one of the model's features. Give the label field another name.")
        label = label or checkpoint.settings.label or "label"
        while label != checkpoint.settings.label and label.casefold() in taken:
            label += "_"
        checkpoint.settings = replace(checkpoint.settings, label=label)
        with Store(Path(path)) as store:
            if store.path.exists():
                read_checkpoint(store.path)  # refuses a file that is something else
            store.save(checkpoint)

    @cached_property
    def _desk(self) -> Desk:
        return Desk(self.decoder)

    def _take(self, record: Any, label: int, weight: float) -> tuple[int, float]:
        """Offer a record to the single-record kernel, and give that what it asks for."""
        is_json = resumed = False
        while True:
            if self._pins is None:
                self._take_one = compiled_take_one()
                self._pins = self._desk.pin(self.engine)
            result = self._take_one(self._pins, id(record), is_json, label, weight, resumed)
            outcome = result[0]
            if outcome == TAKEN or outcome == UNUSUAL:  # noqa: SIM109
                return result
            if outcome == NEEDS_JSON:
                record, is_json = encode(record).decode(errors="surrogatepass"), True
            elif outcome == NEW_FIELDS:
                self._desk.adopt_fields()
            else:
                self._pins, resumed = None, True
                self.engine.reserve()

    def _remembered(self) -> Checkpoint:
        if self._learning and "decoder" in vars(self):
            self.decoder.remember(self.checkpoint)
        return self.checkpoint


def accepted(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches, up to a reject, which is an error: the caller is there to be told."""
    for batch in batches:
        if len(rows := batch.rejected()):
            raise Refusal(f"Record {batch.records['place'][rows[0]]:,} was rejected: {batch.why(rows[0])}.")
        yield batch


def probability(log_odds: float) -> float:
    """`probabilities` for one number, without the cost of NumPy."""
    if log_odds >= 0.0:
        return 1.0 / (1.0 + math.exp(-log_odds))
    odds = math.exp(log_odds)
    return odds / (1.0 + odds)


class _SparseSchema(Schema):
    """A dict or a frame gives a LIBSVM model's features as fields, whose keys are the same."""

    def _assign(self, field: int, name: str, together: set[str]) -> None:
        super()._assign(field, name, together)
        if self.fields.rows["use"][field] == UNKNOWN_FIELD:
            self.fields.rows["use"][field] = NUMBER


def has_only_sparse_features(checkpoint: Checkpoint) -> bool:
    return [name for name, kind in checkpoint.kinds.items() if kind] == [""]


def _quiet_decoder(checkpoint: Checkpoint, learning: bool) -> Decoder:
    decoder = Decoder(checkpoint, learning=learning, labelled=False)
    if not learning and has_only_sparse_features(checkpoint):
        decoder.schema = _SparseSchema(checkpoint.settings, checkpoint.kinds, False, False, None)
    decoder.report = FieldReport(decoder.schema, 0, learning=False)
    return decoder


def _restored(checkpoint: Checkpoint, learning: bool) -> Resident:
    """joblib may hand the arrays back mapped read-only."""
    return Resident(replace(checkpoint, model=_copied(checkpoint.model)), learning)


def _copied(model: Model) -> Model:
    return Model(**{name: np.array(array) for name, array in vars(model.trimmed()).items()})


def _bad_weight() -> Refusal:
    return Refusal(f"A record's weight must be from 0 to {MAX_WEIGHT:,.0f}.")
