import os

import pytest

from scripts.local_kafka import missing_tools
from tests.kafka.broker import Broker


@pytest.fixture(scope="session")
def broker_tools():
    if missing := missing_tools():
        reason = f"The Kafka tests need Java 17 and Maven. Not installed: {', '.join(missing)}."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def broker(broker_tools, tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), secure=True) as running:
        yield running


@pytest.fixture(autouse=True)
def no_kafka_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KAFKA_")]:
        monkeypatch.delenv(name)
