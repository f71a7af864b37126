"""A real schema registry on loopback, and a gate to put in front of it."""

import fcntl
import ssl
import subprocess
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from scripts.local_kafka import CACHE, free_port

VERSION = "2.3.1.Final"


def _jar() -> Path:
    folder = CACHE.with_name("registry") / VERSION
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
                subprocess.run(
                    ["mvn", "-B", "-q", "dependency:copy", artifact, f"-DoutputDirectory={work}"], check=True, cwd=work
                )
                with tarfile.open(next(Path(work).glob("*.tar.gz"))) as packed:
                    packed.extractall(Path(work, "all"), filter="data")
                Path(work, "all").rename(folder)
    return next(folder.glob("*-runner.jar"))


@contextmanager
def running_registry(folder: Path) -> Iterator[str]:
    """Apicurio. Gives the URL of its Confluent API."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    options = ["-Xmx400m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with (folder / "registry.log").open("w") as log:
        process = subprocess.Popen(["java", *options, "-jar", _jar()], stdout=log, stderr=log, cwd=folder)
    try:
        deadline = time.monotonic() + 180
        while not _answers(url):
            assert process.poll() is None and time.monotonic() < deadline, (folder / "registry.log").read_text()
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/subjects", trust_env=False).is_success
    return False


@contextmanager
def serving(answer: Callable[[Any, bytes], tuple[int, bytes]], key_store: Path | None = None) -> Iterator[str]:
    """`answer` is given each request and its body. With a key store it has TLS. Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if key_store:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(key_store)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' * bool(key_store)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def passed_on(registry: str, request: Any) -> tuple[int, bytes]:
    answer = httpx.get(registry + request.path, trust_env=False)
    return answer.status_code, answer.content
