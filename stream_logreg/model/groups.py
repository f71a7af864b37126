"""A group is the features of one reading of one field. They share a gain, and are measured from their mean weight.

Only a review makes groups or changes what they are. Until then a feature is in group 0, whose gain is always 1.
"""

import numpy as np

from stream_logreg.native.arrays import Integers, Table
from stream_logreg.records.readings import CODED, INTEGER, KNOT, OCTAVE, VALUE

NO_GROUP = 0
MOST_GROUPS = 1 << 16

# A number's group is followed by one for each reading of its curve.
CURVE = (OCTAVE, KNOT, INTEGER)
OCTAVES_ON, KNOTS_ON, INTEGERS_ON, AS_CODE = 1, 2, 4, 8  # in the number's `derives`

# Over the records that were studied. They add, so workers' can be pooled. Group 0 counts every record, and its v is
# their weights.
SUMS = (
    *("records", "terms"),  # since the last review
    # Of a curve or of pairs: e is y − p, h is p(1 − p), s is its part of the log-odds, and x the scaled number.
    *("h", "es", "ex", "hss", "hsx", "hxx"),
    # Of a number: with v for its value less `origin`, and t for the record's place in the stream.
    *("n", "v", "t", "vv", "vt", "tt", "rises", "falls"),
)

GROUP = np.dtype(
    [
        ("mean", "f4", 4),  # for each learner
        ("gain", "f4"),
        ("is_centred", "u1"),  # or else the mean stays 0
        ("derives", "u1"),
        ("thinning", "u1"),  # its values don't recur, so only one new key in 2 ** thinning gets a slot
        ("is_rising", "u1"),
        *((name, "f8") for name in ("low", "high", "knot_gap")),
        *((name, "u2") for name in ("field", "partner", "reading", "is_expected")),  # its field has "missing"
        ("number", "i8"),  # the key of the number that it belongs to, or 0
        ("retry_at", "i8"),  # for a reading that is off, in records learned
        ("share", "f8"),  # of the records, at the last review
        ("presence", "f8"),  # the same, from before any thinning
        ("gradients", "f8"),  # the gain's G
        ("part", "f8"),  # of the log-odds, while a record is studied
        ("last_studied", "i8"),
        *((name, "f8") for name in ("centred_on", "origin", "previous", *SUMS)),
    ],
    align=True,
)


def new_groups(count: int) -> Table:
    groups = np.zeros(count, GROUP)
    groups["gain"], groups["last_studied"] = 1, -1
    return groups


def group_keys(rows: Table) -> Integers:
    """Of groups or slots. A number that is read as a code goes with the field's other values."""
    readings = np.where(rows["reading"] == CODED, VALUE, rows["reading"]).astype(np.int64)
    return rows["field"] | rows["partner"].astype(np.int64) << 16 | readings << 32
