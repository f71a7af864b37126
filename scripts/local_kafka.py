"""One Kafka node on loopback, run from jars that Maven fetches. Standard library only."""

import base64
import fcntl
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

VERSION = "4.4.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-logreg" / "kafka"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


class BrokerError(Exception):
    """The broker could not be fetched or started."""


def missing_tools() -> list[str]:
    needed = ["java"] if (CACHE / VERSION).exists() else ["java", "mvn"]
    return [tool for tool in needed if not shutil.which(tool)]


def free_port(wanted: int = 0) -> int:
    """Below the ports that the system hands out, or another program could be given it before the broker is up."""
    for port in [wanted] * bool(wanted) + random.SystemRandom().sample(range(15_000, 32_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise BrokerError("No port is free on 127.0.0.1.")


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BrokerError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def _jars() -> Path:
    jars = CACHE / VERSION
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            print(f"Fetching Apache Kafka {VERSION} with Maven.", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                pom = Path(work, "pom.xml")
                pom.write_text(_POM)
                _run("mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory=jars")
                Path(work, "jars").rename(jars)
    return jars


class LocalKafka:
    """A broker whose settings, data and log are in `folder`. It comes back on the same port with the same data."""

    java_options = ("-Xmx512m", "-XX:+UseSerialGC")

    def __init__(self, folder: Path, wanted_port: int = 0) -> None:
        self.folder = folder.absolute()
        self._wanted_port, self.cluster_id = wanted_port, base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[:-2]
        self._settings = self.folder / "server.properties"
        self._pid = self.folder / "pid"
        self._log = self.folder / "broker.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def address(self) -> str:
        return re.findall(r"PLAINTEXT://([\d.:]+)", self._settings.read_text())[0]

    def settings(self) -> dict[str, object]:
        """Called once, when the folder is first used."""
        controller = f"127.0.0.1:{free_port()}"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://127.0.0.1:{free_port(self._wanted_port)},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": controller,
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            # After a kill, the node may not rejoin until its old session has expired.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }

    def format_options(self) -> list[str]:
        return ["--standalone"]

    def start(self) -> None:
        if self.running():
            return
        if missing := missing_tools():
            raise BrokerError(f"Not installed: {', '.join(missing)}. The broker needs Java 25 or later, and Maven.")
        java = ["java", *self.java_options, "-cp", f"{_jars()}/*"]
        if not (self.folder / "data" / "meta.properties").exists():
            self._format(java)
        with self._pid.open("w") as pid, self._log.open("w") as log:
            # The broker inherits this lock, so a stale process id is never taken for it.
            fcntl.flock(pid, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                [*java, "kafka.Kafka", self._settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid.fileno()],
                start_new_session=True,
            )
            pid.write(str(self._process.pid))
        try:
            self._await_start()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.running():
            self.send(how)
        deadline = time.monotonic() + 30
        while self.running():
            if time.monotonic() > deadline:
                self.send(signal.SIGKILL)
            time.sleep(0.05)
        if self._process:
            self._process.wait()

    def send(self, what: signal.Signals) -> None:
        os.kill(int(self._pid.read_text()), what)

    def running(self) -> bool:
        try:
            with self._pid.open() as pid:
                fcntl.flock(pid, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def _format(self, java: list[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._settings.write_text("".join(f"{name}={value}\n" for name, value in self.settings().items()))
        options = [f"--cluster-id={self.cluster_id}", f"--config={self._settings}", *self.format_options()]
        _run(*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", *options)

    def _await_start(self) -> None:
        deadline = time.monotonic() + 120
        while "Kafka Server started" not in (log := self._log.read_text(errors="replace")):
            if not self.running() or time.monotonic() > deadline:
                raise BrokerError(f"The broker did not start. The end of {self._log}:\n{log[-2000:]}")
            time.sleep(0.1)
