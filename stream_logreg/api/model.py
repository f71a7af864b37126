"""A learned model, for reading its weights and predicting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from stream_logreg.api.decoding import has_only_sparse_features
from stream_logreg.api.dicts import dict_batches
from stream_logreg.api.frames import column_names, is_frame
from stream_logreg.api.matrices import Columns
from stream_logreg.api.matrix_rows import is_sparse
from stream_logreg.api.one_record.kernel import PROBABILITY
from stream_logreg.api.resident import FilePath, Resident
from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.watch import read_to_score
from stream_logreg.errors import Refusal
from stream_logreg.features.report import listed
from stream_logreg.model.sigmoid import probabilities
from stream_logreg.records.chunk import Floats
from stream_logreg.records.fields import NUMBER

_CELLS_AT_ONCE = 1 << 20


def load(path: FilePath) -> "Model":
    """The model in a checkpoint as it is now. A learner may go on writing the file."""
    return Model(read_to_score(Path(path)))


class Model:
    """What `load` and `learn` return. It never changes, and may be pickled or shared between threads.

    Each method takes one dict, and returns one value, or many records, and returns an array. Those may be dicts,
    a pandas, Polars or Arrow frame, a NumPy array or a SciPy sparse matrix. The columns of an array or matrix are
    `fields`, unless `columns` names them. A record that the command would reject raises `Refusal`.

    >>> import stream_logreg
    >>> visits = [{"pages": 9, "from": "mail", "label": 1}, {"pages": 2, "from": "ad", "label": 0}] * 50
    >>> model = stream_logreg.learn(visits)
    >>> model.fields
    ['pages', 'from']
    >>> model.weights["from=mail"] > 0 > model.weights["from=ad"]
    True
    >>> model.predict_proba({"pages": 8, "from": "mail"}) > 0.9
    True
    >>> model.predict([{"pages": 8}, {"pages": 1}])
    array([ True, False])
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._resident = Resident(checkpoint, learning=False)
        self._columns: Columns | None = None
        self._namespaced = {kind for name, kind in checkpoint.kinds.items() if name and kind} == {"sparse"}

    def __repr__(self) -> str:
        model = self._resident.checkpoint.model
        return f"<stream_logreg.Model: {model.size - 1:,} features, {model.learned:,} records>"

    @cached_property
    def weights(self) -> dict[str, float]:
        """By name, in the data's own units, the most influential first."""
        return self._resident.checkpoint.weights().as_dict()["weights"]

    @cached_property
    def intercept(self) -> float:
        return self._resident.checkpoint.weights().intercept

    @property
    def fields(self) -> list[str]:
        """The fields that it learned from, in the order that it met them."""
        return [name for name, kind in self._resident.checkpoint.kinds.items() if name and kind]

    @property
    def summary(self) -> dict[str, Any]:
        """What `learn --json` prints: `learned`, `rejected`, `features`, `log_loss` and more."""
        return self._resident.checkpoint.summary()

    def predict(self, data: Any, columns: Sequence[str] | None = None, threshold: float = 0.5) -> Any:
        """True where the probability is at least `threshold`."""
        if not 0 <= threshold <= 1:
            raise Refusal("The threshold must be from 0 to 1.")
        return self.predict_proba(data, columns) >= threshold

    def predict_proba(self, data: Any, columns: Sequence[str] | None = None) -> Any:
        """The probability of the positive class."""
        if type(data) is dict and not self._namespaced:
            return self._resident.score_one(data, 0, PROBABILITY)
        chances = probabilities(self.log_odds(data, columns))
        return chances if chances.ndim else chances.item()

    def log_odds(self, data: Any, columns: Sequence[str] | None = None) -> Any:
        if self._namespaced:
            raise Refusal(
                "This model's features are in Vowpal Wabbit's namespaces, which only that format can name. "
                "Score such lines with `stream-logreg predict`."
            )
        if isinstance(data, (dict, Mapping)):
            return self._resident.score_one(data)
        if isinstance(data, Sequence) and len(data) and isinstance(data[0], list | tuple):
            data = np.array(data, object)
        if isinstance(data, np.ndarray) or is_sparse(data):
            return self._score_matrix(data, self._names(data, columns))
        if is_frame(data):
            self._check_familiar(column_names(data))
            return self._resident.score_frame(data)
        if isinstance(data, str | bytes) or hasattr(data, "dtype") or not isinstance(data, Iterable):
            raise Refusal(f"Pass a dict, dicts, a frame, an array or a sparse matrix, not a {type(data).__name__}.")
        return np.fromiter(map(self._resident.score_one, data, count()), np.float64)

    def save(self, path: FilePath) -> None:
        """Write a checkpoint that the command can open."""
        self._resident.save(path)

    def _names(self, matrix: Any, columns: Sequence[str] | None) -> list[str] | range:
        if matrix.ndim != 2:
            raise Refusal(f"An array needs a row for each record, but this one's shape is {matrix.shape}.")
        if columns is None and has_only_sparse_features(self._resident.checkpoint):
            first = 0 if "0" in self.weights else 1  # as scikit-learn reads a LIBSVM file
            return range(first, first + matrix.shape[1])
        names = self.fields if columns is None else [str(name) for name in columns]
        if len(names) != matrix.shape[1] or len(set(names)) < len(names):
            raise Refusal(
                f"The data has {matrix.shape[1]:,} columns, which should be: {listed(names)}. "
                "Name each one once in `columns`."
            )
        if columns is not None:
            self._check_familiar(names)
        return names

    def _score_matrix(self, matrix: Any, names: list[str] | range) -> Floats:
        resident, sparse = self._resident, has_only_sparse_features(self._resident.checkpoint)
        settings = resident.checkpoint.settings
        with resident.lock:
            if matrix.dtype.kind in "biuf" and not (settings.bins or settings.cross):
                if not (self._columns and self._columns.names == names):
                    self._columns = Columns(names, sparse) if sparse or self._are_numbers(names) else None
                if self._columns:
                    return resident.score_matrix(self._columns, matrix)
            return resident.score(dict_batches(_as_dicts(matrix, list(map(str, names)), sparse), resident.decoder))

    def _are_numbers(self, names: Iterable[Any]) -> bool:
        schema = self._resident.decoder.schema
        return bool((schema.fields.rows["use"][schema.add(names)] == NUMBER).all())

    def _check_familiar(self, names: list[str]) -> None:
        """Unknown columns are ignored, so without this the wrong frame would get the base rate for every row."""
        fields, given = self.fields, set(names)
        outermost = (field.replace("[", ".").partition(".")[0] for field in fields)
        if fields and given.isdisjoint(fields) and given.isdisjoint(outermost):
            raise Refusal(f"None of the columns ({listed(names, 5)}) is a field of the model ({listed(fields, 5)}).")


def _as_dicts(matrix: Any, names: list[str], skip_zeros: bool) -> Iterator[dict[str, Any]]:
    matrix, step = matrix.tocsr() if is_sparse(matrix) else matrix, max(_CELLS_AT_ONCE // max(len(names), 1), 1)
    for first in range(0, matrix.shape[0], step):
        part = matrix[first : first + step]
        for row in (part.toarray() if is_sparse(part) else part).tolist():
            yield {name: value for name, value in zip(names, row, strict=True) if not (skip_zeros and value == 0)}
