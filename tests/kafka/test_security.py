"""TLS and SASL against the broker's secure listeners."""

import base64
import json
import re
import ssl
import subprocess
import time
from contextlib import closing

import pytest
from kafka.admin import UserScramCredentialUpsertion

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka import errors
from stream_logreg.sources.kafka.address import parse_address
from stream_logreg.sources.kafka.http import basic
from stream_logreg.sources.kafka.security import read_security
from tests.kafka.broker import ODD_PASSWORD, ODD_USER, PASSWORD, USER
from tests.kafka.clients import await_values, numbered, publish, read, topic_source, values_of, write
from tests.kafka.registry import serving
from tests.support import write as write_file


@pytest.fixture(scope="module")
def topic(broker):
    name = broker.create_topic()
    write(broker, name, numbered(3))
    return name


@pytest.fixture
def config(tmp_path):
    def written(*lines):
        path = tmp_path / "client.properties"
        path.write_text("\n".join(lines))
        return path

    return written


def sasl(broker, mechanism, password=PASSWORD):
    return (
        "security.protocol=SASL_SSL",
        f"ssl.truststore.location={broker.certificate}",
        f"sasl.mechanism = {mechanism}",
        f'sasl.jaas.config=some.LoginModule required \\\n  username="{USER}" \\\n  password="{password}";',
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_each_mechanism_publishes_reads_and_names_a_wrong_password(broker, config, mechanism):
    url = broker.url(f"secure-{mechanism}", "SASL_SSL")
    publish(url, numbered(3), config=config(*sasl(broker, mechanism)))
    records, positions = read(url, config=config(*sasl(broker, mechanism)))
    assert values_of(records) == numbered(3)
    assert PASSWORD not in repr(positions)
    with pytest.raises(Refusal, match="refused the user name or password") as refusal:
        read(url, config=config(*sasl(broker, mechanism, "hunter2")))
    assert "hunter2" not in str(refusal.value)


def test_settings_come_from_the_environment(broker, topic, monkeypatch):
    monkeypatch.setenv("KAFKA_SECURITY_PROTOCOL", "SASL_PLAINTEXT")
    monkeypatch.setenv("KAFKA_SASL_MECHANISM", "SCRAM-SHA-512")
    monkeypatch.setenv("KAFKA_SASL_USERNAME", USER)
    monkeypatch.setenv("KAFKA_SASL_PASSWORD", PASSWORD)
    assert len(read(broker.url(topic, "SASL_PLAINTEXT"))[0]) == 3
    assert PASSWORD not in repr(read_security(None))
    with pytest.raises(Refusal, match="offers no SASL"):
        read(broker.url(topic))


def test_a_client_certificate_comes_from_a_file_or_inline(broker, topic, config):
    url, tls = broker.url(topic, "SSL"), "security.protocol=SSL"
    files = (f"ssl.truststore.location={broker.certificate}", f"ssl.keystore.location={broker.key_store}")
    assert len(read(url, config=config(tls, *files))[0]) == 3
    encrypt = ["openssl", "pkcs8", "-topk8", "-in", broker.key_store, "-passout", "pass:open-sesame"]
    key = subprocess.check_output(encrypt, text=True).strip().replace("\n", " \\\n")
    certificate = broker.certificate.read_text().strip().replace("\n", "\\\n")
    inline = (
        f"ssl.truststore.certificates={certificate}",
        f"ssl.keystore.certificate.chain={certificate}",
        f"ssl.keystore.key={key}",
    )
    assert len(read(url, config=config(tls, *inline, "ssl.key.password=open-sesame"))[0]) == 3
    with pytest.raises(Refusal, match="ssl.key.password"):
        read(url, config=config(tls, *inline))


def test_certificates_and_host_names_are_verified(broker, topic, config):
    url, settings = broker.url(topic, "SASL_SSL"), sasl(broker, "PLAIN")
    with pytest.raises(Refusal, match="certificate .* is not trusted: self.signed"):
        read(url, config=config(*settings, "ssl.truststore.location=", "ssl.endpoint.identification.algorithm="))
    url = url.replace("127.0.0.1", "localhost")
    with pytest.raises(Refusal, match="not trusted: Hostname mismatch"):
        read(url, config=config(*settings))
    assert len(read(url, config=config(*settings, "ssl.endpoint.identification.algorithm="))[0]) == 3


@pytest.mark.parametrize(
    ("listener", "protocol"),
    [("SSL", "PLAINTEXT"), ("SASL_PLAINTEXT", "PLAINTEXT"), ("PLAINTEXT", "SSL"), ("SSL", "SSL")],
)
def test_the_wrong_protocol_or_no_client_certificate_is_named(broker, topic, config, monkeypatch, listener, protocol):
    monkeypatch.setattr(errors, "PATIENCE_SECONDS", 0.01)
    path = config(f"security.protocol={protocol}", f"ssl.truststore.location={broker.certificate}")
    with pytest.raises(Refusal, match=f"security.protocol={protocol}"):
        read(broker.url(topic, listener), config=path)


def test_pkcs12_stores_are_read_and_the_conversion_command_for_jks_works(broker, topic, config, tmp_path):
    keytool = "keytool -importcert -noprompt -storetype JKS -storepass changeit -keystore trust.jks"
    keytool += f" -file {broker.certificate}"
    openssl = f"openssl pkcs12 -export -in {broker.key_store} -out key.p12 -passout pass:other"
    for command in (keytool, openssl):
        subprocess.run(command.split(), check=True, capture_output=True, cwd=tmp_path)
    with pytest.raises(Refusal, match="Convert it with") as refusal:
        read_security(config("security.protocol=SSL", f"ssl.truststore.location={tmp_path / 'trust.jks'}"))
    command = str(refusal.value).splitlines()[1] + " -srcstorepass changeit -deststorepass changeit"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
    lines = ["security.protocol=SSL", "ssl.truststore.type=PKCS12", f"ssl.truststore.location={tmp_path / 'store.p12'}"]
    lines += ["ssl.truststore.password=changeit", f"ssl.keystore.location={tmp_path / 'key.p12'}"]
    assert len(read(broker.url(topic, "SSL"), config=config(*lines, "ssl.keystore.password=other"))[0]) == 3
    with pytest.raises(Refusal, match="password is wrong"):
        read_security(config(*lines))


def test_librdkafkas_names_are_honoured(broker, topic, config, tmp_path):
    key = write_file(tmp_path / "key.pem", broker.key_store.read_text().partition("-----BEGIN CERT")[0])
    own = ["security.protocol=ssl", f"ssl.certificate.location={broker.certificate}", f"ssl.key.location={key}"]
    path = config(*own, f"ssl.ca.location={broker.certificate}", "session.timeout.ms=45000")
    assert len(read(broker.url(topic, "SSL"), config=path)[0]) == 3
    context = read_security(path).ssl_context
    assert context.cert_store_stats()["x509"] == 1 and not context.verify_flags & ssl.VERIFY_X509_STRICT
    with pytest.raises(Refusal, match="not trusted"):
        read(broker.url(topic, "SSL"), config=config(*own, f"ssl.ca.location={tmp_path}"))


def test_an_awkward_scram_login_as_librdkafka_takes_it(broker, topic, config, monkeypatch):
    with broker.admin() as admin:
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion(ODD_USER, "SCRAM-SHA-256", ODD_PASSWORD)])
    time.sleep(1)
    lines = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanisms=SCRAM-SHA-256", f"sasl.username={ODD_USER}"]
    monkeypatch.setenv("KAFKA_SASL_JAAS_CONFIG", 'M required username="other" password="wrong";')
    url = broker.url(topic, "SASL_PLAINTEXT")
    assert len(read(url, config=config(*lines, f"sasl.password={ODD_PASSWORD}", "# the end"))[0]) == 3
    monkeypatch.setenv("KAFKA_SASL_PASSWORD", ODD_PASSWORD)
    assert len(read(url, config=config(*lines))[0]) == 3


