import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from stream_logreg.cli import options as o
from stream_logreg.cli.compiler import start_compiler
from stream_logreg.errors import lacks_extra

EXAMPLE = "serve churn.ckpt --port 8000"

_EXTRA = ("fastapi", "uvicorn", "httptools", "prometheus_client")


def command(
    file: o.CheckpointFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token in STREAM_LOGREG_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8000,
    prefix: Annotated[str, Option(metavar="PATH", help="The path under which a proxy passes requests on.")] = "",
) -> None:
    """Serve predictions, metrics and a live page over HTTP, from each new checkpoint as it lands."""
    if not all(map(find_spec, _EXTRA)):
        raise lacks_extra("serve", "Serving")
    start_compiler()
    from stream_logreg.serve.access import TOKEN_VARIABLE
    from stream_logreg.serve.server import serve

    serve(file, host, port, os.environ.get(TOKEN_VARIABLE, "").strip() or None, prefix)
