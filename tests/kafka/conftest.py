import os

import pytest

from scripts.local_kafka import missing_tools
from tests.kafka.broker import Broker
from tests.support import lacks, program


class BriefBroker(Broker):
    java_options = (*Broker.java_options, "-XX:TieredStopAtLevel=1")  # it does too little to repay Java's optimiser


@pytest.fixture(scope="session")
def broker_tools():
    if missing := missing_tools():
        lacks(" and ".join({"java": "Java", "mvn": "Maven"}.get(tool, tool) for tool in missing))


@pytest.fixture(scope="session")
def broker(broker_tools, tmp_path_factory):
    program("openssl")
    with BriefBroker(tmp_path_factory.mktemp("broker"), secure=True) as running:
        yield running


@pytest.fixture(autouse=True)
def no_kafka_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KAFKA_")]:
        monkeypatch.delenv(name)
