"""A model that learns in this process, which both adapters are built on."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from stream_logreg.api.matrices import MatrixColumns
from stream_logreg.api.predictor import Predictor, raise_rejects
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.writer import CheckpointWriter
from stream_logreg.errors import Refusal
from stream_logreg.features.decoder import Decoder
from stream_logreg.features.reader import Purpose
from stream_logreg.formats.format import Chunk
from stream_logreg.model.engine import Engine
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.pipeline.one_record import OneRecord
from stream_logreg.records.batch import Batch
from stream_logreg.records.causes import MAX_WEIGHT, ZERO_WEIGHT
from stream_logreg.scoring.scorer import Scorer
from stream_logreg.sources.memory.dicts import dict_chunks, encode
from stream_logreg.stores.objects import location

FilePath = str | PathLike[str]

NO_LABEL_FIELD = ""  # the adapters are given labels apart, so that every field is a feature
_SUSPECT_LOG_ODDS = 100.0


class OnlineModel:
    """It makes its working memory on first use, and leaves it out of pickles. Threads take turns."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.lock = checkpoint, threading.RLock()
        self._has_begun = False  # the first record goes the ordinary way, which notes its fields' order

    @classmethod
    def new(cls, options: dict[str, Any]) -> OnlineModel:
        return cls(Checkpoint.new(options | {"label": NO_LABEL_FIELD}))

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (OnlineModel, self.snapshot())

    @cached_property
    def engine(self) -> Engine:
        engine = Engine(self.checkpoint.model, self.checkpoint.settings)
        engine.reserve()
        return engine

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.checkpoint.settings, self.checkpoint.description, Purpose(learning=True))

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(Scorer(self.checkpoint, None, self.engine, self.decoder.fields), self.lock, learning=True)

    def learn_one(self, record: Any, label: int, weight: float) -> None:
        if not (0 < weight <= MAX_WEIGHT and self._has_begun):
            return self.learn(dict_chunks([record]), np.array([label]), np.array([weight]))
        with self.lock:
            log_odds = self._one_record.take(encode(record), label, weight)
            if log_odds is None:
                self.learn(dict_chunks([record]), np.array([label]), np.array([weight]))
            elif not abs(log_odds) < _SUSPECT_LOG_ODDS and self.checkpoint.settings.alpha is not None:
                self.engine.check_loss(np.array([log_odds]), self.checkpoint.model.recent)
        return None

    def learn(self, chunks: Iterable[Chunk], labels: Table, weights: Floats) -> None:
        """All the records or, if one is bad, none."""
        _check_weights(weights)
        with self.lock:
            for batch in self._decoded(chunks, weights == 0):
                rows = batch.records["place"] - 1
                batch.records["label"], batch.records["weight"] = labels[rows], weights[rows]
                self.engine.learn(batch)
                self._has_begun |= len(batch.accepted()) > 0
            self.checkpoint.zero_weight += int(np.count_nonzero(weights == 0))

    def learn_matrix(
        self,
        columns: MatrixColumns,
        matrix: Any,
        rows: Integers,
        labels: Table,
        weights: Floats | None,
        pass_number: int,
    ) -> None:
        _check_weights(weights)
        with self.lock:
            columns.learn(
                self.engine, matrix, rows if weights is None else rows[weights[rows] > 0], labels, weights, pass_number
            )

    def snapshot(self) -> Checkpoint:
        """A copy that later learning leaves alone."""
        with self.lock:
            if "decoder" in vars(self):
                self.decoder.settle()
                self.checkpoint.description = self.decoder.description()
            return replace(self.checkpoint, model=self.checkpoint.model.copy())

    @cached_property
    def _one_record(self) -> OneRecord:
        return OneRecord(self.decoder, self.engine)

    def _decoded(self, chunks: Iterable[Chunk], is_weightless: Table) -> list[Batch]:
        known, batches = len(self.decoder.fields), []
        try:
            for scanned in (part for chunk in chunks for part in self.decoder.scan(chunk)):
                scanned.records["cause"][is_weightless[scanned.records["place"] - 1]] = ZERO_WEIGHT
                for batch in self.decoder.finish(scanned):
                    raise_rejects(batch)
                    batches.append(batch)
        except Refusal:
            self.decoder.forget_fields_from(known)
            raise
        return batches


def save(checkpoint: Checkpoint, path: FilePath, label: str | None = None) -> None:
    """Write a model that is in memory. `label` is the field in which the command will look for labels."""
    Engine(checkpoint.model, checkpoint.settings).check_finite()
    taken = {name.casefold() for name in checkpoint.description.kinds()}
    if label and label.casefold() in taken:
        raise Refusal(f"{label!r} is one of the model's features. Give the label field another name.")
    label = label or checkpoint.settings.label or "label"
    while label != checkpoint.settings.label and label.casefold() in taken:
        label += "_"
    checkpoint = replace(checkpoint, settings=replace(checkpoint.settings, label=label))
    with CheckpointWriter(location(path)) as writer:
        writer.read()  # refuses a file that is something else
        writer.make_way_for(checkpoint)
        writer.save(checkpoint)


def unpickled(kind: Callable[[Checkpoint], Any], checkpoint: Checkpoint) -> Any:
    """joblib may hand the arrays back mapped read-only."""
    return kind(replace(checkpoint, model=checkpoint.model.copy()))


def _check_weights(weights: Floats | None) -> None:
    if weights is not None and not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise Refusal(f"A record's weight must be from 0 to {MAX_WEIGHT:,.0f}.")
