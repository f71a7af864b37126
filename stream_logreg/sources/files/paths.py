"""Which files a command line means."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from stream_logreg.errors import Refusal
from stream_logreg.settings import URL
from stream_logreg.sources.files.content import STDIN, File
from stream_logreg.sources.files.skipped import SkippedFiles
from stream_logreg.sources.files.table_logs import (
    LOG_FOLDERS,
    refuse_if_table,
    refuse_tables_around,
    refuse_tables_listed,
)
from stream_logreg.stores.objects import Location, ObjectPath, Version, is_object

# In a folder, what the names of files and of folders rule out. `_id=7` is a partition.
_name = partial(re.compile, flags=re.I | re.S)
_ANY_NOT_DATA = {
    "hidden": _name(r"\..*"),
    "named with a leading _": _name(r"_[^=]*"),
    "a checkpoint": _name(r".*\.ckpt(\..*)?"),
}
_FILE_NOT_DATA = _ANY_NOT_DATA | {
    "notes": _name(r"(readme|licen[cs]e|notice|copying)([.-](txt|rst|html|pdf|mit|apache))*|.*\.md"),
    "a checksum or a lock": _name(r".*\.(crc|lock|md5|sha\d+)"),
    "still being written": _name(r".*\.(tmp|part)"),
}
_BESIDE = re.compile(r"(\.(lock|history|rejects\.jsonl|live\.json|damaged))?(\.old|\.tmp)?(/.*)?")  # a checkpoint
_TOPIC_WITHOUT_SCHEME = re.compile(r"[\w.-]+:\d+/[\w.-]+")


def data_files(sources: list[str], checkpoint: Location | None, skipped: SkippedFiles) -> list[File]:
    files = [file for source in sources for file in list_files(source, checkpoint, skipped)]
    if not files:
        raise Refusal(f"There are no data files in {sources[0]}.")
    if list(map(str, files)) != sources[:1]:  # one file that is named alone is surely meant
        refuse_tables_around(sources)
    return files


def list_files(source: str, checkpoint: Location | None, skipped: SkippedFiles) -> Sequence[File]:
    if is_object(source):
        return list_objects(ObjectPath.of(source), checkpoint, skipped)
    return list_local(source, checkpoint, skipped)


def list_objects(source: ObjectPath, checkpoint: Location | None, skipped: SkippedFiles) -> list[Version]:
    """An object itself, or the data files under a prefix, or those that a glob matches or matches a folder of."""
    key = source.key.strip("/")
    if source.name and (version := source.version()) and version.size:
        return [version]
    folder = re.sub(r"/?[^/]*[*?[].*", "", key, flags=re.S)
    pattern, found = _glob(key.removeprefix(folder).lstrip("/")), []
    start = len(str(source.with_key(folder))) + bool(folder)
    for version in (listed := source.with_key(folder).below()):
        inner = version.url[start:]
        if not (version.size and pattern.match(inner)) or (checkpoint and _is_beside(version.url, str(checkpoint))):
            continue  # an empty object may stand for a folder
        folders, _, name = inner.rpartition("/")
        if reason := _folders_ruled_out(folders) or _reason_in(name, _FILE_NOT_DATA):
            skipped.note(version.url, reason)
        else:
            found.append(version)
    refuse_tables_listed(listed, found)
    return sorted(found, key=lambda version: _natural_order(version.url))


def list_local(
    source: str, checkpoint: Location | None, skipped: SkippedFiles, folders: set[Path] | None = None
) -> list[str]:
    """A file itself, or a folder's data files at any depth, in the order that a person would sort their names.

    The folders that were looked in are added to `folders`.
    """
    path = Path(source)
    check_exists(source)
    if not path.is_dir() or source == STDIN:
        return [source]
    ours, met = checkpoint if isinstance(checkpoint, Path) else None, set[Path]()
    paths = sorted(_files_in(path, ours, skipped, met, None), key=_natural_order)
    if folders is not None:
        folders |= met
    return paths


def check_exists(source: str) -> None:
    if source == STDIN or Path(source).exists():
        return
    if url := URL.match(source):
        raise Refusal(
            f"{url[1]}:// is not a source that is read. "
            "Name a file, a folder, s3://bucket/prefix or kafka://host:port/topic."
        )
    topic = f" For a topic, write kafka://{source}." if _TOPIC_WITHOUT_SCHEME.fullmatch(source) else ""
    raise Refusal(f"There is no file or folder {source}.{topic}")


def _files_in(
    folder: Path, checkpoint: Path | None, skipped: SkippedFiles, met: set[Path], ruled_out: str | None
) -> Iterator[str]:
    """Links are followed, and each folder is entered once. `ruled_out` is why nothing in this one is data."""
    met.add(folder.resolve())
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    if not ruled_out:
        refuse_if_table(folder, [entry.name for entry in entries if entry.name in LOG_FOLDERS])
    for entry in entries:
        path = folder / entry.name
        if checkpoint and entry.name.startswith(checkpoint.name) and _is_ours(path, checkpoint):
            continue
        reason = ruled_out or _reason_in(entry.name, _ANY_NOT_DATA if entry.is_dir() else _FILE_NOT_DATA)
        if not entry.is_dir():
            if reason or not entry.is_file():
                skipped.note(str(path), reason or "not a regular file")
            else:
                yield str(path)
        elif path.resolve() in met:
            skipped.note(str(path), "a second link to a folder")
        elif reason and (entry.is_symlink() or not os.access(path, os.R_OK | os.X_OK)):
            skipped.note(str(path), reason)
        else:
            yield from _files_in(path, checkpoint, skipped, set() if reason else met, reason)


def _reason_in(name: str, patterns: dict[str, re.Pattern[str]]) -> str | None:
    return next((reason for reason, pattern in patterns.items() if pattern.fullmatch(name)), None)


@lru_cache(maxsize=1)
def _folders_ruled_out(folders: str) -> str | None:
    return next(filter(None, (_reason_in(name, _ANY_NOT_DATA) for name in folders.split("/"))), None)


def _glob(text: str) -> re.Pattern[str]:
    """Only `**` passes a slash."""
    marks = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/?|[*?]|\[!?\w[\w-]*\])", text)
    pieces = (marks.get(part, part.replace("!", "^")) if at % 2 else re.escape(part) for at, part in enumerate(parts))
    try:
        return re.compile("".join(pieces) + "(/|$)" * bool(text), re.S)
    except re.error as error:
        raise Refusal(f"{text!r} is not a glob: {error.msg}.") from None


def _is_ours(path: Path, checkpoint: Path) -> bool:
    return _is_beside(str(path.resolve()), str(checkpoint.resolve()))


def _is_beside(name: str, checkpoint: str) -> bool:
    return name.startswith(checkpoint) and bool(_BESIDE.fullmatch(name, len(checkpoint)))


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
