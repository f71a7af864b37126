"""The ways in which a value becomes a feature. The numbers go into keys, and so are part of the checkpoint format."""

from functools import cache

# An entry's span is text in its batch's data.
SLOPE = 0  # age
VALUE = 1  # country=DE
WORD = 2  # title~word
NAMESPACED = 3  # user^age
BARE = 4  # the text alone

# An entry's `start` and `length` are codes.
BIN = 5  # the number's place in the record, and its bin
CROSS = 6  # the two parts' places in the record
GAP = 7  # the other time's field, and the bin of the hours between them
HOUR, WEEKDAY, MONTH = 8, 9, 10  # `length` says which

# The model makes these itself, and so they have no entries.
MISSING = 11
CODED = 12  # a number among codes, as a category
OCTAVE, KNOT, INTEGER = 13, 14, 15  # a number's curve: knots at powers of two, evenly spaced ones, and exact values

# Text again.
PAIR = 16  # title~two words
HOST, PATH, SUBPATH, QUERY, DOMAIN, NETWORK, SUBNET = range(17, 24)

# For people.
READING_NAMES = (
    *("slope", "value", "words", "features", "features", "bins", "cross", "gap", "hour", "weekday", "month"),
    *("missing", "value", "curve", "curve", "exact value", "word pairs"),
    *("host", "path", "subpath", "query", "domain", "network", "subnet"),
)

HALF_OCTAVES = 4096  # bins of each sign


def bin_name(code: int) -> str:
    """What follows a number's name."""
    is_negative, index = divmod(code, HALF_OCTAVES)
    low, high = _edge(index), _edge(index + 1)
    return " is 0" if not index else f" in (-{high}, -{low}]" if is_negative else f" in [{low}, {high})"


def split_bin_name(name: str) -> tuple[str, int]:
    """The number's name, and the bin. A slot from checkpoint version 1 has its bin nowhere else."""
    start = len(name) - len(" is 0") if name.endswith(" is 0") else name.rindex(" in ")
    return name[:start], _bins_by_name()[name[start:]]


@cache
def _bins_by_name() -> dict[str, int]:
    return {bin_name(code): code for code in reversed(range(2 * HALF_OCTAVES))}


def _edge(index: int) -> str:
    edge = "0" if index < 2 else "inf" if index >= HALF_OCTAVES - 2 else f"{2 ** (index / 2 - 1023):.3g}"
    return f"{float(edge):.0f}" if 1e3 <= float(edge) < 1e7 else edge