def unsigned_token(seconds):
    claims = {"sub": "learner", "iat": int(time.time()) - 1, "exp": int(time.time()) + seconds}
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)
    )
    return ".".join([*parts, ""])


@pytest.mark.parametrize(
    "client",
    [
        "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=me\n"
        "sasl.oauthbearer.client.secret=SECRET\nsasl.oauthbearer.scope=read",
        'sasl.jaas.config=M required clientId="me" clientSecret="SECRET" scope="read" extension_pool="p1";',
    ],
)
def test_oauth_tokens_are_fetched_and_refreshed(broker, config, client):
    issued, topic = [], broker.create_topic()

    def endpoint(request, body):
        if request.headers["Authorization"] != basic("me", "right"):
            return 401, b'{"error": "invalid_client"}'
        issued.append(body)
        return (
            (503, b"")
            if len(issued) == 2
            else (200, json.dumps({"access_token": unsigned_token(3), "expires_in": 2}).encode())
        )

    with serving(endpoint, broker.key_store) as address:
        lines = [*sasl(broker, "OAUTHBEARER")[:3], f"sasl.oauthbearer.token.endpoint.url={address}/token"]
        url, path = broker.url(topic, "SASL_SSL"), config(*lines, client.replace("SECRET", "right"))
        with closing(topic_source(url, {}, config=path).read()) as chunks:
            for n in range(7):
                write(broker, topic, numbered(1, n))
                assert await_values(chunks, 1) == numbered(1, n)
                time.sleep(1)
        assert 3 <= len(issued) < 8 and set(issued) == {b"grant_type=client_credentials&scope=read"}
        with pytest.raises(Refusal, match="invalid_client"):
            read(url, config=config(*lines, client.replace("SECRET", "wrong")))


