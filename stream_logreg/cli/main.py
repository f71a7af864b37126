"""The `stream-logreg` command. Each subcommand imports what it needs when it runs, so the light ones start fast."""

import io
import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import click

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

_REFUSED, _INTERRUPTED = 1, 130
_CRASHED, _TRY_AGAIN = 70, 75  # as in sysexits.h
_COMMANDS = (
    *(learn, weights, fields, status, predict, evaluate, export, report, serve),
    *(accept, rollback, seek, publish, demo),
)


def _print_completion(context: click.Context, parameter: click.Parameter, shell: str | None) -> None:
    if shell is not None:
        from click.shell_completion import shell_complete

        name = shell or Path(os.environ.get("SHELL", "bash")).name
        if shell_complete(app, {}, "stream-logreg", "_STREAM_LOGREG_COMPLETE", f"{name}_source"):
            raise click.BadParameter("name bash, zsh or fish.")
        context.exit()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order that a new user needs them."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with the code of a refusal
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    commands={module.__name__.rpartition(".")[2]: module.command for module in _COMMANDS},
    epilog="Example: stream-logreg learn clicks.jsonl -c clicks.ckpt",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="stream-logreg", message="%(package)s %(version)s", help="Print the version.")
@click.option(
    "--show-completion",
    is_flag=False,
    flag_value="",
    metavar="[SHELL]",
    callback=_print_completion,
    expose_value=False,
    help="Print the script that completes commands in bash, zsh or fish.",
)
@click.pass_context
def app(context: click.Context) -> None:
    """Online logistic regression for Kafka topics and log files."""
    name = context.invoked_subcommand or ""
    context.default_map = {name: options_from_environment(name, app.commands[name].params)}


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
