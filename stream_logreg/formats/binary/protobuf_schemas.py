"""A Protobuf schema, as protoc and Google's library parse it, to nodes of a plan."""

import base64
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stream_logreg.errors import Refusal, needing
from stream_logreg.formats.binary import protobuf_wire as wire
from stream_logreg.formats.binary.plan import Plan

_WRAPPERS = [f"{kind}Value" for kind in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")]
_KINDS = {
    f"google.protobuf.{name}": wire.WRAPPER for name in (*_WRAPPERS, "BytesValue", "Struct", "Value", "ListValue")
}
_KINDS |= {"google.protobuf.Timestamp": wire.TIMESTAMP, "google.protobuf.Duration": wire.DURATION}
_KINDS |= {"confluent.type.Decimal": wire.DECIMAL}
# A registry takes these as known, and does not give them out.
_CONFLUENT = {
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/meta.proto": """syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }"""
    + "".join(
        f"extend google.protobuf.{of}Options {{ Meta {name}_meta = 1088; }}"
        for of, name in {
            "File": "file",
            "Message": "message",
            "Field": "field",
            "Enum": "enum",
            "EnumValue": "enum_value",
        }.items()
    ),
}
_MAIN = "schema.proto"


def add_registered(plan: Plan, text: str, references: dict[str, str], origin: str) -> int:
    """Each text is a `.proto` file, or its descriptor in base64. Returns the file's node."""
    with needing("protobuf", "Protobuf"):
        from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
        from google.protobuf.message import DecodeError
    with tempfile.TemporaryDirectory() as name:
        folder, compiled = Path(name).resolve(), FileDescriptorSet()
        for path, each in (references | {_MAIN: text}).items():
            with suppress(ValueError, DecodeError):
                compiled.file.append(FileDescriptorProto.FromString(base64.b64decode(each, validate=True)))
                compiled.file[-1].name = path
                continue
            _write(folder, path, each, origin)
        imports = {name for file in compiled.file for name in file.dependency} - {file.name for file in compiled.file}
        if (folder / _MAIN).exists():
            files = _compiled([_MAIN], [folder], compiled, origin)
        else:
            files = [*(_compiled(sorted(imports), [folder], None, origin) if imports else []), *compiled.file]
    return _Types(plan, files, origin).file(_MAIN)


def add_file(plan: Plan, path: Path, message: str | None) -> tuple[int, int]:
    """From a `.proto` file or a set of descriptors. Returns the nodes of the file and of that message, or its first."""
    with needing("protobuf", "Protobuf"):
        from google.protobuf.descriptor_pb2 import FileDescriptorSet
        from google.protobuf.message import DecodeError
    if path.suffix == ".proto":  # its imports may be from its own folder, or from any above
        target = path.resolve()
        files = _compiled([target.name], list(target.parents), None, str(path))
    else:
        try:
            files = list(FileDescriptorSet.FromString(path.read_bytes()).file)
        except DecodeError:
            files = []
    if not files:
        raise Refusal(f"{path} is not a schema. Name an .avsc file, a .proto file or a set of Protobuf descriptors.")
    types = _Types(plan, files, str(path))
    return types.file(files[-1].name), types.named(files[-1].name, message)


def _write(folder: Path, name: str, text: str, origin: str) -> None:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder) or name.startswith(("-", "@")):
        raise Refusal(f"{origin} imports {name[:100]!r}, which is not a path within it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _compiled(names: list[str], folders: list[Path], given: Any, origin: str) -> list[Any]:
    """The descriptors of these files, each after those that it imports."""
    with needing("protobuf", "Protobuf"):
        import grpc_tools
        from google.protobuf.descriptor_pb2 import FileDescriptorSet
    common = find_spec("google.type")  # dates, money and so on
    with tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        for path, text in _CONFLUENT.items():
            _write(work, path, text, origin)
        folders = [*folders, work, Path(grpc_tools.__file__).with_name("_proto")]
        folders += [Path(each).parents[1] for each in (common and common.submodule_search_locations) or ()]
        (work / "given").write_bytes(given.SerializeToString() if given else b"")
        options = [*(f"--proto_path={folder}" for folder in folders), f"--descriptor_set_in={work / 'given'}"]
        options += ["--include_imports", f"--descriptor_set_out={work / 'out'}"]
        paths = [f"./{each}" if each.startswith(("-", "@")) else each for each in names]  # or they would be options
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options, *paths]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=folders[0])
        if done.returncode:
            why = next((line for line in done.stderr.splitlines() if re.match(r"\S+\.proto:", line)), done.stderr)
            raise Refusal(f"{origin} is not a whole Protobuf schema: {why[:200]}")
        return list(FileDescriptorSet.FromString((work / "out").read_bytes()).file)


