"""The largest input that is read. A record past a limit is rejected, and its neighbours are untouched."""

MAX_RECORD_BYTES = 8 << 20
MAX_DEPTH = 64
MAX_RECORD_FEATURES = 200_000
MAX_NAME_BYTES = 4096
MAX_WEIGHT = 1e9
