"""Schemas by id, from a registry with Confluent's API."""

import re
import threading
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from stream_logreg.errors import Refusal
from stream_logreg.formats.binary.messages import AVRO, JSON, PROTOBUF, Schema
from stream_logreg.sources.kafka import http
from stream_logreg.sources.kafka.contact import Contact
from stream_logreg.sources.kafka.errors import Unavailable
from stream_logreg.sources.kafka.properties import REGISTRY, Properties, choice
from stream_logreg.sources.kafka.security import login
from stream_logreg.sources.kafka.tokens import ClientCredentials, web_context

_RETRY_SECONDS = 1.0
_ASKED_TWICE = 10  # unknown ids, since a replica may be a moment behind
_MOST_REFERENCES = 1000
_KINDS = {"AVRO": AVRO, "PROTOBUF": PROTOBUF, "JSON": JSON}
_BEARER = "bearer.auth."


class Registry:
    def __init__(self, urls: str, properties: Properties) -> None:
        """Any of some URLs with commas between them will do."""
        self._urls = [http.without_secrets(url.strip(), "--schema-registry").rstrip("/") for url in urls.split(",")]
        self.name, self._closed, self._unknown = self._urls[0], threading.Event(), 0
        self._contact = Contact(f"the schema registry {self.name}")
        own = {name.removeprefix(REGISTRY): value for name, value in properties.items() if name.startswith(REGISTRY)}
        self._context, settings = web_context(own, properties), properties | own
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        self._headers |= _login_headers(urlsplit(urls.split(",")[0]), settings)
        self._tokens = None
        if endpoint := settings.get(_BEARER + "issuer.endpoint.url"):
            client = settings.get(_BEARER + "client.id", ""), settings.get(_BEARER + "client.secret", "")
            self._tokens = ClientCredentials(endpoint, client, settings.get(_BEARER + "scope", ""), self._context, {})

    @property
    def problem(self) -> str | None:
        return self._contact.problem and f"waiting for the schema registry: {self._contact.problem}"

    def close(self) -> None:
        self._closed.set()

    def fetch(self, number: int) -> Schema | None:
        answer = self._get(f"schemas/ids/{number}")
        self._unknown += answer is None
        if answer is None and self._unknown <= _ASKED_TWICE and not self._closed.wait(_RETRY_SECONDS):
            answer = self._get(f"schemas/ids/{number}")
        if answer is None:
            return None
        references: dict[str, str] = {}
        self._add_references(answer, references, set())
        return Schema(_kind_of(answer), answer["schema"], references)

    def _add_references(self, answer: dict[str, Any], found: dict[str, str], met: set[str]) -> None:
        for each in answer.get("references") or ():
            if each["name"] not in met and len(met) < _MOST_REFERENCES:
                met.add(each["name"])
                inner = self._get(
                    f"subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}?deleted=true"
                )
                if inner is None:
                    raise Refusal(f"{self.name} lacks {each['subject'][:100]!r}, which another schema refers to.")
                self._add_references(inner, found, met)
                found[each["name"]] = inner["schema"]

    def _get(self, path: str) -> dict[str, Any] | None:
        status, answer = self._ask_until_answered(path)
        if status == 200 and isinstance(answer.get("schema"), str):
            return answer
        if status == 404 and answer.get("error_code") in (40401, 40402, 40403):
            return None
        if status in (401, 403):
            raise Refusal(
                f"The schema registry {self.name} refused the login (status {status}). "
                "Give basic.auth.user.info or bearer.auth.token in --kafka-config FILE."
            )
        raise Refusal(f"{self.name} does not answer as a schema registry does (status {status}). Check its URL.")

    def _ask_until_answered(self, path: str) -> tuple[int, dict[str, Any]]:
        while True:
            try:
                bearer = {"Authorization": f"Bearer {self._tokens.token()}"} if self._tokens else {}
                answer = http.ask(f"{self._urls[0]}/{path}", self._headers | bearer, self._context)
            except Unavailable as failure:
                self._contact.failed(str(failure))
                self._urls.append(self._urls.pop(0))
                if self._closed.wait(_RETRY_SECONDS):
                    raise Refusal(f"Stopped while waiting for {self.name}.") from None
            else:
                self._contact.recovered()
                return answer


def _login_headers(url: Any, settings: Properties) -> dict[str, str]:
    source = choice(settings, "basic.auth.credentials.source", ("USER_INFO", "URL", "SASL_INHERIT"), "URL")
    choice(settings, _BEARER + "credentials.source", ("STATIC_TOKEN", "OAUTHBEARER"), "STATIC_TOKEN")
    names = {"target-sr-cluster": "logical.cluster", "Confluent-Identity-Pool-Id": "identity.pool.id"}
    headers = {header: settings[_BEARER + name] for header, name in names.items() if settings.get(_BEARER + name)}
    if token := settings.get(_BEARER + "token"):
        headers["Authorization"] = f"Bearer {token}"
    elif url.username:
        headers["Authorization"] = http.basic(unquote(url.username), unquote(url.password or ""))
    elif source == "SASL_INHERIT":
        headers["Authorization"] = http.basic(*login(settings))
    elif info := settings.get("basic.auth.user.info"):
        headers["Authorization"] = http.basic(*info.partition(":")[::2])
    return headers


def _kind_of(answer: dict[str, Any]) -> int:
    """Not every registry says."""
    if (kind := answer.get("schemaType")) in _KINDS:
        return _KINDS[kind]
    return AVRO if re.match(r'\s*[{["]', answer["schema"]) else PROTOBUF
