"""Where a checkpoint and the files that belong with it are, and how any of them is replaced."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_logreg.checkpoint.objects import copy_object, write_object
from stream_logreg.errors import Refusal
from stream_logreg.settings import URL
from stream_logreg.stores.objects import Location, ObjectPath

# The suffixes of the files that belong with a checkpoint.
LOCK, HISTORY, REJECTS, LIVE, DAMAGED = "lock", "history", "rejects.jsonl", "live.json", "damaged"


def check_is_supported(path: Location) -> None:
    """The refusal does not repeat a URL, which may hold a password."""
    if isinstance(path, Path) and (url := URL.match(str(path))):
        raise Refusal(f"A checkpoint is a local file or is at s3://, gs:// or az://, and {url[1]}:// is not supported.")


def beside(path: Location, suffix: str) -> Location:
    """Such as `model.ckpt.lock`."""
    path = path.resolve()
    return path.with_name(f"{path.name}.{suffix}")


def seconds_between_looks(path: Location) -> float:
    """For whatever polls it or the files beside it. A store charges for each request."""
    return 1.0 if isinstance(path, ObjectPath) else 0.0


def read_if_there(path: Location) -> bytes:
    """Empty for a file that is missing or can't be read, which a store that does not answer can't say."""
    try:
        return path.read_bytes()
    except ConnectionError:
        raise
    except OSError:
        return b""


def make_folder(path: Location) -> None:
    if isinstance(path, Path):
        path.mkdir(exist_ok=True)


def replace_file(path: Location, *parts: bytes | memoryview) -> None:
    """A crash at any step leaves the old file or the new one, whole."""
    if isinstance(path, ObjectPath):
        write_object(path, b"".join(parts))
    else:
        with _replacing(path) as temporary, temporary.open("wb") as file:
            file.writelines(parts)


def link(new: Location, existing: Location) -> None:
    """Give a file a second name, which keeps this content when the first is replaced."""
    if isinstance(new, ObjectPath) or isinstance(existing, ObjectPath):
        return copy_object(existing, new)  # type: ignore[arg-type]
    new.unlink(missing_ok=True)
    try:
        new.hardlink_to(existing)
    except OSError:  # a file system without hard links
        with _replacing(new) as temporary:
            shutil.copy(existing, temporary)


def move_folder(folder: Location, new: Location) -> None:
    """Over whatever is there."""
    if isinstance(folder, ObjectPath) or isinstance(new, ObjectPath):
        for old in new.glob("*"):
            old.unlink()
        for each in folder.glob("*"):
            link(new / each.name, each)
            each.unlink()
    else:
        shutil.rmtree(new, ignore_errors=True)
        folder.rename(new)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. The name is fixed, so crashes leave one stray file at most; hold the lock."""
    temporary = path.with_name(path.name + ".tmp")
    try:
        # 1. Write a temporary file.
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        # 2. Get it on to the disk before it takes the name.
        _sync(temporary)
        # 3. Rename.
        temporary.replace(path)
        # 4. Get the rename on to the disk.
        _sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
