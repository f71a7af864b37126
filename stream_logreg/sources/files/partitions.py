"""Hive partitions: folders such as `country=NG`, which give a field to every record inside."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby
from urllib.parse import unquote

import xxhash

from stream_logreg.errors import Refusal
from stream_logreg.formats.format import Partition
from stream_logreg.settings import Condition, Settings
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.source import Needs

MOST_QUEUES = 32

_NULL = "__HIVE_DEFAULT_PARTITION__"
# The last words of the names of times, from the longest unit to the shortest.
_UNITS = ("date|dt|ds|time|timestamp|ts|year|yr|y", "quarter", "month|mo|m", "week", "day|d", "hour|hr|h", "minute|min")
_DATE = re.compile(r"\d{4}([-/])\d\d?(\1\d\d?([-T _][\d:.]+Z?)?)?")
_MONTHS = {name.lower(): at for names in (calendar.month_name, calendar.month_abbr) for at, name in enumerate(names)}


class Order(Enum):
    """In which files are read."""

    BY_NAME = auto()
    BY_TIME = auto()
    IN_TURNS = auto()  # by time, and each time's partitions in turns, for a reader that mixes their records by rank


def partition_of(path: str) -> Partition:
    return _of_folder(path.rpartition("/")[0]) if "=" in path else ()


def are_apart(path: str, other: str) -> bool:
    """Whether two files hold different records even if their bytes are equal."""
    ours, theirs = dict(partition_of(path)), dict(partition_of(other))
    return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())


class LabelPartitions:
    """Mixing them in order won't do: whatever drifts within a file, such as an id, would then give the label away."""

    def __init__(self, settings: Settings) -> None:
        fields = [Condition.of(text).field for text in settings.positive_when] or [settings.label]
        self._fields, self._met = {field.casefold() for field in fields}, set[tuple[str, str]]()

    def are_among(self, files: Iterable[object]) -> bool:
        """Whether these files, with all that were given before, are partitioned by the label."""
        pairs = ((name.casefold(), value) for file in files for name, value in partition_of(str(file)))
        self._met.update(pair for pair in pairs if pair[0] in self._fields)
        return len(self._met) > len(dict(self._met))

    def refuse_to_follow(self, files: Iterable[object]) -> None:
        if self.are_among(files):
            raise Refusal("These files are partitioned by their label, so they must be shuffled. Leave out --follow.")


def needed[Named](files: Sequence[Named], needs: Needs, skipped: SkippedFiles) -> list[Named]:
    """Without those whose partition has no record that `--where` would keep."""
    kept = []
    for file in files:
        if needs.partition(partition_of(str(file))):
            kept.append(file)
        else:
            skipped.note(str(file), "outside --where")
    return kept


def periods_of[Named](files: list[Named], in_turns: bool) -> Iterator[list[list[Named]]]:
    """In time order. A period's files are in queues, each to be read in order, and all of them in turns."""
    for is_mixed, periods in groupby(_periods(files, in_turns), lambda queues: len(queues) > 1):
        alike = list(periods)
        yield from alike if is_mixed else [[[file for (queue,) in alike for file in queue]]]


def _periods[Named](files: list[Named], in_turns: bool) -> Iterator[list[list[Named]]]:
    for names, alike in groupby(files, lambda file: [name for name, _ in partition_of(str(file))]):
        partitions = defaultdict(list)
        for file in alike:
            partitions[partition_of(str(file))].append(file)
        units = {at: unit for at in range(len(names)) if (unit := _unit([each[at] for each in partitions])) is not None}
        times = sorted(units, key=units.__getitem__)
        periods = defaultdict(list)
        # By hash, so that the partitions of a long queue are not sorted by any of their values.
        for partition in sorted(partitions, key=_hash_of) if in_turns else partitions:
            periods[tuple(_numbers(partition[at][1]) for at in times)].append(partitions[partition])
        for _, own in sorted(periods.items()):
            count = min(len(own), MOST_QUEUES) if in_turns else 1
            yield [[file for each in own[at::count] for file in each] for at in range(count)]


def _hash_of(partition: Partition) -> int:
    return xxhash.xxh3_64_intdigest(ascii(partition).encode())


@lru_cache(maxsize=1 << 16)
def _of_folder(folder: str) -> Partition:
    pairs = (part.partition("=") for part in folder.split("/"))
    values = {unquote(name): unquote(value).strip() for name, sign, value in pairs if name and sign}
    return tuple((name, "" if value == _NULL else value) for name, value in values.items())


def _unit(pairs: list[tuple[str, str]]) -> int | None:
    """Of a field that holds a time or a part of one, given its name and each of its values."""
    words, values = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", pairs[0][0]), [value for _, value in pairs if value]
    if all(map(_DATE.fullmatch, values)):
        return 0
    if not words or "of" in map(str.lower, words) or not all(v.isdecimal() or v.lower() in _MONTHS for v in values):
        return None
    return next((at for at, names in enumerate(_UNITS) if re.fullmatch(names, words[-1], re.I)), None)


def _numbers(value: str) -> tuple[int, ...]:
    return (_MONTHS[value.lower()],) if value.lower() in _MONTHS else tuple(map(int, re.findall(r"\d+", value)))
