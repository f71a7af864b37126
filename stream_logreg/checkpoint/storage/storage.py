"""All that differs between a local folder and an object store."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar, NamedTuple

from stream_logreg.native.arrays import Bytes
from stream_logreg.stores.objects import ObjectPath

LOCK_SUFFIX = ".lock"
HEAD_BYTES = 160  # a checkpoint's format, version and checksum lie within them


class Tensors(NamedTuple):
    """A safetensors file that is open."""

    metadata: dict[str, str]
    read: Callable[[], dict[str, Bytes]]


class NotTensors(Exception):
    def __init__(self, head: bytes) -> None:
        self.head = head


class Storage[File: (Path, ObjectPath)](ABC):
    """Of one checkpoint, which is at `path`. A reader makes one when it likes; a writer keeps the one that it holds."""

    seconds_between_looks: ClassVar[float]  # for whatever polls
    has_locks: ClassVar[bool]  # or else another writer may come between any two steps

    def __init__(self, path: File) -> None:
        self.path: File = path

    @abstractmethod
    def hold(self) -> AbstractContextManager[None]:
        """Be the one writer, from before the checkpoint is read until its last save. Use `path` as it is from now."""

    @abstractmethod
    def check_is_held(self) -> None:
        """Refuses if another writer has saved meanwhile."""

    @abstractmethod
    def open(self) -> AbstractContextManager[Tensors]:
        """Raises FileNotFoundError or NotTensors."""

    @abstractmethod
    def replace(self, file: File, *parts: bytes | memoryview) -> None:
        """A crash at any step leaves the old file or the new one, whole."""

    @abstractmethod
    def link(self, new: File, existing: File) -> None:
        """Give a file a second name, which keeps this content when the first is replaced."""

    @abstractmethod
    def make_folder(self, folder: File) -> None: ...

    @abstractmethod
    def move_folder(self, folder: File, new: File) -> None:
        """Over whatever is there."""

    @abstractmethod
    def is_short_of_room(self, history: File) -> bool:
        """Whether the next save might not fit, to go by the checkpoint and those in this folder."""

    @abstractmethod
    def stamp(self, file: File) -> object:
        """It changes whenever the file does. None if there is none."""

    @abstractmethod
    def write_report(self, file: File, content: bytes) -> None:
        """A newer report will come, so this waits for neither a disk nor a store that is away."""

    @abstractmethod
    def read_report(self, file: File) -> bytes: ...
