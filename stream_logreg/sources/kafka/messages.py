"""Which format a topic's messages are in."""

from stream_logreg.formats.choice import message_format
from stream_logreg.formats.format import Format
from stream_logreg.settings import RunOptions, Settings
from stream_logreg.sources.kafka.properties import REGISTRY, read_properties


def topic_format(settings: Settings, run: RunOptions) -> Format:
    properties = read_properties(run.kafka_config)
    registry = run.schema_registry or properties.get(REGISTRY + "url")
    if not run.schema and (not registry or settings.format in ("vw", "libsvm")):
        return message_format(settings.format)
    from stream_logreg.formats.binary.messages import Registered, of_schema_file  # few runs need these kernels
    from stream_logreg.sources.kafka.registry import Registry

    return of_schema_file(run.schema) if run.schema else Registered(Registry(str(registry), properties))
