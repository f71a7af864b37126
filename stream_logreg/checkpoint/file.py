"""The checkpoint's file format: safetensors, with a version and a checksum. See docs/checkpoint.md."""

import json
from dataclasses import fields, replace
from typing import Any

import msgspec
import numpy as np
import xxhash

from stream_logreg.checkpoint.contents import Checkpoint
from stream_logreg.checkpoint.migration import migrated
from stream_logreg.checkpoint.paths import HISTORY, beside, storage_of
from stream_logreg.checkpoint.positions import StoredPosition
from stream_logreg.checkpoint.storage.storage import NotTensors, Storage
from stream_logreg.errors import PassingRefusal, Refusal
from stream_logreg.native.arrays import Bytes
from stream_logreg.settings import Settings
from stream_logreg.stores.objects import Location

FORMAT, VERSION = "stream-logreg", 2
_STATE, _MARK = "state", f'"{FORMAT}"'.encode()


def write_checkpoint(path: Location, checkpoint: Checkpoint, held: Storage[Any] | None = None) -> None:
    """A writer passes the storage that it holds."""
    tensors: dict[str, Bytes] = {}
    positions = {key: position.stored() for key, position in checkpoint.positions.items()}
    stored = replace(checkpoint, model=checkpoint.model.trimmed(), positions=positions)
    # Not msgspec's own JSON, which refuses the file names that are not UTF-8.
    text = json.dumps(msgspec.to_builtins(stored, enc_hook=lambda array: _set_aside(array, tensors)))
    tensors[_STATE] = np.frombuffer(text.encode(), np.uint8)
    try:
        (held or storage_of(path)).replace(path, _header(tensors), *(tensor.data for tensor in tensors.values()))
    except OSError as error:
        raise Refusal(
            f"Could not save {path}: {error.strerror}. The last good checkpoint is unchanged; "
            "put that right, and run the same command again."
        ) from error


def read_checkpoint(path: Location) -> Checkpoint:
    if not (checkpoint := read_if_any(path)):
        raise _absent(path)
    return checkpoint


def read_if_any(path: Location) -> Checkpoint | None:
    try:
        version, tensors = _read_tensors(path)
    except FileNotFoundError:
        return None
    except NotTensors as error:
        raise (_damaged(path) if _MARK in error.head else _foreign(path)) from error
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
    """The format's version, and the tensors once their checksum is found to match."""
    with storage_of(path).open() as (metadata, read):
        if metadata.get("format") != FORMAT:
            raise _foreign(path)
        version = metadata.get("version", "")
        if version.isdecimal() and int(version) > VERSION:
            raise Refusal(f"{path} has the newer format version {version}; this is {VERSION}. Upgrade stream-logreg.")
        tensors = read()
    if version not in map(str, range(1, VERSION + 1)) or metadata.get("checksum") != _checksum(tensors, int(version)):
        raise _damaged(path)
    return int(version), tensors


def _damaged(path: Location) -> Refusal:
    return Refusal(f"{path} is damaged. `stream-logreg rollback {path}` restores an earlier one; or move it away.")


def _foreign(path: Location) -> Refusal:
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
