"""Against Google's library."""

import base64
import json
import random
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory
from google.protobuf.message import DecodeError

from stream_logreg.errors import Refusal
from stream_logreg.formats.binary.messages import of_schema_file
from stream_logreg.records import causes
from tests.formats.binary import as_json, cells_of, mutated
from tests.support import write

SCALARS = "double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes"
SCHEMA = (
    """syntax = "proto3"; package shop;
    import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
    import "google/protobuf/struct.proto"; import "google/protobuf/wrappers.proto"; import "parts/old.proto";
    message Order {
        enum Plan { FREE = 0; PAID = 5; }
        message Item { string sku = 2; optional int32 n = 1; repeated Plan plans = 3; }
        Plan plan = 100;
        repeated Item items = 101; Order parent = 102; Old old = 103;
        map<string, Item> by_name = 104; map<sint64, double> by_number = 105;
        map<bool, string> by_truth = 106;
        oneof payment { string card = 107; Item gift = 108; int64 points = 109; }
        google.protobuf.Timestamp at = 110; google.protobuf.Duration took = 111;
        google.protobuf.Struct extra = 112;
        google.protobuf.Int32Value age = 113; repeated google.protobuf.StringValue notes = 114;
    """
    + "".join(
        f"{kind} one_{kind} = {n + 1}; repeated {kind} many_{kind} = {n + 21};"
        for n, kind in enumerate(SCALARS.split())
    )
    + "} message Other { int32 x = 1; }"
    + "message Flat { "
    + "".join(f"{kind} f_{kind} = {3 * n + 1};" for n, kind in enumerate(SCALARS.split()))
    + "optional int64 o = 50; Order.Plan plan = 300; repeated int32 last = 301; }"
)
OLD = """syntax = "proto2"; message Old {
    optional int32 a = 1 [default = 7]; repeated int32 loose = 2;
    optional group Part = 3 { optional string b = 4; } }"""


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    (folder / "parts").mkdir()
    write(folder / "parts" / "old.proto", OLD)
    return write(folder / "order.proto", SCHEMA)


