"""Bearer tokens: from an OAuth endpoint by client credentials, or from AWS's signer for Amazon MSK."""

import os
import re
import ssl
import time
from urllib.parse import quote_plus, urlencode, urlsplit

from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_logreg.errors import Refusal, needing
from stream_logreg.sources.kafka import http
from stream_logreg.sources.kafka.address import Address
from stream_logreg.sources.kafka.errors import Recovering
from stream_logreg.sources.kafka.properties import TRUST, Properties, choice
from stream_logreg.sources.kafka.tls import tls_context

_SHARE_OF_LIFE, _USUAL_SECONDS = 0.8, 60
_OAUTH = "sasl.oauthbearer."


class ClientCredentials(AbstractTokenProvider):
    def __init__(
        self, url: str, client: tuple[str, str], scope: str, context: ssl.SSLContext, extensions: Properties
    ) -> None:
        self._name, query = http.without_secrets(url, "A token endpoint"), urlsplit(url).query
        self._url, self._client, self._scope = self._name + f"?{query}" * bool(query), client, scope
        self._context, self._extensions = context, extensions
        self._token, self._stale_at = "", 0.0

    def token(self) -> str:
        if (now := time.monotonic()) >= self._stale_at:
            body = urlencode({"grant_type": "client_credentials"} | ({"scope": self._scope} if self._scope else {}))
            headers = {"Authorization": http.basic(*self._client), "Accept": "application/json"}
            status, answer = http.ask(self._url, headers, self._context, body.encode())
            if status != 200 or not isinstance(token := answer.get("access_token"), str):
                why = re.sub(r"\W", "", str(answer.get("error", "")))[:40] or f"status {status}"
                raise Refusal(f"{self._name} gave no token ({why}). Check the client's id, secret and scope.")
            life = str(answer.get("expires_in"))
            self._token = token
            self._stale_at = now + _SHARE_OF_LIFE * (int(life) if life.isdecimal() else _USUAL_SECONDS)
        return self._token

    def extensions(self) -> Properties:
        return self._extensions


def of_brokers(properties: Properties, jaas: Properties) -> ClientCredentials:
    def first(in_jaas: str, *names: str) -> str:
        return jaas.get(in_jaas) or next(filter(None, (properties.get(_OAUTH + name) for name in names)), "")

    choice(properties, _OAUTH + "method", ("OIDC",), "OIDC")
    url, client = first("", "token.endpoint.url"), first("clientId", "client.id", "client.credentials.client.id")
    secret = first("clientSecret", "client.secret", "client.credentials.client.secret")
    if not (url and client and secret):
        raise Refusal(f"OAUTHBEARER needs {_OAUTH}token.endpoint.url, {_OAUTH}client.id and {_OAUTH}client.secret.")
    if properties.get(_OAUTH + "header.urlencode", "").lower() == "true":
        client, secret = quote_plus(client), quote_plus(secret)
    extensions = dict(re.findall(r"\s*([^=,]+)=([^,]*)", first("", "extensions")))
    extensions |= {
        name.removeprefix("extension_"): value for name, value in jaas.items() if name.startswith("extension_")
    }
    own = {name: value for name, value in jaas.items() if name.startswith("ssl.")}
    return ClientCredentials(url, (client, secret), first("scope", "scope"), web_context(own, properties), extensions)


def web_context(own: Properties, of_brokers: Properties) -> ssl.SSLContext:
    """For a service with these settings of its own. If they name no CA, it may have the brokers' or a public one."""
    if any(map(own.get, TRUST)):
        return tls_context(own)
    context = tls_context({name: of_brokers.get(name, "") for name in (*TRUST, "ssl.truststore.password")} | own)
    context.load_default_certs()
    return context


class MskTokens(AbstractTokenProvider):
    def __init__(self, address: Address | None, jaas: Properties, protocol: str) -> None:
        with needing("msk", "Amazon MSK's IAM"):
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        if protocol != "SASL_SSL":
            raise Refusal("Amazon MSK's IAM needs security.protocol=SASL_SSL.")
        for name in jaas.keys() - {"awsProfileName", "awsRoleArn", "awsRoleSessionName", "awsDebugCreds"}:
            raise Refusal(f"The option {name} in sasl.jaas.config can't be honoured. Leave it out.")
        in_name = address and re.search(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.amazonaws\.com", address.servers[0][0])
        self._region = in_name[1] if in_name else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not self._region:
            raise Refusal("The brokers' names show no AWS region. Set AWS_REGION.")
        self._signer, self._jaas = MSKAuthTokenProvider, jaas

    def token(self) -> str:
        from botocore import exceptions

        signer, jaas = self._signer, self._jaas
        try:
            if role := jaas.get("awsRoleArn"):
                session = jaas.get("awsRoleSessionName", "stream-logreg")
                return signer.generate_auth_token_from_role_arn(self._region, role, session)[0]
            if profile := jaas.get("awsProfileName"):
                return signer.generate_auth_token_from_profile(self._region, profile)[0]
            return signer.generate_auth_token(self._region)[0]
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise Recovering(f"AWS gave no credentials ({type(error).__name__})") from None
        except (exceptions.BotoCoreError, exceptions.ClientError, ValueError, AttributeError) as error:
            raise Refusal(f"There are no AWS credentials for Amazon MSK ({type(error).__name__}).") from None