@pytest.mark.parametrize("path", ["/token", "/o/token/", "/o/token/?tenant=a"])
def test_a_token_is_asked_for_at_the_very_path_that_was_given(config, path):
    with serving(lambda request, _: (200, json.dumps({"access_token": request.path}).encode())) as address:
        own = {"token.endpoint.url": address + path, "client.id": "me", "client.secret": "word"}
        lines = [f"sasl.oauthbearer.{name}={value}" for name, value in own.items()]
        security = read_security(config("security.protocol=SASL_PLAINTEXT", "sasl.mechanism=OAUTHBEARER", *lines))
        assert security.sasl_oauth_token_provider.token() == path


def test_msk_tokens_come_from_awss_signer(broker, topic, config, monkeypatch, tmp_path):
    settings = {
        "ACCESS_KEY_ID": "AKIDTEST",
        "SECRET_ACCESS_KEY": "test",
        "EC2_METADATA_DISABLED": "true",
        "REGION": "us-east-2",
    }
    for name, value in (
        settings | dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], str(tmp_path / "none"))
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    handler = "sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
    path = config(
        *sasl(broker, "AWS_MSK_IAM")[:3],
        "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;",
        handler,
    )
    address = parse_address("kafka://b-1.x.c2.kafka.eu-west-1.amazonaws.com:9098/t")  # only its name is used
    signed = base64.urlsafe_b64decode(read_security(path, address).sasl_oauth_token_provider.token() + "==").decode()
    assert "kafka-cluster%3AConnect" in signed and re.search(r"AKIDTEST%2F\d+%2Feu-west-1%2Fkafka-cluster", signed)
    with pytest.raises(Refusal, match="refused the token"):  # this broker is not Amazon's
        read(broker.url(topic, "SASL_SSL"), config=path)


def test_a_jaas_password_may_hold_quotes_and_semicolons(config):
    jaas = r'sasl.jaas.config=M required password="a\\"b; username=c" ' + "username='me';"
    security = read_security(config("security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", jaas))
    assert (security.sasl_plain_username, security.sasl_plain_password) == ("me", 'a"b; username=c')


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["security.protocol=TLS"], "security.protocol to one of"),
        (["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=GSSAPI"], "sasl.mechanism to one of"),
        (["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN"], "needs a user name and a password"),
        (["security.protocol=SSL", "ssl.truststore.location=absent.pem"], "Can't read .*absent.pem"),
        (["security.protocol=SSL", "ssl.truststore.certificates=oops"], "no PEM block"),
        ([r"sasl.jaas.config=\user"], "malformed"),
        (["security.protocl=SASL_SSL"], "security.protocl can't be honoured. Did you mean security.protocol"),
        (["secruity.protocol=SSL"], "Did you mean security.protocol"),
        (["sasl.username=me", "sasl.password=word"], "sasl.username would have no effect"),
        (["ssl.ca.location=ca.pem"], "ssl.ca.location would have no effect"),
        (["security.protocol=SSL", "ssl.engine.location=x"], "ssl.engine.location can't be honoured"),
        (["security.protocol=SSL", "enable.ssl.certificate.verification=false"], "certificate.verification to one of"),
        (["security.protocol=SSL", "ssl.enabled.protocols=TLSv1.1"], "must allow TLSv1.2"),
        (["security.protocol=SSL", "ssl.cipher.suites=TLS_NONSENSE"], "ssl.cipher.suites can't be honoured"),
        (
            ["security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.login.callback.handler.class=a.Vault"],
            "Java code",
        ),
    ],
)
def test_bad_settings_are_named(config, lines, cause):
    with pytest.raises(Refusal, match=cause):
        read_security(config(*lines))
