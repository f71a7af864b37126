"""A checkpoint in an object store, which has no locks. Each save is made on condition that no other came between."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import safetensors.numpy
from safetensors import SafetensorError

from stream_logreg.checkpoint.storage.storage import HEAD_BYTES, LOCK_SUFFIX, NotTensors, Storage, Tensors
from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.stores.objects import ObjectPath, Tag
from stream_logreg.stores.requests import PATIENTLY, OtherVersion


class ObjectStorage(Storage[ObjectPath]):
    seconds_between_looks, has_locks = 1.0, False  # a store charges for each request

    def __init__(self, path: ObjectPath) -> None:
        super().__init__(path)
        self._is_held = False
        self._tag: Tag | None = None  # of the checkpoint as its holder last saw or left it

    @contextmanager
    def hold(self) -> Iterator[None]:
        if not self.path.name:
            raise Refusal(f"{self.path} is a folder. Name an object for the checkpoint.")
        _check_conditions(self.path.with_name(self.path.name + LOCK_SUFFIX))
        self._is_held, self._tag = True, self.path.tag()
        self.path = self.path.with_patience(PATIENTLY)  # the store is known to be there, so wait out its restarts
        yield

    def check_is_held(self) -> None:
        """One that was deleted may be written again."""
        if self._is_held and (tag := self.path.tag()) and tag["e_tag"] != (self._tag or {}).get("e_tag"):
            raise self._taken()

    @contextmanager
    def open(self) -> Iterator[Tensors]:
        content = self.path.read_bytes()
        try:
            tensors = safetensors.numpy.load(content)
        except SafetensorError as error:
            raise NotTensors(content[:HEAD_BYTES]) from error
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        yield Tensors(header.get("__metadata__", {}), lambda: tensors)

    def replace(self, file: ObjectPath, *parts: bytes | memoryview) -> None:
        if self._is_held and file == self.path:
            self._save(b"".join(parts))
        else:
            file.write_bytes(b"".join(parts))

    def link(self, new: ObjectPath, existing: ObjectPath) -> None:
        """A copy takes no condition, so it gets its name only once it is known not to be of another learner's save."""
        if not (self._is_held and existing == self.path):
            return existing.copy_to(new)
        temporary = new.with_name(f"{new.name}.{uuid.uuid4().hex}.tmp")
        try:
            existing.copy_to(temporary)
            self.check_is_held()
            temporary.copy_to(new)
        finally:
            temporary.unlink()

    def make_folder(self, folder: ObjectPath) -> None:
        """A folder is only the start of its objects' keys."""

    def move_folder(self, folder: ObjectPath, new: ObjectPath) -> None:
        for old in new.glob("*"):
            old.unlink()
        for each in folder.glob("*"):
            each.copy_to(new / each.name)
            each.unlink()

    def is_short_of_room(self, history: ObjectPath) -> bool:
        return False

    def stamp(self, file: ObjectPath) -> object:
        return file.version()

    def write_report(self, file: ObjectPath, content: bytes) -> None:
        file.with_patience(0).write_bytes(content)

    def read_report(self, file: ObjectPath) -> bytes:
        return file.with_patience(0).read_bytes()

    def _save(self, content: bytes) -> None:
        try:
            self._tag = self.path.write_over(content, self._tag)
        except OtherVersion, FileNotFoundError:
            tag = self.path.tag()
            if tag and self._starts_like(content, tag):  # an answer was lost, and the second try met the first
                self._tag = tag
            elif self._tag and not tag:  # it was deleted
                self._tag = None
                self._save(content)
            else:
                raise self._taken() from None

    def _starts_like(self, content: bytes, tag: Tag) -> bool:
        with suppress(OtherVersion):
            return self.path.read_range(0, HEAD_BYTES, tag["e_tag"]) == content[:HEAD_BYTES]
        return False

    def _taken(self) -> Refusal:
        return PassingRefusal(
            f"{self.path} is being written by another learner or command, so this one has stopped and overwritten "
            "nothing. Stop the other, or name another checkpoint."
        )


def _check_conditions(probe: ObjectPath) -> None:
    probe.write_bytes(b"")
    for tag in (None, {"e_tag": '"0"', "version": "1"}):
        with suppress(OtherVersion):
            probe.write_over(b"", tag)
            raise Refusal(
                f"{probe.bucket} ignores conditional writes, so two learners could overwrite each other's saves. "
                "Upgrade the store, or keep the checkpoint on a disk."
            )
