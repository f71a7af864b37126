"""Kafka's `ssl.*` client properties as an `SSLContext`. The broker's certificate is always verified."""

import re
import ssl
import tempfile
from pathlib import Path

from stream_logreg.errors import Refusal

_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z\d ]+-----)(.*?)(-----END [A-Z\d ]+-----)", re.DOTALL)
_JKS_MAGIC = b"\xfe\xed\xfe\xed"


def tls_context(properties: dict[str, str]) -> ssl.SSLContext:
    trusted = _pem(properties, "ssl.truststore.location", "ssl.truststore.certificates")
    try:
        context = ssl.create_default_context(cadata=trusted or None)
    except ssl.SSLError:
        raise Refusal("The Kafka trust store holds no readable certificate. Give your CA's, in PEM form.") from None
    context.check_hostname = properties.get("ssl.endpoint.identification.algorithm") != ""
    if own := _pem(properties, "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"):
        _present(context, own, properties.get("ssl.key.password", ""))
    return context


def _present(context: ssl.SSLContext, pem: str, password: str) -> None:
    # Python loads keys from files only. This one is private to the user, and gone at once.
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(pem)
        file.flush()
        try:
            context.load_cert_chain(file.name, password=password)
        except ssl.SSLError:
            raise Refusal(
                "Can't load the Kafka key store. "
                "It needs a private key with its certificate, and ssl.key.password if the key is encrypted."
            ) from None


def _pem(properties: dict[str, str], location: str, *inline: str) -> str:
    path = properties.get(location)
    text = _read_store(Path(path)) if path else "".join(properties.get(name, "") for name in inline)
    # A value in a properties file has lost its line breaks, which OpenSSL needs.
    lines = [line for begin, body, end in _PEM_BLOCK.findall(text) for line in (begin, *body.split(), end)]
    if text and not lines:
        raise Refusal(f"{location if path else ' or '.join(inline)} holds no PEM block. Give it in PEM form.")
    return "".join(f"{line}\n" for line in lines)


def _read_store(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Refusal(f"Can't read the Kafka certificate store {path}: {error.strerror}.") from None
    if b"-----BEGIN " in content:
        return content.decode("ascii", "ignore")
    command = f"openssl pkcs12 -in {path} -out store.pem"
    if content.startswith(_JKS_MAGIC):
        command = (
            f"keytool -importkeystore -srckeystore {path} -destkeystore store.p12 -deststoretype PKCS12"
            " && openssl pkcs12 -in store.p12 -out store.pem"
        )
    raise Refusal(f"{path} is not PEM, and PKCS12 and JKS stores are not read. Convert it with:\n{command}")
