"""Each record's verdict, and the limits. A record past one is rejected, and its neighbours are untouched."""

MAX_RECORD_BYTES = 8 << 20
MAX_DEPTH = 64
MAX_RECORD_FEATURES = 200_000
MAX_NAME_BYTES = 4096
MAX_WEIGHT = 1e9

# Sound, but not to be learned. Only causes above ACCEPTED are rejects.
FILTERED = -2
ZERO_WEIGHT = -1
ACCEPTED = 0
BROKEN = 1
NOT_UTF8 = 2
WRONG_COLUMNS = 3
NO_LABEL = 4
UNKNOWN_LABEL = 5
INFINITE = 6
NOT_A_NUMBER = 7
BAD_WEIGHT = 8
TOO_LARGE = 9
TOO_DEEP = 10
TOO_MANY_FEATURES = 11
LONG_NAME = 12
NO_ID = 13
BAD_TIME = 14
NO_SCHEMA = 15
UNCLEAR_NUMBER = 16
UNCLEAR_ORDER = 17

# Not verdicts: a kernel ran out of room for cells or text, or for names, and is run again with more.
NO_ROOM, NO_ROOM_FOR_NAMES = 100, 101
# Nor is this: a date needs its field's order of day and month, which other records may show.
OPEN_ORDER = 102

# Checkpoints count rejects under these names.
NAMES = {
    BROKEN: "broken syntax",
    NOT_UTF8: "not UTF-8",
    WRONG_COLUMNS: "wrong number of columns",
    NO_LABEL: "missing label",
    UNKNOWN_LABEL: "unknown label",
    INFINITE: "infinite value",
    NOT_A_NUMBER: "not a number",
    BAD_WEIGHT: "bad weight",
    TOO_LARGE: "record too large",
    TOO_DEEP: "nested too deep",
    TOO_MANY_FEATURES: "too many features",
    LONG_NAME: "name too long",
    NO_ID: "missing id",
    BAD_TIME: "bad time",
    NO_SCHEMA: "unknown schema",
    UNCLEAR_NUMBER: "unclear number",
    UNCLEAR_ORDER: "unclear date",
}

# For whoever sent the record.
ADVICE = {
    UNCLEAR_NUMBER: "write it plainly, as in 2500 or 2.5, or settle a comma with --decimal",
    UNCLEAR_ORDER: "write it as in 2026-04-03, or learn with --date-order dmy or mdy",
}

# The options that would have the record read.
REMEDIES = {
    BROKEN: "--format or --schema",
    NOT_UTF8: "--encoding",
    NO_LABEL: "--label or, if no label means a negative, --positive-when FIELD=true",
    UNKNOWN_LABEL: "--positive and --negative, --positive-when or --where",
    INFINITE: "--ignore",
    NOT_A_NUMBER: "--ignore, or --category on a new model",
    UNCLEAR_NUMBER: "--decimal, --ignore, or --category on a new model",
    BAD_WEIGHT: "--weight",
    NO_SCHEMA: "--schema-registry or --schema",
    BAD_TIME: "--time or --date",
    TOO_MANY_FEATURES: "--ignore or --max-features",
    LONG_NAME: "--ignore or --text",
}
