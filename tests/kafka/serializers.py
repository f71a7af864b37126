"""confluent-kafka's own serializers, as functions from a record to a message."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, json_format, message_factory


def avro_serializer(registry, topic, schema, references=()):
    client, context = SchemaRegistryClient({"url": registry}), SerializationContext(topic, MessageField.VALUE)
    serializer = AvroSerializer(client, Schema(json.dumps(schema), "AVRO", list(references)), conf=_BY_TOPIC)
    return lambda record: serializer(record, context)


def message_class(files, name):
    """The last of the files, which are given by name and text, has it."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, path).write_text(text)
        options = ["-I.", "--include_imports", "--descriptor_set_out=out", path]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], cwd=folder, check=True)
        compiled = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
    return message_factory.GetMessages(compiled.file)[name]


def protobuf_serializer(registry, topic, kind):
    client, context = SchemaRegistryClient({"url": registry}), SerializationContext(topic, MessageField.VALUE)
    serializer = ProtobufSerializer(kind, client, _BY_TOPIC)
    return lambda record: serializer(json_format.ParseDict(record, kind()), context)


_BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
