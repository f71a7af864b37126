"""TLS and SASL settings, from a client properties file and the environment."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import javaproperties

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.tls import tls_context

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))""")


@dataclass(frozen=True)
class Security:
    """The fields are named as kafka-python's clients take them."""

    security_protocol: str
    ssl_context: ssl.SSLContext | None = None
    sasl_mechanism: str | None = None
    sasl_plain_username: str | None = field(default=None, repr=False)
    sasl_plain_password: str | None = field(default=None, repr=False)


def read_security(path: str | Path | None) -> Security:
    """`KAFKA_SASL_MECHANISM` stands for `sasl.mechanism`, and so on. The file overrules the environment."""
    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith("KAFKA_")
    }
    if path is not None:
        properties |= _read_properties(Path(path))
    protocol = _choice(properties, "security.protocol", _PROTOCOLS, "PLAINTEXT")
    context = tls_context(properties) if protocol.endswith("SSL") else None
    if not protocol.startswith("SASL"):
        return Security(protocol, context)
    return Security(protocol, context, _choice(properties, "sasl.mechanism", _MECHANISMS), *_login(properties))


def _read_properties(path: Path) -> dict[str, str]:
    try:
        return {name: value.strip() for name, value in javaproperties.loads(path.read_bytes()).items()}
    except OSError as error:
        raise Refusal(f"Can't read the Kafka settings in {path}: {error.strerror}.") from None
    except ValueError:
        raise Refusal(f"{path} has a malformed \\u escape. In a properties file, write a backslash twice.") from None


def _choice(properties: dict[str, str], name: str, allowed: tuple[str, ...], default: str = "") -> str:
    value = (properties.get(name) or default).upper()
    if value not in allowed:
        raise Refusal(f"Set the Kafka setting {name} to one of {', '.join(allowed)}.")
    return value


def _login(properties: dict[str, str]) -> tuple[str, str]:
    jaas = {
        name: re.sub(r"\\(.)", r"\1", "".join(spellings))
        for name, *spellings in _JAAS_OPTION.findall(properties.get("sasl.jaas.config", ""))
    }
    username = jaas.get("username") or properties.get("sasl.username")
    password = jaas.get("password") or properties.get("sasl.password")
    if not username or not password:
        raise Refusal(
            "SASL needs a user name and a password. "
            "Give sasl.jaas.config in --kafka-config FILE, or set KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD."
        )
    return username, password
