"""A real broker for tests and benchmarks."""

import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

from kafka import KafkaAdminClient

from scripts.local_kafka import LocalKafka, free_port
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.cluster import LATEST, Cluster
from stream_logreg.sources.kafka.errors import patiently
from stream_logreg.sources.kafka.security import Security

USER, PASSWORD = "learner", "s3cret-word"
ODD_USER, ODD_PASSWORD = "cn=a,o=b", "p\\uß ñ\\"


class Client:
    """What tests ask of whatever is at an address."""

    address: str
    replicas = 1

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    @contextmanager
    def admin(self) -> Iterator[KafkaAdminClient]:
        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            yield admin

    def create_topic(self, name: str | None = None, partitions: int = 1, configs: dict[str, str] | None = None) -> str:
        """Returns the name, once every partition answers."""
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        # Tests use small timestamps, which retention by age would delete.
        configs = {"retention.ms": "-1"} | (configs or {})
        with self.admin() as admin:
            admin.create_topics(
                {name: {"num_partitions": partitions, "replication_factor": self.replicas, "configs": configs}}
            )
        self.ends(name)
        return name

    def ends(self, topic: str) -> dict[int, int]:
        with Cluster(parse_address(self.url(topic)), Security("PLAINTEXT")) as cluster:
            return patiently(lambda: cluster.offsets(cluster.metadata(), LATEST))


class Broker(LocalKafka, Client):
    """`with Broker(folder) as broker`. `stop()` and `start()` keep the ports and the data.

    With `secure`, it also listens for SSL (which demands a client certificate), SASL_SSL and SASL_PLAINTEXT.
    """

    def __init__(self, folder: Path, secure: bool = False) -> None:
        super().__init__(folder)
        self.ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT") if secure}
        self.certificate = self.folder / "certificate.pem"
        self.key_store = self.folder / "key-store.pem"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def settings(self) -> dict[str, object]:
        settings = super().settings() | {"log.cleaner.backoff.ms": 200, "log.cleaner.dedupe.buffer.size": 4 << 20}
        if not self.ports:
            return settings
        self._make_certificate()
        settings["listeners"] = ",".join(
            [str(settings["listeners"]), *(f"{protocol}://127.0.0.1:{port}" for protocol, port in self.ports.items())]
        )
        plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        oauth += ' unsecuredLoginStringClaim_sub="broker";'
        modules = {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram, "oauthbearer": oauth}
        for listener in ("sasl_ssl", "sasl_plaintext"):
            for mechanism, module in modules.items():
                settings[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = module
        names = ["CONTROLLER:PLAINTEXT", *(f"{protocol}:{protocol}" for protocol in ("PLAINTEXT", *self.ports))]
        return settings | {
            "listener.security.protocol.map": ",".join(names),
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 60_000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.key_store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "listener.name.ssl.ssl.client.auth": "required",
        }

    def format_options(self) -> list[str]:
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512) if self.ports]
        return super().format_options() + users

    def url(self, topic: str, protocol: str = "PLAINTEXT") -> str:
        address = self.address if protocol == "PLAINTEXT" else f"127.0.0.1:{self.ports[protocol]}"
        return f"kafka://{address}/{topic}"

    def _make_certificate(self) -> None:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", str(self.key_store), "-out", str(self.certificate)]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)
        self.key_store.write_text(self.key_store.read_text() + self.certificate.read_text())
