"""A checkpoint in an object store, which has no locks. Each save is made on condition that no other came between."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.stores.objects import ObjectPath, Tag, patiently
from stream_logreg.stores.requests import OtherVersion

_CHECKSUM_BYTES = 160  # a checkpoint's checksum lies within them

_held: dict[ObjectPath, Tag | None] = {}  # the checkpoints that this process writes, as it last saw or left each


@contextmanager
def held(path: ObjectPath, probe: ObjectPath) -> Iterator[None]:
    """From before it is read until its last save."""
    if not path.name:
        raise Refusal(f"{path} is a folder. Name an object for the checkpoint.")
    if path in _held:
        raise _taken(path)
    _check_conditions(probe)
    _held[path] = path.tag()
    try:
        with patiently():
            yield
    finally:
        del _held[path]


def check_is_still_held(path: ObjectPath) -> None:
    """One that was deleted may be written again."""
    if path in _held and (tag := path.tag()) and tag["e_tag"] != (_held[path] or {}).get("e_tag"):
        raise _taken(path)


def write_object(path: ObjectPath, content: bytes) -> None:
    if path not in _held:
        return path.write_bytes(content)
    try:
        _held[path] = path.write_over(content, _held[path])
    except (OtherVersion, FileNotFoundError):
        # If an answer was lost, the request that was repeated has met its own first try.
        if tag := path.tag():
            with suppress(OtherVersion):
                if path.read_range(0, _CHECKSUM_BYTES, tag["e_tag"]) == content[:_CHECKSUM_BYTES]:
                    _held[path] = tag
                    return None
        elif _held[path]:
            _held[path] = None
            return write_object(path, content)
        raise _taken(path) from None


def copy_object(path: ObjectPath, new: ObjectPath) -> None:
    """A copy takes no condition, so it gets its name only once it is known not to be of another learner's save."""
    if path not in _held:
        return path.copy_to(new)
    temporary = new.with_name(f"{new.name}.{uuid.uuid4().hex}.tmp")
    try:
        path.copy_to(temporary)
        check_is_still_held(path)
        temporary.copy_to(new)
    finally:
        temporary.unlink()


def _check_conditions(probe: ObjectPath) -> None:
    probe.write_bytes(b"")
    for tag in (None, {"e_tag": '"0"', "version": "1"}):
        with suppress(OtherVersion):
            probe.write_over(b"", tag)
            raise Refusal(
                f"{probe.bucket} ignores conditional writes, so two learners could overwrite each other's saves. "
                "Upgrade the store, or keep the checkpoint on a disk."
            )


def _taken(path: ObjectPath) -> Refusal:
    return PassingRefusal(
        f"{path} is being written by another learner or command, so this one has stopped and overwritten nothing. "
        "Stop the other, or name another checkpoint."
    )