@pytest.fixture(scope="module")
def classes(schema):
    options = ["-I.", "--include_imports", "--descriptor_set_out=order.desc", "order.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], cwd=schema.parent, check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(schema.with_suffix(".desc").read_bytes()).file
    return message_factory.GetMessages(files)


@pytest.fixture(params=["Order", "Flat"])
def kind(request, classes):
    """The second mostly takes the short cut."""
    return classes[f"shop.{request.param}"]


def any_scalar(chance, field):
    kind = descriptor_pb2.FieldDescriptorProto.Type.Name(field.type)
    if kind[-2:] in ("32", "64"):
        bits, is_signed = int(kind[-2:]), not kind.startswith(("TYPE_U", "TYPE_FIXED"))
        return chance.getrandbits(bits) - is_signed * 2 ** (bits - 1) >> chance.choice([0, bits - 3])
    others = {
        "BOOL": chance.random() < 0.5,
        "STRING": chance.choice(["", "a", "é b"]),
        "ENUM": chance.choice([0, 5, 9]),
    }
    return (others | {"BYTES": chance.randbytes(chance.randrange(5))}).get(kind[5:], chance.gauss(0, 9))


def fill(chance, message, depth=3):
    name = message.DESCRIPTOR.name
    if name == "Struct":
        return message.update({"a": [1.5, None, "x", {"b": True}], "c": {"d": chance.random()}, "e": None})
    if name in ("Timestamp", "Duration"):
        return message.FromMilliseconds(chance.randrange(-(10**12), 10**12))
    for field in (field for field in message.DESCRIPTOR.fields if chance.random() < 0.4):
        inner, own = field.message_type, getattr(message, field.name)
        for _ in range(chance.randrange(4) if field.is_repeated else 1):
            if inner and inner.GetOptions().map_entry:
                key, value = any_scalar(chance, inner.fields[0]), inner.fields[1]
                fill(chance, own[key]) if value.message_type else own.update({key: any_scalar(chance, value)})
            elif inner and depth:
                fill(chance, own.add() if field.is_repeated else own, depth - 1)
            elif not inner:
                value = any_scalar(chance, field)
                own.append(value) if field.is_repeated else setattr(message, field.name, value)
    return message


def plain(value, field=None):
    """As Protobuf's JSON, but with defaults, with numbers and durations unquoted, and times as we spell them."""
    if field is not None and not field.message_type:
        if field.enum_type:
            return field.enum_type.values_by_number[value].name if value in field.enum_type.values_by_number else value
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value
    name = value.DESCRIPTOR.name
    if name == "Timestamp":
        text = value.ToJsonString().removesuffix("Z").removesuffix("T00:00:00")
        return text.rstrip("0") if "." in text else text
    if name == "Duration":
        return (value.seconds * 1e9 + value.nanos) / 1e9
    if name == "Struct" or name.endswith("Value"):
        return json_format.MessageToDict(value)
    found = {}
    for each in value.DESCRIPTOR.fields:
        own = getattr(value, each.name)
        if each.message_type and each.message_type.GetOptions().map_entry:
            found[each.name] = {
                json.loads(json.dumps({k: 0})).popitem()[0]: plain(own[k], each.message_type.fields[1]) for k in own
            }
        elif each.is_repeated:
            found[each.name] = [plain(item, each) for item in own]
        elif not each.has_presence or value.HasField(each.name):
            found[each.name] = plain(own, each)
    return found


def same(found, message):
    """A map's keys come in any order."""
    return isinstance(found, list) and sorted(found, key=lambda cell: cell[0]) == sorted(
        as_json([plain(message)])[0], key=lambda cell: cell[0]
    )


@pytest.mark.parametrize("suffix", [".proto", ".desc"])
def test_any_message_has_the_cells_of_its_json_even_when_two_are_merged(schema, kind, suffix):
    chance = random.Random(0)
    messages = [fill(chance, kind()).SerializeToString() for _ in range(400)]
    messages += [b"", *(a + b for a, b in zip(messages[:300], messages[1:], strict=False))]
    for message, found in zip(
        messages, cells_of(of_schema_file(f"{schema.with_suffix(suffix)}:{kind.__name__}"), messages), strict=True
    ):
        assert same(found, kind.FromString(message)), message


def test_a_mutated_message_is_rejected_or_read_as_google_reads_it(schema, kind):
    chance, outcomes = random.Random(1), []
    seeds = [fill(chance, kind(), 1).SerializeToString() for _ in range(50)]
    messages = [m for m in (mutated(chance, chance.choice(seeds)) for _ in range(6000)) if m[:1] != b"\0"]
    for message, found in zip(messages, cells_of(of_schema_file(f"{schema}:{kind.__name__}"), messages), strict=True):
        try:
            parsed = kind.FromString(message)
            is_finite = "Infinity" not in json.dumps(plain(parsed))
        except DecodeError:
            outcomes.append("both reject" if isinstance(found, int) else "only we accept")
        except ValueError, json_format.Error:  # a value that JSON lacks
            pass
        else:
            outcomes.append("both accept" if not is_finite or same(found, parsed) else "they differ")
            size = parsed.ByteSize()
            parsed.DiscardUnknownFields()  # Google's Python takes a map's entry with one for such a field itself
            assert outcomes[-1] == "both accept" or parsed.ByteSize() < size, message
    assert outcomes.count("they differ") < 10
    # We do not look inside a value that a later one replaces.
    assert (
        outcomes.count("only we accept") < 0.01 * outcomes.count("both reject") and outcomes.count("both accept") > 500
    )


def test_a_message_is_chosen_by_its_index_or_its_name(schema):
    prefix = b"\0\0\0\0\1"
    messages = [prefix + b"\2\2\x08\3", prefix + b"\4\0\0\x08\3", prefix + b"\2\6", prefix + b"\4\0"]
    expected = [[("x", 3, False)], [("n", 3, False)], causes.NO_SCHEMA, causes.BROKEN]
    assert cells_of(of_schema_file(str(schema)), messages) == expected
    assert cells_of(of_schema_file(f"{schema}:Other"), [b""]) == [[("x", 0, False)]]
    with pytest.raises(Refusal, match="no message Absent"):
        of_schema_file(f"{schema}:Absent")


@pytest.mark.parametrize(("levels", "is_too_deep"), [(63, False), (64, True)])
def test_the_limit_on_nesting(schema, classes, levels, is_too_deep):
    inner = message = classes["shop.Order"]()
    for _ in range(levels):
        inner = inner.parent
    inner.one_int32 = 1
    assert (cells_of(of_schema_file(str(schema)), [message.SerializeToString()]) == [causes.TOO_DEEP]) == is_too_deep


def test_confluents_and_googles_common_types(tmp_path):
    text = """syntax = "proto3"; import "confluent/type/decimal.proto"; import "confluent/meta.proto";
        import "google/type/date.proto";
        message M { confluent.type.Decimal price = 1 [(confluent.field_meta).doc = "x"]; google.type.Date day = 2; }"""
    format = of_schema_file(str(write(tmp_path / "m.proto", text)))
    assert cells_of(format, [b"\x0a\6\x0a\2\xfe\x0c\x18\2"]) == [[("price", -5.0, False)]]
    with pytest.raises(Refusal, match="not a whole Protobuf schema.*absent.proto"):
        of_schema_file(str(write(tmp_path / "m.proto", 'import "absent.proto";')))


def test_a_linked_schema_is_the_file_that_the_link_names(tmp_path):
    (folder := tmp_path / "versions").mkdir()
    write(folder / "order.proto", 'syntax = "proto3"; message M { int32 old = 1; }')
    target = write(folder / "order-2.proto", 'syntax = "proto3"; message M { int32 new = 1; }')
    (link := tmp_path / "order.proto").symlink_to(target)
    assert cells_of(of_schema_file(str(link)), [b"\x08\3"]) == [[("new", 3, False)]]


@pytest.mark.parametrize("start", [b"\n{", b"\n["])
def test_descriptors_that_begin_like_json_are_not_taken_for_avro(tmp_path, start):
    file = descriptor_pb2.FileDescriptorProto(name="m")
    file.message_type.add(name="M").field.add(name="x", number=1, type="TYPE_INT32", label="LABEL_OPTIONAL")
    file.name += "m" * (start[1] - file.ByteSize())
    (path := tmp_path / "m.binpb").write_bytes(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    assert path.read_bytes().startswith(start)
    assert cells_of(of_schema_file(str(path)), [b"\x08\3"]) == [[("x", 3, False)]]
