"""`kafka://host:port[,host:port]/topic`."""

import re
from dataclasses import dataclass

from stream_logreg.errors import Refusal

Server = tuple[str, int]

_URL = re.compile(r"kafka://([^/]+)/([\w.-]{1,249})", re.ASCII)
_SERVER = re.compile(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", re.ASCII)
_DEFAULT_PORT = 9092


@dataclass(frozen=True)
class Address:
    url: str
    servers: list[Server]
    topic: str
    prefix: str = ""  # of its key, where one topic is read in two roles

    @property
    def key(self) -> str:
        """Names the topic in a checkpoint. It leaves out the brokers, which may move."""
        return f"{self.prefix}kafka:{self.topic}"

    def seek_command(self, to: str) -> str:
        return f"`stream-logreg seek CHECKPOINT {self.url} --to {to}`"


def parse_address(url: str, prefix: str = "") -> Address:
    """A refusal never repeats the URL, which may hold a password."""
    if "@" in url or "?" in url:
        raise Refusal(
            "A Kafka URL takes no credentials or options. Put them in --kafka-config FILE or the environment."
        )
    parts = _URL.fullmatch(url)
    if not parts:
        raise _malformed()
    return Address(url, [_parse_server(server) for server in parts[1].split(",")], parts[2], prefix)


def each_topic(url: str) -> list[str]:
    """`kafka://host/a,b` names two."""
    brokers, _, topics = url.rpartition("/")
    return [f"{brokers}/{topic}" for topic in topics.split(",")]


def host_and_port(server: Server) -> str:
    host, port = server
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _parse_server(text: str) -> Server:
    parts = _SERVER.fullmatch(text)
    if not parts or not 0 < (port := int(parts[3] or _DEFAULT_PORT)) < 1 << 16:
        raise _malformed()
    return parts[1] or parts[2], port


def _malformed() -> Refusal:
    return Refusal("That is not a Kafka URL. Write it as kafka://host:port/topic, with commas between brokers.")
