"""The `stream-logreg` command. Each subcommand imports what it needs when it runs, so the light ones start fast."""

import io
import logging
import os
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand

from stream_logreg.cli import (
    accept,
    demo,
    evaluate,
    export,
    fields,
    learn,
    predict,
    publish,
    report,
    rollback,
    seek,
    serve,
    status,
    weights,
)
from stream_logreg.cli.environment import options_from_environment
from stream_logreg.cli.terminal import MessageHandler
from stream_logreg.errors import Refusal, describe, may_pass
from stream_logreg.sinks.text import printable

_REFUSED, _CRASHED, _TRY_AGAIN = 1, 70, 75  # the last two as in sysexits.h


class _Command(TyperCommand):
    """Its help leaves out the Python type that Typer puts after an argument's name, as in `FILE <Any>`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for parameter in self.params:
            if isinstance(parameter, TyperArgument):
                parameter.display_type_rich = lambda ctx: None  # type: ignore[method-assign]


app = typer.Typer(
    help="Online logistic regression for Kafka topics and log files.",
    epilog="Example: stream-logreg learn clicks.jsonl -c clicks.ckpt",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (
    learn,
    weights,
    fields,
    status,
    predict,
    evaluate,
    export,
    report,
    serve,
    accept,
    rollback,
    seek,
    publish,
    demo,
):
    epilog = f"Example: stream-logreg {module.EXAMPLE}"
    app.command(module.__name__.rpartition(".")[2], cls=_Command, epilog=epilog)(module.command)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version  # slow to import

        print("stream-logreg", version("stream-logreg"))
        raise typer.Exit


@app.callback()
def _before_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    name = context.invoked_subcommand or ""
    context.default_map = {name: options_from_environment(name, context.command.commands[name].params)}  # type: ignore[attr-defined]


def main() -> None:
    # NumPy would start a pool of threads that nothing here uses, and that spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a supervisor may have closed it
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("stream_logreg")
    log.addHandler(MessageHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="stream-logreg")
    except (Refusal, MemoryError, OSError) as error:
        lines = describe(error).split("\n") if isinstance(error, Refusal) else [describe(error)]
        print("Error: " + "\n".join(map(printable, lines)), file=sys.stderr)
        sys.exit(_TRY_AGAIN if may_pass(error) else _REFUSED)
    except Exception:
        traceback.print_exc()
        sys.exit(_CRASHED)
