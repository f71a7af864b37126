"""Hive partitions: folders such as `country=NG`, which give a field to every record inside."""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeVar
from urllib.parse import unquote

import xxhash

from stream_logreg.formats.format import Partition
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.source import Needs

Named = TypeVar("Named")  # anything whose `str` is a path

MOST_QUEUES = 32

_NULL = "__HIVE_DEFAULT_PARTITION__"
# The last words of the names of times, from the longest unit to the shortest.
_UNITS = ("date|dt|ds|time|timestamp|ts|year|yr|y", "quarter", "month|mo|m", "week", "day|d", "hour|hr|h", "minute|min")
_DATE = re.compile(r"\d{4}([-/])\d\d?(\1\d\d?([-T _][\d:.]+Z?)?)?")
_MONTHS = {name.lower(): at for names in (calendar.month_name, calendar.month_abbr) for at, name in enumerate(names)}


def partition_of(path: str) -> Partition:
    return _of_folder(path.rpartition("/")[0]) if "=" in path else ()


def are_apart(path: str, other: str) -> bool:
    """Whether two files hold different records even if their bytes are equal."""
    ours, theirs = dict(partition_of(path)), dict(partition_of(other))
    return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())


def fields_that_split(files: Iterable[Named]) -> frozenset[str]:
    pairs = {pair for file in files for pair in partition_of(str(file))}
    return frozenset(name for name, count in Counter(name.casefold() for name, _ in pairs).items() if count > 1)


def needed(files: Sequence[Named], needs: Needs, skipped: SkippedFiles) -> list[Named]:
    """Without those whose partition has no record that `--where` would keep."""
    kept = []
    for file in files:
        if needs.partition(partition_of(str(file))):
            kept.append(file)
        else:
            skipped.note(str(file), "outside --where")
    return kept


def periods_of(files: list[Named], in_turns: bool) -> Iterator[list[list[Named]]]:
    """In time order. A period's files are in queues, each to be read in order, and all of them in turns."""
    stretch: list[Named] = []
    for queues in _periods(files, in_turns):
        if len(queues) > 1:
            yield from [[stretch]] * bool(stretch) + [queues]
            stretch = []
        else:
            stretch += [file for queue in queues for file in queue]
    yield from [[stretch]] * bool(stretch)


def _periods(files: list[Named], in_turns: bool) -> Iterator[list[list[Named]]]:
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
