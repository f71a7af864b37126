"""A way to the store that counts what passes, and that can break it."""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stream_logreg.stores.objects import location


def upload(folder, prefix):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        location(f"{prefix}/{file.relative_to(folder)}").write_bytes(file.read_bytes())


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.port, self.store_port = self.server_port, port
        self.seen = []  # each request's method and path, and the size of its answer
        self.cuts = lambda method, path: False  # whether to drop the connection once the store has answered
        self.ignores_conditions = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, *request):
        """Clients are killed on purpose."""

    def downloaded(self, part):
        return sum(size for method, path, size in self.seen if method == "GET" and part in path.partition("?")[0])


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def forward(self):
        body, headers = self.rfile.read(int(self.headers.get("content-length", 0))), dict(self.headers)
        if self.server.ignores_conditions and self.headers.get("if-none-match", self.headers.get("if-match")):
            self._answer(200, [("ETag", '"1"'), ("Content-Length", "0")], b"")
            return
        self.close_connection = True
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", self.server.store_port)) as store:
            store.request(self.command, self.path, body, headers)
            answer = store.getresponse()
            content = answer.read()
            self.server.seen.append((self.command, self.path, len(content)))
            kept = [pair for pair in answer.getheaders() if pair[0].lower() not in ("transfer-encoding", "connection")]
            kept += [] if answer.getheader("content-length") else [("Content-Length", str(len(content)))]
            if not self.server.cuts(self.command, self.path):
                self._answer(answer.status, kept, content)
                self.close_connection = False
            elif content:
                self._answer(answer.status, kept, content[: len(content) // 2])

    def _answer(self, status, headers, content):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
