"""How to connect to the brokers: with TLS or not, and with which login."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.address import Address
from stream_logreg.sources.kafka.properties import IDENTITY, LOGIN, TRUST, Properties, choice, read_properties
from stream_logreg.sources.kafka.tls import tls_context

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
_JAAS_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))""")
_HANDLER = "sasl.client.callback.handler.class"


@dataclass(frozen=True)
class Security:
    """The fields are named as kafka-python's clients take them."""

    security_protocol: str
    ssl_context: ssl.SSLContext | None = None
    sasl_mechanism: str | None = None
    sasl_plain_username: str | None = field(default=None, repr=False)
    sasl_plain_password: str | None = field(default=None, repr=False)
    sasl_oauth_token_provider: Any = field(default=None, repr=False)


def read_security(path: str | Path | None, address: Address | None = None) -> Security:
    properties = read_properties(path)
    protocol = choice(properties, "security.protocol", _PROTOCOLS, "PLAINTEXT")
    given = [name for name in (*LOGIN, "sasl.mechanism", *TRUST, *IDENTITY) if properties.get(name)]
    if given and not properties.get("security.protocol"):
        raise Refusal(f"The Kafka setting {given[0]} would have no effect. Set security.protocol, such as to SASL_SSL.")
    context = tls_context(properties) if protocol.endswith("SSL") else None
    if not protocol.startswith("SASL"):
        return Security(protocol, context)
    mechanism, jaas = choice(properties, "sasl.mechanism", _MECHANISMS), jaas_options(properties)
    handler = properties.get(_HANDLER, "").rpartition(".")[2]
    if not re.fullmatch(r"|IAM\w*Handler|OAuthBearerLoginCallbackHandler", handler):
        raise Refusal(f"The Kafka setting {_HANDLER} can't be honoured: {handler} is Java code.")
    if mechanism in ("OAUTHBEARER", "AWS_MSK_IAM"):
        from stream_logreg.sources.kafka import tokens  # kafka-python is slow to import

        is_iam = mechanism == "AWS_MSK_IAM" or handler.startswith("IAM")
        provider = tokens.MskTokens(address, jaas, protocol) if is_iam else tokens.of_brokers(properties, jaas)
        return Security(protocol, context, "OAUTHBEARER", sasl_oauth_token_provider=provider)
    username, password = login(properties)
    if mechanism != "PLAIN":
        username = username.replace("=", "=3D").replace(",", "=2C")  # as SCRAM needs, and kafka-python does not do
    return Security(protocol, context, mechanism, username, password)


def jaas_options(properties: Properties) -> Properties:
    options = _JAAS_OPTION.findall(properties.get("sasl.jaas.config", ""))
    return {name: re.sub(r"\\(.)", r"\1", "".join(spellings)) for name, *spellings in options}


def login(properties: Properties) -> tuple[str, str]:
    jaas = jaas_options(properties)
    if jaas.get("tokenauth", "false").lower() != "false":
        raise Refusal("The option tokenauth in sasl.jaas.config can't be honoured. Log in as a user.")
    username = jaas.get("username") or properties.get("sasl.username")
    password = jaas.get("password") or properties.get("sasl.password")
    if not username or not password:
        raise Refusal(
            "SASL needs a user name and a password. "
            "Give sasl.jaas.config in --kafka-config FILE, or set KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD."
        )
    return username, password
