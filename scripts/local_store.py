"""A real S3 server on loopback, for tests and benchmarks."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

from scripts.local_kafka import free_port

KEY, SECRET = "test-key-4711", "test-secret-0815"


class LocalStore:
    def __init__(self, program: str, folder: Path) -> None:
        self._program, self._folder, self.port = program, folder, free_port()
        (folder / "data" / "lake").mkdir(parents=True)  # a bucket

    def variables(self, port: int | None = None) -> dict[str, str]:
        """With these, a client has no reason to ask a metadata service."""
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
        return keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}"}

    def start(self) -> None:
        own = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        command = [self._program, "server", "--address", f"127.0.0.1:{self.port}", str(self._folder / "data")]
        with (self._folder / "log").open("ab") as log:
            variables = os.environ | own | {"HOME": str(self._folder)}
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log)
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), urlopen(Request(f"http://127.0.0.1:{self.port}/minio/health/cluster"), timeout=5):
                return
            time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
