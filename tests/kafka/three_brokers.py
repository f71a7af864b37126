"""A real cluster of three nodes on loopback, for tests and the soak."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from kafka.protocol.metadata import MetadataRequest

from scripts.local_kafka import LocalKafka, free_port
from stream_logreg.sources.kafka.address import host_and_port, parse_address
from stream_logreg.sources.kafka.cluster import Cluster
from stream_logreg.sources.kafka.errors import patiently
from stream_logreg.sources.kafka.security import Security
from tests.kafka.broker import Client
from tests.kafka.clients import eventually


class Node(LocalKafka):
    java_options = ("-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")  # three must share few cores

    def __init__(self, folder: Path, number: int, ports: list[tuple[int, int]]) -> None:
        super().__init__(folder)
        self._number, self._ports = number, ports

    def settings(self) -> dict[str, object]:
        settings, (own, controller) = super().settings(), self._ports[self._number]
        del settings["controller.quorum.bootstrap.servers"]
        return settings | {
            "node.id": self._number,
            "listeners": f"PLAINTEXT://127.0.0.1:{own},CONTROLLER://127.0.0.1:{controller}",
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, (_, port) in enumerate(self._ports)),
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "replica.lag.time.max.ms": 5000,
            "leader.imbalance.check.interval.seconds": 5,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "log.message.timestamp.after.max.ms": 1 << 62,
        }

    def format_options(self) -> list[str]:
        return []


class ThreeBrokers(Client):
    replicas = 3

    def __init__(self, folder: Path) -> None:
        ports = list(dict.fromkeys(free_port() for _ in range(9)))
        pairs = list(zip(ports[:3], ports[3:6], strict=True))
        self.nodes = [Node(folder / str(number), number, pairs) for number in range(3)]
        for node in self.nodes:
            node.cluster_id = self.nodes[0].cluster_id
        self.address = ",".join(f"127.0.0.1:{port}" for port in ports[:3])

    def __enter__(self) -> Self:
        try:
            with ThreadPoolExecutor(3) as pool:  # none is up until two are
                list(pool.map(Node.start, self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop(signal.SIGKILL)

    def leaders(self, topic: str) -> list[Node]:
        """Of each partition."""
        with Cluster(parse_address(self.url(topic)), Security("PLAINTEXT")) as cluster:
            servers = patiently(cluster.metadata).leaders.values()
        return [node for server in servers for node in self.nodes if server and node.address == host_and_port(server)]

    def await_all(self) -> None:
        """Until each node counts three. One that was frozen goes by what it last heard, for a moment."""

        def count(node: Node) -> int:
            with Cluster(parse_address(f"kafka://{node.address}/any"), Security("PLAINTEXT")) as cluster:
                return len(patiently(lambda: cluster.ask_any(MetadataRequest(topics=[], min_version=4))).brokers)

        for _ in range(2):
            eventually(lambda: all(count(node) == 3 for node in self.nodes))
            time.sleep(1)
