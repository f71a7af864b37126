"""A checkpoint at work in this process, which the loaded model and both adapters are built on."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.api.decoding import quiet_decoder
from stream_logreg.api.dicts import dict_batches
from stream_logreg.api.frames import frame_batches, number_columns
from stream_logreg.api.matrices import Columns
from stream_logreg.api.one_record.desk import Desk
from stream_logreg.api.one_record.kernel import LOG_ODDS, PROBABILITY
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.file import read_checkpoint
from stream_logreg.checkpoint.store import Store
from stream_logreg.errors import Refusal
from stream_logreg.model.engine import Engine
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.model.state import Model
from stream_logreg.records.batch import Batch
from stream_logreg.records.chunk import Floats, Integers, Table
from stream_logreg.records.fields import CATEGORY, NAMESPACE, NUMBER, TEXT
from stream_logreg.records.limits import MAX_WEIGHT
from stream_logreg.streams.decoder import Decoder

FilePath = str | PathLike[str]

NO_LABEL_FIELD = ""  # the adapters are given labels apart, so that every field is a feature
_SUSPECT_LOG_ODDS = 100.0


class Resident:
    """It makes its working memory on first use, and leaves it out of pickles. Threads take turns."""

    def __init__(self, checkpoint: Checkpoint, learning: bool) -> None:
        self.checkpoint, self._learning = checkpoint, learning
        self._pinned_desk: Desk | None = None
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
        return quiet_decoder(self.checkpoint, self._learning)

    def score_one(self, record: Any, before: int = 0, wanted: int = LOG_ODDS) -> float:
        """`before` is how many records came before it, for a reject's message."""
        with self.lock:
            result = (self._pinned_desk or self._pin_desk()).take(record, wanted, 1.0)
            if result is not None:
                return result
            log_odds = self.score(dict_batches([record], self._scoring_decoder(), before))
            return (probabilities(log_odds) if wanted == PROBABILITY else log_odds).item()

    def score_frame(self, frame: Any) -> Floats:
        with self.lock:
            fields = self._number_fields()
            if fields and (columns := number_columns(frame, fields)):
                log_odds = Columns(fields, sparse=False).scorer.of_columns(self.engine, columns, len(frame))
                if not np.isnan(log_odds).any():  # or else the ordinary way names the bad record
                    return log_odds
            return self.score(frame_batches(frame, self._scoring_decoder()))

    def score_matrix(self, columns: Columns, matrix: Any) -> Floats:
        with self.lock:
            return columns.score(self.engine, matrix)

    def score(self, batches: Iterable[Batch]) -> Floats:
        with self.lock:
            return np.concatenate([np.zeros(0), *map(self.engine.score, _accepted(batches))])

    def learn_one(self, record: Any, label: int, weight: float) -> None:
        if not 0 <= weight <= MAX_WEIGHT:
            raise _bad_weight()
        with self.lock:
            log_odds = (self._pinned_desk or self._pin_desk()).take(record, label, weight)
            if log_odds is None:
                self.learn(dict_batches([record], self.decoder), np.array([label]), np.array([weight]))
            elif not abs(log_odds) < _SUSPECT_LOG_ODDS and self.checkpoint.settings.alpha is not None:
                self.engine.check_loss(np.array([log_odds]))

    def learn_matrix(
        self, columns: Columns, matrix: Any, rows: Integers, labels: Table, weights: Floats | None
    ) -> None:
        _check_weights(weights)
        with self.lock:
            self._pinned_desk = None
            columns.learn(self.engine, matrix, rows, labels, weights)

    def learn(self, batches: Iterable[Batch], labels: Table, weights: Floats) -> None:
        """All the records or, if one is bad, none."""
        _check_weights(weights)
        with self.lock:
            self._pinned_desk, done = None, 0
            for batch in list(_accepted(batches)):
                rows, done = slice(done, done + len(batch)), done + len(batch)
                batch.records["label"], batch.records["weight"] = labels[rows], weights[rows]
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
        return Desk(self.decoder, self.engine)

    def _pin_desk(self) -> Desk:
        self._desk.pin()
        self._pinned_desk = self._desk
        return self._desk

    def _scoring_decoder(self) -> Decoder:
        """One that settles no field's kind."""
        return quiet_decoder(self._remembered(), learning=False) if self._learning else self.decoder

    def _number_fields(self) -> list[str]:
        """The fields in use, if each is just a number."""
        settings, schema = self.checkpoint.settings, self.decoder.schema
        uses = schema.fields.rows["use"][: len(schema.names)].tolist()
        if settings.bins or settings.cross or {CATEGORY, TEXT, NAMESPACE}.intersection(uses) or schema.fields.full:
            return []
        return [name for name, use in zip(schema.names, uses, strict=True) if use == NUMBER]

    def _remembered(self) -> Checkpoint:
        if self._learning and "decoder" in vars(self):
            self.decoder.remember(self.checkpoint)
        return self.checkpoint


def _accepted(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches, up to a reject, which is an error: the caller is there to be told."""
    for batch in batches:
        if len(rows := batch.rejected()):
            raise Refusal(f"Record {batch.records['place'][rows[0]]:,} was rejected: {batch.why(rows[0])}.")
        yield batch


def _restored(checkpoint: Checkpoint, learning: bool) -> Resident:
    """joblib may hand the arrays back mapped read-only."""
    return Resident(replace(checkpoint, model=_copied(checkpoint.model)), learning)


def _copied(model: Model) -> Model:
    return Model(**{name: np.array(array) for name, array in vars(model.trimmed()).items()})


def _check_weights(weights: Floats | None) -> None:
    if weights is not None and not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise _bad_weight()


def _bad_weight() -> Refusal:
    return Refusal(f"A record's weight must be from 0 to {MAX_WEIGHT:,.0f}.")