class _Types:
    def __init__(self, plan: Plan, files: list[Any], origin: str) -> None:
        from google.protobuf.descriptor_pool import DescriptorPool

        self._plan, self._pool, self._origin, self._nodes = plan, DescriptorPool(), origin, dict[str, int]()
        self._files = {file.name: file for file in files}
        try:
            for file in self._files.values():
                self._pool.Add(file)
        except TypeError as error:
            raise Refusal(f"{origin} is not a whole Protobuf schema: {str(error)[:200]}") from error

    def file(self, name: str) -> int:
        by_name = self._pool.FindFileByName(name).message_types_by_name
        messages = [by_name[each.name] for each in self._files[name].message_type]
        return self._plan.add(wire.OBJECT, nested=self._list(messages))

    def named(self, file: str, name: str | None) -> int:
        own = self._files[file]
        for each in [name, f"{own.package}.{name}"] if name else [f"{own.package}.{m.name}" for m in own.message_type]:
            with suppress(KeyError):
                return self._message(self._pool.FindMessageTypeByName(each.lstrip(".")))
        raise Refusal(f"{self._origin} has no message {name or 'at all'}.")

    def _list(self, messages: list[Any]) -> int:
        members = [("", {"node": self._message(each)}) for each in messages]
        return self._plan.give_members(self._plan.add(wire.SYMBOLS), members)

    def _message(self, message: Any) -> int:
        if message.full_name not in self._nodes:
            is_entry = message.GetOptions().map_entry
            kind = wire.MAP_ENTRY if is_entry else _KINDS.get(message.full_name, wire.OBJECT)
            node = self._nodes[message.full_name] = self._plan.add(kind if message.fields else wire.OBJECT)
            self._plan.give_members(node, [(field.name, self._field(field, is_entry)) for field in message.fields])
            self._plan.nodes[node]["nested"] = self._list(list(message.nested_types))
        return self._nodes[message.full_name]

    def _field(self, field: Any, is_in_entry: bool) -> dict[str, int]:
        mode = wire.OPTIONAL if field.has_presence and not is_in_entry else wire.IMPLICIT
        if field.is_repeated:
            mode = wire.MAPPED if field.message_type and field.message_type.GetOptions().map_entry else wire.REPEATED
        if field.message_type:
            node = self._message(field.message_type)
        else:
            node = self._enum(field.enum_type) if field.enum_type else 0
        choice = field.containing_oneof  # an optional field is alone in one
        oneof = choice.index + 1 if choice and len(choice.fields) > 1 else 0
        tag = wire.usual_tag(field.number, field.type) * (mode < wire.REPEATED and not oneof)
        return {"number": field.number, "kind": field.type, "mode": mode, "node": node, "oneof": oneof, "tag": tag}

    def _enum(self, enum: Any) -> int:
        node = self._plan.add(wire.NULL if enum.full_name == "google.protobuf.NullValue" else wire.SYMBOLS)
        return self._plan.give_members(node, [(value.name, {"number": value.number}) for value in enum.values])
