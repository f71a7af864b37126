"""Where a checkpoint and the files that belong with it are, and which storage has them."""

from typing import Any

from stream_logreg.checkpoint.storage.local import LocalStorage
from stream_logreg.checkpoint.storage.objects import ObjectStorage
from stream_logreg.checkpoint.storage.storage import Storage
from stream_logreg.errors import Refusal
from stream_logreg.settings import URL
from stream_logreg.stores.objects import Location, ObjectPath

# The suffixes of the files that belong with a checkpoint.
HISTORY, REJECTS, LIVE, DAMAGED = "history", "rejects.jsonl", "live.json", "damaged"


def storage_of(path: Location) -> Storage[Any]:
    """The refusal does not repeat a URL, which may hold a password."""
    if isinstance(path, ObjectPath):
        return ObjectStorage(path)
    if url := URL.match(path.as_posix()):
        raise Refusal(f"A checkpoint is a local file or is at s3://, gs:// or az://, and {url[1]}:// is not supported.")
    return LocalStorage(path)


def beside(path: Location, suffix: str) -> Location:
    """Such as `model.ckpt.history`."""
    path = path.resolve()
    return path.with_name(f"{path.name}.{suffix}")


def seconds_between_looks(path: Location) -> float:
    return storage_of(path).seconds_between_looks


def replace_file(path: Location, *parts: bytes | memoryview) -> None:
    """For a file beside a checkpoint, which needs no hold."""
    storage_of(path).replace(path, *parts)


def read_if_there(path: Location) -> bytes:
    """Empty for a file that is missing or can't be read, which a store that does not answer can't say."""
    try:
        return path.read_bytes()
    except ConnectionError:
        raise
    except OSError:
        return b""
