"""A checkpoint in a local folder. Each save is a rename, under a lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from safetensors import SafetensorError, safe_open

from stream_logreg.checkpoint.storage.storage import HEAD_BYTES, LOCK_SUFFIX, NotTensors, Storage, Tensors
from stream_logreg.checkpoint.storage.sync import sync_file, sync_folder
from stream_logreg.errors import Refusal
from stream_logreg.sources.files.stamp import stamp_of

_SAVES_OF_ROOM, _ROOM_FOR_SMALL_FILES = 2, 1 << 16


class LocalStorage(Storage[Path]):
    seconds_between_looks, has_locks = 0.0, True

    @contextmanager
    def hold(self) -> Iterator[None]:
        from stream_logreg.checkpoint.storage.lock import locked  # its library is slow to import, and readers need none

        if self.path.is_symlink():  # or a save would replace the link itself
            self.path = self.path.resolve()
        if self.path.exists() and not self.path.is_file():
            what = "a folder" if self.path.is_dir() else "a device or a pipe"
            raise Refusal(f"{self.path} is {what}. Name a file for the checkpoint.")
        with locked(self.path, self.path.with_name(self.path.name + LOCK_SUFFIX)):
            yield

    def check_is_held(self) -> None:
        """The lock sees to that."""

    @contextmanager
    def open(self) -> Iterator[Tensors]:
        if not self.path.is_file():  # opening a pipe would wait for ever
            raise FileNotFoundError(self.path)
        with self.path.open("rb") as raw:
            head = raw.read(HEAD_BYTES)
        try:
            # A mapped file would kill the process if someone copied another over it.
            with safe_open(self.path, "numpy", backend="pread") as file:
                names = file.keys()
                yield Tensors(file.metadata() or {}, lambda: {name: file.get_tensor(name) for name in names})
        except SafetensorError as error:
            raise NotTensors(head) from error

    def replace(self, file: Path, *parts: bytes | memoryview) -> None:
        with _replacing(file, mode_from=file) as new:
            new.writelines(parts)

    def link(self, new: Path, existing: Path) -> None:
        new.unlink(missing_ok=True)
        try:
            new.hardlink_to(existing)
        except OSError:  # a file system without hard links
            with existing.open("rb") as original, _replacing(new, mode_from=existing) as copy:
                shutil.copyfileobj(original, copy)

    def make_folder(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)

    def move_folder(self, folder: Path, new: Path) -> None:
        shutil.rmtree(new, ignore_errors=True)
        folder.rename(new)

    def is_short_of_room(self, history: Path) -> bool:
        size = max(file.stat().st_size for file in (self.path, *history.glob("*.ckpt")) if file.exists())
        return shutil.disk_usage(history).free < _SAVES_OF_ROOM * size + _ROOM_FOR_SMALL_FILES

    def stamp(self, file: Path) -> object:
        return stamp_of(file)

    def write_report(self, file: Path, content: bytes) -> None:
        _temporary_for(file).write_bytes(content)
        _temporary_for(file).replace(file)

    def read_report(self, file: Path) -> bytes:
        return file.read_bytes()


@contextmanager
def _replacing(path: Path, mode_from: Path) -> Iterator[BinaryIO]:
    temporary = _temporary_for(path)
    try:
        # 1. Write a temporary file, which is as private as the one that it replaces.
        temporary.unlink(missing_ok=True)  # one that a crash left may be read-only
        with temporary.open("wb") as file:
            if mode_from.exists():
                shutil.copymode(mode_from, temporary)
            yield file
            # 2. Get it on to the disk before it takes the name.
            file.flush()
            sync_file(file.fileno())
        # 3. Rename.
        temporary.replace(path)
        # 4. Get the rename on to the disk.
        sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _temporary_for(path: Path) -> Path:
    """The name is fixed, so crashes leave one stray file at most; hold the lock."""
    return path.with_name(path.name + ".tmp")
