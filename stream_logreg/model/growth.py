"""Making room in a model's arrays. Memory that is never written to costs nothing."""

import numpy as np

from stream_logreg.model.state import BY_SLOT, ModelState
from stream_logreg.native.arrays import Table, as_blocks

_CACHE_LINE = 64


def has_room(model: ModelState, features: int) -> bool:
    """A model that was read or copied has none, since it lacks room for a scale in each slot."""
    return model.size + features <= len(model.slots) <= len(model.scales)


def set_capacity(model: ModelState, capacity: int) -> None:
    """Copy what is in use into arrays for so many slots, any of which may come to need one more scale."""
    trimmed = model.trimmed()
    for name in {*BY_SLOT, "name_ends"} - (set() if len(model.penalties) else {"penalties"}):
        setattr(model, name, _lengthened(getattr(trimmed, name), capacity))
    model.scales = _lengthened(trimmed.scales, len(trimmed.scales) + capacity)


def make_room(model: ModelState, features: int, name_bytes: int, most_slots: int) -> None:
    if not has_room(model, features):
        set_capacity(model, max(min(max(4 * model.size, 1024), most_slots), model.size + features))
    names_end = model.name_ends[model.size - 1]
    if names_end + name_bytes > len(model.names) or not model.names.flags.writeable:
        model.names = _lengthened(model.names[:names_end], 2 * (names_end + name_bytes))


def _lengthened(array: Table, length: int) -> Table:
    """A longer copy, which starts on a cache line."""
    memory = np.zeros(length * array.itemsize + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    longer = memory[start : start + length * array.itemsize].view(array.dtype)
    as_blocks(longer)[: len(array)] = as_blocks(array)
    return longer
