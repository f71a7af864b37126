"""The model as a scikit-learn classifier."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import _safe_indexing, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from stream_logreg.api.arguments import check_label_count, row_weights
from stream_logreg.api.matrices import MatrixColumns
from stream_logreg.api.matrix_rows import is_sparse
from stream_logreg.api.online import FilePath, OnlineModel, save
from stream_logreg.errors import Refusal
from stream_logreg.model.sigmoid import both_probabilities
from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.sources.memory.frames import frame_chunks, has_only_numbers, is_frame

_OPTIONS = ("alpha", "init", "scale", "l1", "l2", "positive_weight", "negative_rate")
_INPUT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}

_ORDER = "A weight of 2 is one double step, while a repeated row is two steps, the second from a changed model."
EXPECTED_FAILED_CHECKS = {f"check_sample_weight_equivalence_on_{kind}_data": _ORDER for kind in ("dense", "sparse")}


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """Binary logistic regression that learns one row at a time, scales its inputs and chooses its own steps.

    The parameters up to `negative_rate` are the options of `stream-logreg learn` with the same names. So `alpha` is
    a constant step, not a penalty. `passes`, `shuffle` and `random_state` are for `fit`; `partial_fit` learns each
    row once, in order. NaN is a missing value. A frame that has strings, categoricals or times is read as the command
    reads raw records, and then has `weights_` in place of `coef_`.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = LogisticRegression().fit(X[:400], y[:400])
    >>> model.score(X[400:], y[400:]) > 0.93
    True
    >>> model.partial_fit(X[400:], y[400:]).coef_.shape
    (1, 30)
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        init: float = 0.0,
        scale: str | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        positive_weight: float = 1.0,
        negative_rate: float = 1.0,
        class_weight: Any = None,
        passes: int = 1,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.alpha, self.init, self.scale, self.l1, self.l2 = alpha, init, scale, l1, l2
        self.positive_weight, self.negative_rate = positive_weight, negative_rate
        self.class_weight = class_weight
        self.passes, self.shuffle, self.random_state = passes, shuffle, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn every row `passes` times."""
        if not isinstance(self.passes, Integral) or self.passes < 1:
            raise Refusal("passes must be a whole number, 1 or more.")
        vars(self).pop("_online", None)
        X, y = self._validated_first(X, y)
        weights, random = _weights(sample_weight, len(y)), check_random_state(self.random_state)
        if weights is not None and not weights.any():
            raise Refusal("Every sample weight is zero, so there is nothing to learn.")
        self._start(X, y)
        try:
            labels = self._labels(y, X.shape[0])
            weights = self._by_class(labels, weights)
            learned = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
            for number in range(self.passes):
                rows = random.permutation(learned) if self.shuffle else learned
                self._learn(X, rows, labels, weights, number)
        except Exception:
            del self._online  # or it would count as fitted, and predict from what little it had learned
            raise
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn each row once, in order. The first call needs `classes` unless `y` has both."""
        if isinstance(self.class_weight, str):
            raise Refusal(
                "class_weight='balanced' needs all of y. For partial_fit, give each class's weight in a dict."
            )
        if not self.__sklearn_is_fitted__():
            X, y = self._validated_first(X, y)
            self._start(X, y if classes is None else np.asarray(classes))
        elif classes is not None and set(classes) != set(self.classes_):
            raise Refusal(f"`classes={classes}` is not the same as on the last call, which was {self.classes_}.")
        elif self._options() != self._started_with:
            raise Refusal("A parameter has changed since learning began. Call fit, or clone the estimator.")
        X = self._validated(X)
        labels, weights = self._labels(y, X.shape[0]), _weights(sample_weight, X.shape[0])
        self._learn(X, np.arange(len(labels)), labels, self._by_class(labels, weights), 0)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`."""
        check_is_fitted(self)
        X = self._validated(X)
        with self._online.lock:
            return self._columns.score(self._online.engine, X) if self._columns else self._online.predictor.of_frame(X)

    def predict_proba(self, X: Any) -> Floats:
        return both_probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Floats:
        log_odds = self.decision_function(X)
        return -np.logaddexp(0, np.column_stack([log_odds, -log_odds]))

    def predict(self, X: Any) -> Table:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    @property
    def coef_(self) -> Floats:
        """In the data's own units. Unless scaling is off, a value is first clipped to five spreads from its middle."""
        check_is_fitted(self)
        if not self._columns:
            raise AttributeError("A model of strings, categoricals or times has no coef_. Read weights_, by name.")
        checkpoint = self._online.checkpoint
        keys = checkpoint.model.keys[1 : checkpoint.model.size]
        _, columns, slots = np.intersect1d(self._columns.keys, keys, assume_unique=True, return_indices=True)
        coef = np.zeros((1, self.n_features_in_))
        coef[0, columns] = checkpoint.weights().values[slots + 1]
        return coef

    @property
    def weights_(self) -> dict[str, float]:
        """By name, the most influential first."""
        check_is_fitted(self)
        return self._online.snapshot().weights().by_name()

    @property
    def intercept_(self) -> Floats:
        check_is_fitted(self)
        return np.array([self._online.checkpoint.weights().intercept])

    def save(self, path: FilePath, label: str | None = None) -> None:
        """Write a checkpoint that the command can open. `label` names the label field in the command's sources."""
        check_is_fitted(self)
        save(self._online.snapshot(), path, label)

    def __sklearn_is_fitted__(self) -> bool:
        return "_online" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def _start(self, X: Any, y: Table) -> None:
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise Refusal(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise Refusal("y has only one class. fit needs both; partial_fit can be told both in `classes`.")
        width, self._started_with = X.shape[1], self._options()
        unnamed = range(1, width + 1) if is_sparse(X) else [f"x{column}" for column in range(width)]
        names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else unnamed
        self._columns = None if is_frame(X) else MatrixColumns(names, is_sparse(X))
        # So that the command reads these classes as labels.
        spelled = [] if self.classes_[1] == 1 else [str(value) for value in self.classes_]
        labels = {"negative": spelled[:1], "positive": spelled[1:]} if len({*map(str.lower, spelled)}) == 2 else {}
        # A matrix is learned with one weight for each column, so that `coef_` is the whole model.
        online = OnlineModel.new(self._started_with | labels | {"plain": bool(self._columns)})
        if self._columns:  # no column may be evicted
            online.checkpoint.take_options({"max_features": max(width, online.checkpoint.settings.max_features)})
            online.checkpoint.description = self._columns.description()
        self._online = online

    def _learn(self, X: Any, rows: Integers, labels: Table, weights: Floats | None, pass_number: int) -> None:
        if self._columns:
            return self._online.learn_matrix(self._columns, X, rows, labels, weights, pass_number)
        chunks = (replace(chunk, pass_number=pass_number) for chunk in frame_chunks(_safe_indexing(X, rows)))
        return self._online.learn(chunks, labels[rows], np.ones(len(rows)) if weights is None else weights[rows])

    def _by_class(self, labels: Table, weights: Floats | None) -> Floats | None:
        if self.class_weight is None:
            return weights
        y = self.classes_[labels.astype(np.intp)]
        of_classes = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        return of_classes[labels.astype(np.intp)] * (1.0 if weights is None else weights)

    def _validated_first(self, X: Any, y: Any) -> tuple[Any, Table]:
        """A frame of numbers becomes a matrix. Any other stays as it is."""
        if not is_frame(X) or has_only_numbers(X):
            return validate_data(self, X, y, **_INPUT)  # type: ignore[no-any-return]
        return validate_data(self, X, skip_check_array=True), column_or_1d(y, warn=True)

    def _validated(self, X: Any) -> Any:
        """scikit-learn's checks cost more than learning a hundred rows, so a plain matrix of floats skips them."""
        if not self._columns:
            if not is_frame(X):
                raise Refusal("This model was fitted on a frame of strings, categoricals or times. Pass such a frame.")
            return validate_data(self, X, reset=False, skip_check_array=True)
        is_matrix = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
        fits = is_matrix and X.dtype.kind == "f" and X.shape[1:] == (self.n_features_in_,) and X.shape[0]
        return X if fits and not hasattr(self, "feature_names_in_") else validate_data(self, X, reset=False, **_INPUT)

    def _labels(self, y: Any, count: int) -> Table:
        y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        check_label_count(len(y), count)
        positive = y == self.classes_[1]
        if not (known := positive | (y == self.classes_[0])).all():
            raise Refusal(f"y has the label {y[~known][0]}, which is not one of the classes {self.classes_}.")
        return positive


def _weights(sample_weight: Any, count: int) -> Floats | None:
    return None if sample_weight is None else row_weights(sample_weight, count)
