"""TLS and SASL against the broker's secure listeners."""

import subprocess

import pytest

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka import cluster
from stream_logreg.sources.kafka.security import read_security
from tests.kafka.broker import PASSWORD, USER
from tests.kafka.clients import numbered, publish, read, values_of, write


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
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0)
    path = config(f"security.protocol={protocol}", f"ssl.truststore.location={broker.certificate}")
    with pytest.raises(Refusal, match=f"security.protocol={protocol}"):
        read(broker.url(topic, listener), config=path)


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_the_conversion_command_for_a_java_store_works(broker, topic, config, tmp_path, kind):
    store = tmp_path / "trust.store"
    keytool = f"keytool -importcert -noprompt -storetype {kind} -storepass changeit -keystore {store} -file"
    subprocess.run([*keytool.split(), broker.certificate], check=True, capture_output=True)
    with pytest.raises(Refusal, match="Convert it with") as refusal:
        read_security(config(*sasl(broker, "PLAIN"), f"ssl.truststore.location={store}"))
    command = str(refusal.value).splitlines()[1].replace("-out", "-passin pass:changeit -out")
    command = command.replace("-srckeystore", "-srcstorepass changeit -deststorepass changeit -srckeystore")
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
    path = config(*sasl(broker, "PLAIN"), f"ssl.truststore.location={tmp_path / 'store.pem'}")
    assert len(read(broker.url(topic, "SASL_SSL"), config=path)[0]) == 3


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
        ([r"sasl.password=\user"], "malformed"),
    ],
)
def test_bad_settings_are_named(config, lines, cause):
    with pytest.raises(Refusal, match=cause):
        read_security(config(*lines))
