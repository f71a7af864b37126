"""The checkpoint's file format: safetensors, with a version and a checksum. See docs/checkpoint.md."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError, safe_open

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.migration import migrated
from stream_logreg.checkpoint.paths import HISTORY, beside, check_is_supported, replace_file
from stream_logreg.checkpoint.positions import StoredPosition
from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.native.arrays import Bytes
from stream_logreg.settings import Settings
from stream_logreg.stores.objects import Location, ObjectPath

FORMAT, VERSION = "stream-logreg", 2
_STATE, _MARK, _HEAD_BYTES = "state", f'"{FORMAT}"'.encode(), 128


def write_checkpoint(path: Location, checkpoint: Checkpoint) -> None:
    tensors: dict[str, Bytes] = {}
    positions = {key: position.stored() for key, position in checkpoint.positions.items()}
    stored = replace(checkpoint, model=checkpoint.model.trimmed(), positions=positions)
    # Not msgspec's own JSON, which refuses the file names that are not UTF-8.
    text = json.dumps(msgspec.to_builtins(stored, enc_hook=lambda array: _set_aside(array, tensors)))
    tensors[_STATE] = np.frombuffer(text.encode(), np.uint8)
    try:
        replace_file(path, _header(tensors), *(tensor.data for tensor in tensors.values()))
    except OSError as error:
        raise Refusal(
            f"Could not save {path}: {error.strerror}. The last good checkpoint is unchanged; "
            "put that right, and run the same command again."
        ) from error


def read_checkpoint(path: Location) -> Checkpoint:
    version, tensors = _read_tensors(path)
    state = json.loads(tensors[_STATE].tobytes(), object_hook=lambda value: _put_back(value, tensors))
    if version < VERSION:
        state = migrated(state, version)
    try:
        for known, given in ((Checkpoint, state), (Settings, state["settings"])):
            if unknown := given.keys() - {each.name for each in fields(known)}:
                raise msgspec.ValidationError(f"there is no {min(unknown)!r} here")
        checkpoint = _converted(state | {"positions": {}}, Checkpoint)
        checkpoint.positions = _converted(state["positions"], dict[str, StoredPosition])
    except msgspec.ValidationError as error:
        raise Refusal(
            f"{path} has something that this release does not know: {error}. Upgrade stream-logreg."
        ) from error
    return checkpoint


def _converted(value: Any, kind: Any) -> Any:
    return msgspec.convert(value, kind, str_keys=True, dec_hook=lambda _, array: array)


def _header(tensors: dict[str, Bytes]) -> bytes:
    """The library's writer would leave a temporary file with a random name behind at each crash."""
    header: dict[str, Any] = {
        "__metadata__": {"format": FORMAT, "version": str(VERSION), "checksum": _checksum(tensors, VERSION)}
    }
    offset = 0
    for name, tensor in tensors.items():
        header[name] = {"dtype": "U8", "shape": [len(tensor)], "data_offsets": [offset, offset + len(tensor)]}
        offset += len(tensor)
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text


def _read_tensors(path: Location) -> tuple[int, dict[str, Bytes]]:
    """And the format's version."""
    check_is_supported(path)
    if not (path.is_file() if isinstance(path, Path) else path.exists()):
        raise _absent(path)
    with _opened(path) as (metadata, read):
        if metadata.get("format") != FORMAT:
            raise _unreadable(path, b"")
        version = metadata.get("version", "")
        if version.isdecimal() and int(version) > VERSION:
            raise Refusal(f"{path} has the newer format version {version}; this is {VERSION}. Upgrade stream-logreg.")
        tensors = read()
    if version not in map(str, range(1, VERSION + 1)) or metadata.get("checksum") != _checksum(tensors, int(version)):
        raise _unreadable(path, _MARK)
    return int(version), tensors


@contextmanager
def _opened(path: Location) -> Iterator[tuple[dict[str, str], Callable[[], dict[str, Bytes]]]]:
    """Its metadata, and a way to read its tensors."""
    try:
        if isinstance(path, ObjectPath):
            head = path.read_bytes()
            tensors = safetensors.numpy.load(head)
            yield json.loads(head[8 : 8 + int.from_bytes(head[:8], "little")]).get("__metadata__", {}), lambda: tensors
            return
        with path.open("rb") as raw:
            head = raw.read(_HEAD_BYTES)
        # A mapped file would kill the process if someone copied another over it.
        with safe_open(path, "numpy", backend="pread") as file:
            yield file.metadata() or {}, lambda: {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise _unreadable(path, head) from error


def _unreadable(path: Location, head: bytes) -> Refusal:
    if _MARK in head[:_HEAD_BYTES]:
        return Refusal(f"{path} is damaged. `stream-logreg rollback {path}` restores an earlier one; or move it away.")
    return Refusal(f"{path} is not a stream-logreg checkpoint, and was left as it is. Name another file.")


def _absent(path: Location) -> Refusal:
    if any(beside(path, HISTORY).glob("*.ckpt")):
        return PassingRefusal(
            f"There is no checkpoint at {path}, but its history is there. A running learner will write it again. "
            f"Otherwise run `stream-logreg rollback {path}` before any learner starts, which would begin a new model."
        )
    return PassingRefusal(f"There is no checkpoint at {path}. `stream-logreg learn SOURCE -c {path}` makes one.")


def _checksum(tensors: dict[str, Bytes], version: int) -> str:
    """The version is its seed, so that a damaged version number is noticed too."""
    digest = xxhash.xxh3_128(seed=version - 1)
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype} {tensors[name].nbytes}\n".encode())
        digest.update(tensors[name].data)
    return digest.hexdigest()


def _set_aside(array: Any, tensors: dict[str, Bytes]) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    name = str(len(tensors))
    tensors[name] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return {"__tensor__": [name, np.lib.format.dtype_to_descr(array.dtype), array.shape]}


def _put_back(value: dict[str, Any], tensors: dict[str, Bytes]) -> Any:
    if not isinstance(value.get("__tensor__"), list):
        return value
    name, layout, shape = value["__tensor__"]
    if isinstance(layout, list):  # a structured array, in which nameless entries are padding
        layout = np.dtype([tuple(entry) for entry in layout if entry[0]], align=True)
    return tensors[name].view(layout).reshape(shape)
