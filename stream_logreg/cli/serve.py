import os
from importlib.util import find_spec

import click
from click import option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.errors import lacks_extra
from stream_logreg.stores.objects import Location

_EXTRA = ("fastapi", "uvicorn", "httptools", "prometheus_client")


@click.command(epilog="Example: stream-logreg serve churn.ckpt --port 8000")
@o.checkpoint_file
@option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Any but loopback needs a token in STREAM_LOGREG_TOKEN.",
)
@option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, metavar="N", help="0 picks a free one."
)
@option("--prefix", default="", metavar="PATH", help="The path under which a proxy passes requests on.")
def command(file: Location, host: str, port: int, prefix: str) -> None:
    """Serve predictions, metrics and a live page over HTTP, from each new checkpoint as it lands."""
    if not all(map(find_spec, _EXTRA)):
        raise lacks_extra("serve", "Serving")
    start_compiler()
    from stream_logreg.serve.access import TOKEN_VARIABLE
    from stream_logreg.serve.server import serve

    serve(file, host, port, os.environ.get(TOKEN_VARIABLE, "").strip() or None, prefix)
