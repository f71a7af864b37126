"""Kafka's `ssl.*` client properties as an `SSLContext`. The broker's certificate is always verified."""

import re
import shlex
import ssl
import tempfile
import warnings
from pathlib import Path

from stream_logreg.errors import Refusal, needing
from stream_logreg.sources.kafka.properties import IDENTITY, TRUST, Properties, choice

_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z\d ]+-----)(.*?)(-----END [A-Z\d ]+-----)", re.DOTALL)
_JKS_MAGIC = b"\xfe\xed\xfe\xed"
_CHECK = "ssl.endpoint.identification.algorithm"
_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}


def tls_context(properties: Properties) -> ssl.SSLContext:
    choice(properties, "enable.ssl.certificate.verification", ("TRUE",), "TRUE")
    context = _trusting(properties)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default, which most private CAs fail
    check = properties.get(_CHECK, "https") or "none"
    context.check_hostname = choice({_CHECK: check}, _CHECK, ("HTTPS", "NONE")) == "HTTPS"
    _restrict(context, properties)
    if own := _pem(properties, IDENTITY, properties.get("ssl.keystore.password", "")):
        _present(context, own, properties.get("ssl.key.password", ""))
    return context


def _trusting(properties: Properties) -> ssl.SSLContext:
    """The system's CAs only if none are named."""
    folder = properties.get("ssl.ca.location", "")
    is_folder = bool(folder) and Path(folder).is_dir()
    names = tuple(name for name in TRUST if name != "ssl.ca.location" or not (is_folder or folder == "probe"))
    trusted = _pem(properties, names, properties.get("ssl.truststore.password", ""))
    try:
        return ssl.create_default_context(cadata=trusted or None, capath=folder if is_folder else None)
    except ssl.SSLError:
        raise Refusal("The Kafka trust store holds no readable certificate. Give your CA's, in PEM form.") from None


def _restrict(context: ssl.SSLContext, properties: Properties) -> None:
    enabled = properties.get("ssl.enabled.protocols") or ",".join(_VERSIONS)
    newest = properties.get("ssl.protocol") or "TLS"
    versions = [v for name, v in _VERSIONS.items() if name in enabled and (newest == "TLS" or name <= newest)]
    if not versions:
        raise Refusal("The Kafka settings ssl.protocol and ssl.enabled.protocols must allow TLSv1.2 or TLSv1.3.")
    context.minimum_version, context.maximum_version = versions[0], versions[-1]
    try:
        if ciphers := properties.get(name := "ssl.cipher.suites"):
            context.set_ciphers(ciphers)
        if revoked := properties.get(name := "ssl.crl.location"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    except OSError:
        raise Refusal(f"The Kafka setting {name} can't be honoured. Give it as OpenSSL takes it.") from None


def _present(context: ssl.SSLContext, pem: str, password: str) -> None:
    # Python loads keys from files only. The folder is private to the user, and gone at once.
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "key.pem")
        file.write_text(pem)
        try:
            context.load_cert_chain(file, password=password)
        except ssl.SSLError:
            raise Refusal(
                "Can't load the Kafka key store. "
                "It needs a private key with its certificate, and ssl.key.password if the key is encrypted."
            ) from None


def _pem(properties: Properties, names: tuple[str, ...], password: str) -> str:
    """All that these settings hold, or the files that they name."""
    lines = []
    for name in filter(properties.get, names):
        text = _read_store(Path(properties[name]), password) if name.endswith(".location") else properties[name]
        if not (blocks := _PEM_BLOCK.findall(text)):
            raise Refusal(f"{name} holds no PEM block. Give it in PEM form.")
        # A value in a properties file has lost its line breaks, which OpenSSL needs.
        lines += [line for begin, body, end in blocks for line in (begin, *_lines_of(body), end)]
    return "".join(f"{line}\n" for line in lines)


def _lines_of(body: str) -> list[str]:
    """An old encrypted key has headers, and a blank line after them."""
    return body.strip().splitlines() if ":" in body else body.split()


def _read_store(path: Path, password: str) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Refusal(f"Can't read the Kafka certificate store {path}: {error.strerror}.") from None
    if b"-----BEGIN " in content:
        return content.decode("ascii", "ignore")
    if content.startswith(_JKS_MAGIC):
        command = f"keytool -importkeystore -srckeystore {shlex.quote(str(path))} -destkeystore store.p12"
        raise Refusal(f"{path} is a JKS store, which is not read. Convert it with:\n{command}")
    return _from_pkcs12(content, password, path)


def _from_pkcs12(content: bytes, password: str, path: Path) -> str:
    with needing("pkcs12", f"{path} is not PEM, and a PKCS12 store"):
        from cryptography.hazmat.primitives import serialization as s
        from cryptography.hazmat.primitives.serialization.pkcs12 import load_key_and_certificates
    try:
        with warnings.catch_warnings(action="ignore"):
            key, own, others = load_key_and_certificates(content, password.encode() or None)
    except ValueError:
        raise Refusal(
            f"{path} is not a PEM or PKCS12 store, or its ssl.keystore.password or ssl.truststore.password is wrong."
        ) from None
    parts = [key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())] if key else []
    return b"".join(parts + [each.public_bytes(s.Encoding.PEM) for each in [own, *others] if each]).decode()
