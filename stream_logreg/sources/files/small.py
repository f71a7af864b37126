"""Which known file a small one is. Its content can't say, since another may be equal to it by chance."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice, pairwise
from pathlib import Path

from stream_logreg.formats.choice import ARCHIVE_SUFFIX
from stream_logreg.sources.files.content import Content
from stream_logreg.sources.files.partitions import partition_of
from stream_logreg.sources.files.position import FilePosition
from stream_logreg.sources.files.rotated_names import live_name

DISTINCTIVE_ROWS = 64
_DIFFERENT_LINES, _BYTES = 16, 60_000
_MOST_ASKED = 64  # thousands of files may have been written at one moment

Mark = tuple[str, Hashable]


def is_distinctive(text: bytes) -> bool:
    if len(text) >= _BYTES:
        return True
    lines = text.splitlines()
    return len(set(lines)) >= _DIFFERENT_LINES or sum(a != b for a, b in pairwise(lines)) >= DISTINCTIVE_ROWS


def path_of(place: FilePosition) -> str:
    return place.path or os.path.realpath(place.name)


def is_gone(place: FilePosition) -> bool:
    """From where it was. An object's time is too coarse to say that another is the same one, moved."""
    if place.etag:
        return False
    try:
        return place.written_at not in (None, Path(path_of(place)).stat().st_mtime_ns)
    except OSError:
        return True


class SmallFiles:
    def __init__(self) -> None:
        self._places: dict[str, FilePosition] = {}
        self._keys: dict[Mark, dict[str, None]] = defaultdict(dict)

    def record(self, key: str, place: FilePosition) -> None:
        for mark in _marks(self._places.pop(key)) if key in self._places else ():
            del self._keys[mark][key]
        if not place.is_distinctive:
            self._places[key] = place
            for mark in _marks(place):
                self._keys[mark][key] = None

    def that_may_be(self, content: Content) -> Iterator[str]:
        """The keys of those at its path, at the one that it is a rotated or compressed copy of, or moved away."""
        live = live_name(content.path)
        for path in dict.fromkeys([ARCHIVE_SUFFIX.sub("", content.path), live]):
            yield from self._keys.get(("path", path), ())
        marks: list[Mark] = [("partition", (content.written_at, partition_of(content.name)))]
        marks += [("time", content.written_at), ("time", None), ("name", content.name)]
        for mark in () if content.etag else marks + [("live", live)] * Path(live).exists():
            keys = self._keys.get(mark, {})
            for key in list(islice(keys, _MOST_ASKED)):
                if is_gone(self._places[key]):
                    yield key
                else:
                    keys[key] = keys.pop(key)  # to be asked last next time


def _marks(place: FilePosition) -> list[Mark]:
    path = ARCHIVE_SUFFIX.sub("", path_of(place))
    marks: list[Mark] = [("path", path), ("live", live_name(path)), ("time", place.written_at), ("name", place.name)]
    return [*marks, ("partition", (place.written_at, partition_of(place.name)))]
