"""The `stream-logreg` command. Each subcommand imports what it needs when it runs, so the light ones start fast."""

import io
import logging
import os
import sys

import typer

from stream_logreg.cli import (
    accept,
    demo,
    evaluate,
    fields,
    learn,
    predict,
    publish,
    rollback,
    seek,
    serve,
    status,
    weights,
)
from stream_logreg.cli.terminal import MessageHandler
from stream_logreg.errors import Refusal
from stream_logreg.sinks.text import printable

app = typer.Typer(
    help="Online logistic regression for Kafka topics and log files.",
    epilog="Example: stream-logreg learn clicks.jsonl -c clicks.ckpt",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (learn, weights, fields, status, predict, evaluate, serve, accept, rollback, seek, publish, demo):
    app.command(module.__name__.rpartition(".")[2], epilog=f"Example: stream-logreg {module.EXAMPLE}")(module.command)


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
    except Refusal as refusal:
        sys.exit("Error: " + "\n".join(map(printable, str(refusal).split("\n"))))
    except MemoryError as error:
        sys.exit(printable(f"Error: Out of memory ({str(error) or 'no more to be had'}). What was saved is whole."))
    except OSError as error:
        sys.exit(printable(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}"))
