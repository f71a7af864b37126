"""Fields that give the label away, as some records show."""

import numpy as np

from stream_logreg.native.arrays import Floats, Integers
from stream_logreg.records.batch import Batch
from stream_logreg.records.readings import HOUR, SLOPE, VALUE

_LEAST_OF_A_CLASS, _LEAST_OF_A_VALUE = 15, 5
_TELLING = 0.975  # the share of one class that a test picks out, less its share of the other
_MOST_OF_A_CLASS = 0.5


def leaking_fields(batch: Batch) -> Integers:
    """One test of such a field all but settles the label: whether it is there, is above a bound, or is in a set."""
    labels, entries = batch.records["label"], batch.entries
    counts = np.bincount(labels, minlength=2)
    if counts.min() < _LEAST_OF_A_CLASS or not len(entries):
        return np.zeros(0, np.int64)
    rows = np.repeat(np.arange(len(batch)), batch.records["stop"] - batch.records["first"])
    is_plain = np.isin(entries["reading"], (SLOPE, VALUE, HOUR))
    fields, rows, size = entries["field"][is_plain].astype(np.int64), rows[is_plain], entries["field"].max() + 1
    pairs = np.unique(fields * len(batch) + rows)
    have = np.array([np.bincount(pairs // len(batch), labels[pairs % len(batch)] == each, size) for each in (0, 1)])
    is_single = np.bincount(fields, minlength=size) == have.sum(axis=0)

    # Each record of the rarer class counts for a test, and each of the other against it.
    rarer = int(counts[1] <= counts[0])
    votes = np.where(labels[rows] == rarer, 1 / counts[rarer], -1 / counts[1 - rarer])
    is_number = entries["reading"][is_plain] == SLOPE
    by_bound = _best_bounds(fields[is_number], entries["value"][is_plain][is_number], votes[is_number], size)
    by_set = _best_sets(fields[~is_number], entries["key"][is_plain][~is_number], votes[~is_number], size)
    shares = have / counts[:, None]
    is_given_by_presence = (have[1 - rarer] == 0) & (shares[rarer] >= _MOST_OF_A_CLASS)
    is_given_by_presence |= abs(shares[1] - shares[0]) >= _TELLING
    return np.flatnonzero(is_given_by_presence | (is_single & (np.maximum(by_bound, by_set) >= _TELLING)))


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
