"""Arguments that more than one command takes."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from stream_logreg.durations import with_wait_in_seconds
from stream_logreg.errors import Refusal
from stream_logreg.settings import FORMATS, USUAL_POSITIVES, RunOptions, Settings
from stream_logreg.stores.objects import Location, location


def checkpoint_location(text: str) -> Location:
    """Typer takes no unions, so what this parses is typed as Any. Its own message would repeat a URL's password."""
    try:
        return location(text)
    except Refusal as refusal:
        raise BadParameter(str(refusal)) from None


CheckpointFile = Annotated[
    Any, Argument(metavar="FILE", parser=checkpoint_location, help="A checkpoint: a path, or s3://...")
]
SourceName = Annotated[
    str,
    Argument(metavar="SOURCE", help="A file, a folder, - for stdin, s3://bucket/prefix or kafka://host:9092/topic."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def many(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text + " Repeatable.")


Label = Annotated[str | None, Option(metavar="FIELD", help="The field to predict. Default: label.")]
Positive = Annotated[list[str] | None, many("VALUE", f"A label that means 1. Default: {', '.join(USUAL_POSITIVES)}.")]
Negative = Annotated[list[str] | None, many("VALUE", "A label that means 0. Default: the first other value.")]
PositiveWhen = Annotated[list[str] | None, many("COND", "The label, as in rating>=4. Any other record is a negative.")]
Where = Annotated[list[str] | None, many("COND", "Use only these records: FIELD=VALUE, or with != < <= > >=.")]
Ignore = Annotated[list[str] | None, many("FIELD", "Leave a field out, along with those left out before.")]
FormatName = Annotated[str | None, Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}. Default: detected.")]
NoHeader = Annotated[bool | None, Option("--no-header/--header", help="Without a header, columns are 1, 2, ...")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text's encoding. Default: utf-8.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, where that is in doubt.")]


def _share(value: float) -> float:
    if not 0 <= value <= 1:
        raise BadParameter("it must be from 0 to 1.")
    return value


Threshold = Annotated[float, Option(callback=_share, metavar="P", help="The least probability that predicts 1.")]

Start = Annotated[
    str | None, Option("--from", metavar="WHERE", help="Start a new topic at earliest, latest or a time.")
]
UntilEnd = Annotated[bool, Option("--until-end", help="Stop at the topic's present end.")]
KafkaConfig = Annotated[Path | None, Option(metavar="FILE", help="A Kafka client properties file, for TLS and SASL.")]
SchemaRegistry = Annotated[str | None, Option(metavar="URL", help="Where a topic's Avro or Protobuf schemas are.")]
SchemaFile = Annotated[str | None, Option(metavar="FILE", help="A topic's one schema: .avsc, or .proto[:Message].")]

Labels = Annotated[str | None, Option(metavar="SOURCE", help="A file or topic of labels that come late.")]
LabelsWhere = Annotated[list[str] | None, many("COND", "Use only these records of --labels.")]
JoinOn = Annotated[str | None, Option(metavar="FIELD", help="The id that ties a label to its event, or A=B.")]
Wait = Annotated[str | None, Option(metavar="TIME", help="How long an event waits for its label.")]
Time = Annotated[str | None, Option(metavar="FIELD", help="A record's time, or A=B. Default: Kafka's timestamp.")]


def run_options_among(arguments: dict[str, Any], checkpoint: Location) -> RunOptions:
    given = {each.name: arguments[each.name] for each in fields(RunOptions) if each.name in arguments}
    return replace(RunOptions(**given), checkpoint=checkpoint)


def settings_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are Settings."""
    given = {each.name: arguments[each.name] for each in fields(Settings) if arguments.get(each.name) not in (None, [])}
    return with_wait_in_seconds(given)
