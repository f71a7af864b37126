"""Refusing Delta Lake, Hudi and Iceberg tables. Only a table's log says which of the files in its folder are in use."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from stream_logreg.errors import Refusal
from stream_logreg.stores.objects import Location, ObjectPath, Version, is_object

LOG_FOLDERS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata": "an Iceberg"}
_IN_A_LOG = re.compile(r"/(?:(_delta_log|\.hoodie)/|(metadata)/(?:v\d+|\d+-[\w-]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$)")


def refuse_if_table(folder: Location, logs: Iterable[str]) -> None:
    """`logs` are those of `LOG_FOLDERS` that are worth looking for."""
    for log in logs:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            inner = folder / log
            if any(map(_IN_A_LOG.search, map(str, inner.iterdir() if isinstance(inner, Path) else inner.below()))):
                raise _table(str(folder), log)


def refuse_tables_listed(listed: list[Version], data: list[Version]) -> None:
    """Given all the objects under a prefix, and those of them that would be read."""
    logs = {each.url[: at.start()]: at[1] or at[2] for each in listed if (at := _IN_A_LOG.search(each.url))}
    for folder, log in logs.items():
        if any(each.url.startswith(f"{folder}/") for each in data):
            raise _table(folder, log)


def refuse_tables_around(sources: list[str]) -> None:
    """Those that a listing would not show, since the sources are inside them."""
    for folder, may_be_iceberg in dict.fromkeys(each for source in sources for each in _folders_around(source)):
        refuse_if_table(folder, [log for log in LOG_FOLDERS if log != "metadata" or may_be_iceberg])


def _folders_around(source: str) -> list[tuple[Location, bool]]:
    """Each with whether the way to the source leads on through `data`. A link to a file is where it lies."""
    if is_object(source):
        url = ObjectPath.of(source)
        key = PurePosixPath(re.sub(r"[*?[].*", "*", url.key, flags=re.S))
        return [(url.with_key("/".join(each.parts[:-1])), each.name == "data") for each in (key, *key.parents)[:-1]]
    path = Path(source)
    path = path.resolve() if path.is_dir() else Path(os.path.realpath(path.parent), path.name)
    return [(each.parent, each.name == "data") for each in (path, *path.parents)[:-1]]


def _table(folder: str, log: str) -> Refusal:
    return Refusal(
        f"{folder} is {LOG_FOLDERS[log]} table. Its log is not read, and its files may hold rows that it has dropped.\n"
        "Export the table as plain Parquet to another folder, and name that."
    )
