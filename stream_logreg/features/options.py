"""The options that name fields, as a table for kernels. An option also covers the fields inside the one it names."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from stream_logreg.features.fields import CATEGORY, DATE, NUMBER, TEXT
from stream_logreg.native.arrays import Bytes, Table
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.spans import hash_bytes
from stream_logreg.settings import HEADERS, KEY, Settings

# What an option says of its field.
(IS_LABEL, IS_WEIGHT, IS_KEPT, IS_IGNORED, IS_JOINED_ON, IS_TIME, IS_COPIED) = (1 << bit for bit in range(7))

OPTION = np.dtype(
    [
        ("key", "i8"),
        ("folded", "i8"),
        ("left_crosses", "i4"),
        ("right_crosses", "i4"),
        ("conditions", "i4"),
        ("roles", "i4"),
        ("kind", "i2"),  # that it pins
        ("is_met", "i2"),  # it has covered some name
    ]
)
_DOT, _BRACKET, _CLOSING = b".[]"


def option_table(settings: Settings, copied: str | None) -> tuple[list[str], Table]:
    """The names, and a row for each that lacks only its hashes. `copied` is a field to copy to the output."""
    names = list(dict.fromkeys([*settings.named_fields(), *[copied] * bool(copied)]))
    table = np.zeros(len(names), OPTION)
    rows = dict(zip(names, table, strict=True))
    (id_field, time_field), conditions = settings.join_fields(), settings.conditions
    asked_for = {*settings.only, *settings.pinned, *chain(*settings.crosses)}
    unasked = [name for name in envelope_fields(settings, copied) if name not in asked_for]
    of_label = [condition.field for condition in conditions[len(settings.where) :]]
    for bit, condition in enumerate(conditions):
        rows[condition.field]["conditions"] |= 1 << bit
    roles: dict[int, Sequence[str | None]] = {
        IS_LABEL: [settings.label],
        IS_WEIGHT: [settings.weight],
        IS_KEPT: settings.only,
        IS_IGNORED: [*settings.ignore, id_field, time_field, *of_label, *unasked],
        IS_JOINED_ON: [id_field],
        IS_TIME: [time_field],
        IS_COPIED: [copied],
    }
    for role, named in roles.items():
        for name in filter(None, named):
            rows[name]["roles"] |= role
    for kind, named in {
        NUMBER: settings.number,
        CATEGORY: settings.category,
        TEXT: settings.text,
        DATE: settings.date,
    }.items():
        for name in filter(None, named):
            rows[name]["kind"] = kind
    for bit, (left, right) in enumerate(settings.crosses):
        rows[left]["left_crosses"] |= 1 << bit
        rows[right]["right_crosses"] |= 1 << bit
    return list(filter(None, names)), table


def envelope_fields(settings: Settings, copied: str | None) -> list[str]:
    """The key and the headers that options name."""
    names = dict.fromkeys([*settings.named_fields(), copied or ""])
    return [name for name in names if name == KEY or name.startswith(HEADERS)]


@inline
def opens_part(byte: int) -> bool:
    """Whether a name's text before this byte names an object or a list."""
    return byte == _DOT or byte == _BRACKET  # noqa: SIM109


@rare
def take_options(binding: np.record, text: Bytes, start: int, end: int, is_folded: bool, options: Table) -> None:
    """Add to a binding what the options say of its name and of those round it."""
    for stop in range(start + 1, end + 1):
        if stop < end and not opens_part(text[stop]):
            continue
        key = hash_bytes(text, start, stop - start, 0)
        for number in range(len(options)):
            option = options[number]
            if key == (option.folded if is_folded else option.key):
                binding.roles |= option.roles & (-1 if stop == end else IS_KEPT | IS_IGNORED)
                binding.pinned, binding.is_named, option.is_met = option.kind or binding.pinned, stop == end, True
                binding.conditions |= option.conditions * (stop == end or text[end - 1] == _CLOSING)
                binding.left_crosses |= option.left_crosses
                binding.right_crosses |= option.right_crosses
