"""Arguments that more than one command takes."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

import click
from click import option

from stream_logreg.durations import with_wait_in_seconds
from stream_logreg.errors import Refusal
from stream_logreg.settings import FORMATS, USUAL_POSITIVES, RunOptions, Settings
from stream_logreg.stores.objects import Location, location

Decorator = Callable[[Any], Any]


class CheckpointLocation(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return location(value)
        except Refusal as refusal:
            self.fail(str(refusal), param, ctx)


def many(name: str, metavar: str, text: str) -> Decorator:
    return option(name, metavar=metavar, multiple=True, help=text + " Repeatable.")


def flag(name: str, text: str) -> Decorator:
    """It is None unless it is given, so that a checkpoint's setting can stand."""
    return option(name, is_flag=True, default=None, help=text)


def _together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


def _share(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not 0 <= value <= 1:  # click's own range lets NaN through
        raise click.BadParameter("it must be from 0 to 1.")
    return value


checkpoint_file = click.argument("file", type=CheckpointLocation(), help="A checkpoint: a path, or s3://...")
source = click.argument(
    "source",
    type=click.Path(readable=False),
    help="A file, a folder, - for stdin, s3://bucket/prefix or kafka://host:9092/topic.",
)
as_json = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
threshold = option(
    "--threshold",
    default=0.5,
    show_default=True,
    callback=_share,
    metavar="P",
    help="The least probability that predicts 1.",
)

label = _together(
    option("--label", metavar="FIELD", help="The field to predict. Default: label."),
    many("--positive", "VALUE", f"A label that means 1. Default: {', '.join(USUAL_POSITIVES)}."),
    many("--negative", "VALUE", "A label that means 0. Default: the first other value."),
    many("--positive-when", "COND", "The label, as in rating>=4. Any other record is a negative."),
)
where = many("--where", "COND", "Use only these records: FIELD=VALUE, or with != < <= > >=.")
ignore = many("--ignore", "FIELD", "Leave a field out, along with those left out before.")
syntax = _together(
    option("--format", metavar="NAME", help=f"One of {', '.join(FORMATS)}. Default: detected."),
    flag("--no-header/--header", "Without a header, columns are 1, 2, ..."),
    option("--encoding", metavar="NAME", help="The text's encoding. Default: utf-8."),
    option("--decimal", metavar="MARK", help="The decimal mark, where that is in doubt."),
)

start = option("--from", "start", metavar="WHERE", help="Start a new topic at earliest, latest or a time.")
until_end = option("--until-end", is_flag=True, help="Stop at the topic's present end.")
kafka_config = option(
    "--kafka-config",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="A Kafka client properties file, for TLS and SASL.",
)
schemas = _together(
    option("--schema-registry", metavar="URL", help="Where a topic's Avro or Protobuf schemas are."),
    option("--schema", metavar="FILE", help="A topic's one schema: .avsc, or .proto[:Message]."),
)

join = _together(
    option("--labels", metavar="SOURCE", help="A file or topic of labels that come late."),
    many("--labels-where", "COND", "Use only these records of --labels."),
    option("--join-on", metavar="FIELD", help="The id that ties a label to its event, or A=B."),
    option("--wait", metavar="TIME", help="How long an event waits for its label."),
    option("--time", metavar="FIELD", help="A record's time, or A=B. Default: Kafka's timestamp."),
)


def run_options_among(given: dict[str, Any], checkpoint: Location | None = None) -> RunOptions:
    own = {each.name: given[each.name] for each in fields(RunOptions) if each.name in given}
    return replace(RunOptions(**own), checkpoint=checkpoint)


def settings_among(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a command's options that are Settings, and were given."""
    own = {each.name: given[each.name] for each in fields(Settings) if given.get(each.name) not in (None, ())}
    return with_wait_in_seconds({name: list(v) if isinstance(v, tuple) else v for name, v in own.items()})
