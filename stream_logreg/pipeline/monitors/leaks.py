"""Fields that give the label away, as some records show."""

import numpy as np

from stream_logreg.native.arrays import Floats, Integers, Table
from stream_logreg.records.batch import Batch
from stream_logreg.records.readings import BIN, CROSS, GAP, HOUR, SLOPE, VALUE

_LEAST_OF_A_CLASS, _LEAST_OF_A_VALUE = 15, 5
_TELLING = 0.975  # the share of one class that a test picks out, less its share of the other
_SOME_OF_A_CLASS, _TIMES_AS_OFTEN = 0.05, 100  # for a field that gives only some records away


def leaking_fields(batch: Batch) -> Integers:
    """Fields that all but settle the label of every record, or of a fair share of one class."""
    labels, entries = batch.records["label"], batch.entries
    counts = np.bincount(labels, minlength=2)
    if counts.min() < _LEAST_OF_A_CLASS or not len(entries):
        return np.zeros(0, np.int64)
    rows = np.repeat(np.arange(len(batch)), batch.records["stop"] - batch.records["first"])
    fields, readings = entries["field"].astype(np.int64), entries["reading"].copy()
    size, is_own = int(fields.max()) + 1, ~np.isin(readings, (BIN, CROSS, GAP))
    have = _records_by_class(fields[is_own], rows[is_own], labels, size)
    shares = have / counts[:, None]
    is_leak = (abs(shares[1] - shares[0]) >= _TELLING) | _are_of_one_class(have, counts).any(axis=0)

    plain = np.flatnonzero(np.isin(readings, (SLOPE, VALUE, HOUR)))
    fields, keys, values, labels = fields[plain], entries["key"][plain], entries["value"][plain], labels[rows[plain]]
    is_single, is_number = np.bincount(fields, minlength=size) == have.sum(axis=0), readings[plain] == SLOPE
    # Each record of the rarer class counts for a test, and each of the other against it.
    rarer = int(counts[1] <= counts[0])
    votes = np.where(labels == rarer, 1 / counts[rarer], -1 / counts[1 - rarer])
    by_bound = _best_bounds(fields[is_number], values[is_number], votes[is_number], size)
    by_set = _best_sets(fields[~is_number], keys[~is_number], votes[~is_number], size)
    by_value = np.maximum(by_bound, by_set) >= _TELLING
    for label in {rarer, 1}:  # the usual outcome often has sound signs of its own
        unusual = _unlike_class(1 - label, fields, keys ^ values.view(np.int64), labels, size)
        by_value |= _are_of_one_class(unusual, counts)[label] & (shares[1 - label] >= _TELLING)
    return np.flatnonzero(is_leak | (is_single & by_value))


def _records_by_class(fields: Integers, rows: Integers, labels: Table, size: int) -> Integers:
    """How many records of each class have each field."""
    pairs = np.sort(rows * size + fields)
    rows, fields = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], size)
    return np.bincount(fields + np.int64(size) * labels[rows], minlength=2 * size).reshape(2, size)


def _unlike_class(label: int, fields: Integers, values: Integers, labels: Table, size: int) -> Integers:
    """The same for values other than one that this class has, which may be a filler such as 0 or `none`."""
    filler = np.zeros(size, np.int64)
    filler[fields[labels == label]] = values[labels == label]
    places = fields + size * labels.astype(np.int64)
    return np.bincount(places[values != filler[fields]], minlength=2 * size).reshape(2, size)


def _are_of_one_class(found: Integers, counts: Integers) -> Table:
    """For each class and field: something is fairly common there, and the other class all but never has it."""
    shares = found / counts[:, None]
    is_sure = shares * counts.min() >= np.minimum(_LEAST_OF_A_CLASS, counts.min() / 2)
    return is_sure & (shares >= _SOME_OF_A_CLASS) & (shares >= _TIMES_AS_OFTEN * shares[::-1])


def _best_bounds(fields: Integers, values: Floats, votes: Floats, size: int) -> Floats:
    order = np.lexsort((values, fields))
    fields, values, totals = fields[order], values[order], np.bincount(fields, votes, size)
    below = votes[order].cumsum() - (totals.cumsum() - totals)[fields]
    is_last = np.append((np.diff(values) != 0) | (np.diff(fields) != 0), True)[: len(fields)]
    best = np.zeros(size)
    np.maximum.at(best, fields[is_last], np.maximum(abs(below), abs(totals[fields] - below))[is_last])
    return best


def _best_sets(fields: Integers, keys: Integers, votes: Floats, size: int) -> Floats:
    """Of values that recur, since any label can be told by ids."""
    _, firsts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    sums = np.bincount(places, votes, len(counts)) * (counts >= _LEAST_OF_A_VALUE)
    return np.maximum(*(np.bincount(fields[firsts], np.maximum(side * sums, 0), size) for side in (1, -1)))
