"""From a JSON key or list index to its field, such as `user.plan` or `v[2]`.

Records mostly repeat one key order, so each field remembers which came next, and the guess costs one comparison.
A Path is a field and, for a name that found no room in the field table, that name's span in the data; its field is
then the nearest ancestor that has a row.
"""

from stream_logreg.formats.json_strings import read_string
from stream_logreg.native.jit import inline, rare
from stream_logreg.native.machine import byte_at, item
from stream_logreg.native.spans import QUOTE, copy_bytes, same_bytes, write_integer
from stream_logreg.records.causes import LONG_NAME
from stream_logreg.records.chunk import Bytes
from stream_logreg.records.fields import ROOT, FieldArrays, meet_field
from stream_logreg.records.limits import MAX_NAME_BYTES

Path = tuple[int, int, int]  # field, loose start, loose length

_DOT, _OPEN, _CLOSE = b".[]"


@inline
def key_path(
    data: Bytes, opening: int, end: int, top: int, fields: FieldArrays, parent: Path, previous: int
) -> tuple[Path, int]:
    """The path of the key at `opening`, and what follows the key, or minus a cause."""
    guess = _guess(fields, parent, previous)
    after = past_key(data, opening, end, fields, guess, parent[0])
    if after:
        return (guess, 0, 0), after
    return _look_up_key(data, opening, end, top, fields, parent, previous)


@inline
def past_key(data: Bytes, opening: int, end: int, fields: FieldArrays, guess: int, parent: int) -> int:
    """What follows the key at `opening` if it is the guessed field's, and otherwise 0."""
    row = item(fields[0], guess)
    length = row.name_length - row.leaf
    closing = opening + 1 + length
    if not guess or row.parent != parent or row.leaf < 0 or closing >= end or byte_at(data, closing) != QUOTE:
        return 0
    return closing + 1 if same_bytes(data, opening + 1, fields[1], row.name_start + row.leaf, length) else 0


@inline
def item_path(data: Bytes, index: int, top: int, fields: FieldArrays, parent: Path, previous: int) -> Path:
    guess = _guess(fields, parent, previous)
    if guess and fields[0][guess].parent == parent[0] and fields[0][guess].leaf == -1 - index:
        return guess, 0, 0
    return _look_up_item(data, index, top, fields, parent, previous)


@inline
def _guess(fields: FieldArrays, parent: Path, previous: int) -> int:
    if parent[2]:
        return 0
    return fields[0][previous].next if previous else fields[0][parent[0]].first_child


@rare
def _look_up_key(
    data: Bytes, opening: int, end: int, top: int, fields: FieldArrays, parent: Path, previous: int
) -> tuple[Path, int]:
    leaf = _write_name(data, top, fields, parent)
    if parent[0] != ROOT or parent[2]:
        data[leaf] = _DOT
        leaf += 1
    start, stop, after = read_string(data, opening, end, leaf)
    if after < 0 or leaf - top + stop - start > MAX_NAME_BYTES:
        return parent, after if after < 0 else -LONG_NAME
    name_end = copy_bytes(data, start, stop - start, data, leaf)
    path = _enter(data, top, name_end, fields, parent, previous, leaf - top)
    if start == leaf and not path[2]:
        fields[0][path[0]].parent = -1  # the key had escapes, so its raw bytes can't be compared with its name
    return path, after


@rare
def _look_up_item(data: Bytes, index: int, top: int, fields: FieldArrays, parent: Path, previous: int) -> Path:
    at = _write_name(data, top, fields, parent)
    data[at] = _OPEN
    at = write_integer(data, at + 1, index)
    data[at] = _CLOSE
    return _enter(data, top, at + 1, fields, parent, previous, -1 - index)


@rare
def _write_name(data: Bytes, top: int, fields: FieldArrays, path: Path) -> int:
    if path[2]:
        return copy_bytes(data, path[1], path[2], data, top)
    row = fields[0][path[0]]
    return copy_bytes(fields[1], row.name_start, row.name_length, data, top)


@rare
def _enter(data: Bytes, start: int, end: int, fields: FieldArrays, parent: Path, previous: int, leaf: int) -> Path:
    field = meet_field(fields, data, start, end - start)
    if field < 0:
        return parent[0], start, max(end - start, 1)
    rows = fields[0]
    if not parent[2]:
        rows[field].parent, rows[field].leaf = parent[0], leaf
        if previous:
            rows[previous].next = field
        else:
            rows[parent[0]].first_child = field
    return field, 0, 0
