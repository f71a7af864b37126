"""Client properties, as Java's clients or librdkafka take them, from a file and the environment.

A security setting that would have no effect is refused, since the user is relying on it.
"""

import difflib
import os
import re
from pathlib import Path

from stream_logreg.errors import Refusal

Properties = dict[str, str]

REGISTRY = "schema.registry."
_ALIASES = {
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.login.callback.handler.class": "sasl.client.callback.handler.class",
}
# Settings that go together. One in the file overrules all of its group in the environment.
LOGIN = (
    *("sasl.jaas.config", "sasl.username", "sasl.password", "sasl.client.callback.handler.class"),
    *(
        f"sasl.oauthbearer.{name}"
        for name in ("token.endpoint.url", "client.id", "client.secret", "scope", "extensions")
    ),
    *(f"sasl.oauthbearer.client.credentials.client.{name}" for name in ("id", "secret")),
)
TRUST = ("ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem")
IDENTITY = (
    *("ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"),
    *("ssl.certificate.location", "ssl.certificate.pem", "ssl.key.location", "ssl.key.pem"),
)
# A file may leave these to the environment. They count only where it gives nothing in their place.
_COMPLETING = tuple(name for name in LOGIN if name != "sasl.jaas.config")
_HONOURED = {
    *(*LOGIN, *TRUST, *IDENTITY, "security.protocol", "sasl.mechanism", "sasl.oauthbearer.method"),
    *("ssl.key.password", "ssl.keystore.password", "ssl.truststore.password", "ssl.crl.location"),
    *("ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification"),
    *("ssl.protocol", "ssl.enabled.protocols", "ssl.cipher.suites"),
    *("ssl.keystore.type", "ssl.truststore.type"),  # a store's content shows its type
}
_HARMLESS = re.compile(r"sasl\.login\.(refresh|retry|connect|read)\..*|sasl\.oauthbearer\.header\.urlencode")
_JAVA_ONLY = re.compile(r"sasl\.jaas\.config|.*ssl\.truststore\..*|ssl\.keystore\.(key|certificate\.chain|type)")
_LIBRDKAFKA_ONLY = re.compile(
    r"sasl\.(mechanisms|username|password|oauthbearer\.client\.secret)|ssl\.(ca|certificate|key)\.location"
)
_SECRET = re.compile(r"(?m)^[ \t]*([\w.]*\.(?:password|secret|user\.info))[ \t]*=(.*)$")


def read_properties(path: str | Path | None) -> Properties:
    """`KAFKA_SASL_MECHANISM` stands for `sasl.mechanism`, and so on. The file overrules the environment."""
    pairs = ((name.removeprefix("KAFKA_"), value) for name, value in os.environ.items() if name.startswith("KAFKA_"))
    found = _usual_names({name.lower().replace("_", "."): value for name, value in pairs})
    own = {} if path is None else _usual_names(_read_file(Path(path)))
    for group in (LOGIN, TRUST, IDENTITY):
        if not own.keys().isdisjoint(group):
            found = {name: value for name, value in found.items() if name not in group or name in _COMPLETING}
    for name in (name for name, value in (found | own).items() if value):
        _check_is_honoured(name)
    return found | own


def choice(properties: Properties, name: str, allowed: tuple[str, ...], default: str = "") -> str:
    value = (properties.get(name) or default).upper()
    if value not in allowed:
        raise Refusal(f"Set the Kafka setting {name} to one of {', '.join(allowed)}.")
    return value


def _usual_names(properties: Properties) -> Properties:
    return {_ALIASES.get(name, name): value for name, value in properties.items()}


def _read_file(path: Path) -> Properties:
    """In librdkafka's files a backslash is just that, and in Java's it escapes."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Refusal(f"Can't read the Kafka settings in {path}: {error.strerror}.") from None
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        text = content.decode("latin-1")  # as Java writes it
    names = re.findall(r"(?m)^[ \t]*([\w.]+)", text)
    is_plain = any(map(_LIBRDKAFKA_ONLY.fullmatch, names)) and not any(map(_JAVA_ONLY.fullmatch, names))

    def escaped(line: re.Match[str]) -> str:
        return line[0].replace("\\", "\\\\") if is_plain or _LIBRDKAFKA_ONLY.fullmatch(line[1]) else line[0]

    import javaproperties  # slow to import

    try:
        return {name: value.strip() for name, value in javaproperties.loads(_SECRET.sub(escaped, text)).items()}
    except ValueError:
        raise Refusal(f"{path} has a malformed \\u escape. In a properties file, write a backslash twice.") from None


def _check_is_honoured(name: str) -> None:
    own = name.removeprefix(REGISTRY)
    if own in _HONOURED or _HARMLESS.fullmatch(own):
        return
    nearest = difflib.get_close_matches(own.lower(), _HONOURED, 1, 0.88)
    if nearest or own.startswith(("ssl.", "sasl.", "security.")):
        advice = f"Did you mean {nearest[0]}?" if nearest else "Leave it out if it is not needed."
        # Only a name's usual characters are shown, in case it is the rest of a secret's line.
        raise Refusal(f"The Kafka setting {re.sub(r'[^a-z.-].*', '', name.lower())} can't be honoured. {advice}")
