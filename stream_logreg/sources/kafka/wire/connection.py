"""A blocking connection to one broker.

kafka-python encodes the messages and does SASL. Its own transport is passed over because it reads 4 kB at a
time and copies a response five times, with the GIL held, and because it retries what a user should be told.
"""

import logging
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Any

from kafka import errors
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.broker_version_data import BrokerVersionData
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from stream_logreg.errors import Refusal
from stream_logreg.sources.kafka.address import Server, host_and_port
from stream_logreg.sources.kafka.errors import Unavailable
from stream_logreg.sources.kafka.security import Security
from stream_logreg.sources.kafka.wire.fetched import NOT_KAFKA, Frame, read_fetch_response

CLIENT_ID = "stream-logreg"
# Less than what the first bytes of a TLS alert or an HTTP reply would give as a length.
_MAX_RESPONSE_BYTES = 256 << 20

logging.getLogger("kafka").propagate = False


class Connection:
    def __init__(self, server: Server, security: Security, timeout: float) -> None:
        self._name = host_and_port(server)
        self._security = security
        self._file: BufferedReader | None = None
        self._sent, self._throttled_until = 0, 0.0
        try:
            self._socket = socket.create_connection(server, timeout)
        except (OSError, UnicodeError) as error:
            raise Unavailable(f"can't connect to {self._name} ({_reason(error)}); check the address") from None
        try:
            with self._explained():
                self._greet(server[0])
        except BaseException:
            self.close()
            raise

    def ask(self, request: Any) -> Any:
        self.send(request)
        return self.receive()

    def send(self, request: Any) -> None:
        if (throttled := self._throttled_until - time.monotonic()) > 0:  # the broker would not answer before then
            time.sleep(throttled)
        with self._explained():
            if request.API_VERSION is None:
                request.API_VERSION = self._versions.api_version(request)
            self._sent = (self._sent + 1) % 2**31
            request.with_header(correlation_id=self._sent, client_id=CLIENT_ID)
            self._request = request
            self._socket.sendall(request.encode(framed=True, header=True))

    def receive(self) -> Any:
        with self._explained():
            assert self._file
            (size,) = Frame(self._file, 4).unpack(">I")
            frame = Frame(self._file, size)
            if size > _MAX_RESPONSE_BYTES or int.from_bytes(number := frame.read(4)) != self._sent:
                raise ConnectionError(NOT_KAFKA)
            if self._request.API_KEY == FetchRequest.API_KEY:
                answer = read_fetch_response(frame, self._request.API_VERSION)
            else:
                answer = self._request.header.get_response_class().decode(number + frame.read(frame.left), header=True)
        self._throttled_until = time.monotonic() + (getattr(answer, "throttle_time_ms", 0) or 0) / 1000
        return answer

    def interrupt(self) -> None:
        """Wake another thread that waits on this connection."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # leaves the TLS state to its own thread

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._socket.close()

    def _greet(self, host: str) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._security.ssl_context:
            self._socket = self._security.ssl_context.wrap_socket(self._socket, server_hostname=host)
        self._file = self._socket.makefile("rb")
        offered = self.ask(ApiVersionsRequest(version=0)).api_keys
        if not offered:
            raise ConnectionError("it is not ready")
        self._versions = BrokerVersionData(api_versions={a.api_key: (a.min_version, a.max_version) for a in offered})
        if self._security.sasl_mechanism:
            self._log_in(self._security.sasl_mechanism)

    def _log_in(self, mechanism: str) -> None:
        handshake = self.ask(SaslHandshakeRequest(version=1, mechanism=mechanism))
        if handshake.error_code:
            raise Refusal(
                f"The Kafka broker at {self._name} does not take SASL {mechanism}; it offers "
                f"{', '.join(handshake.mechanisms) or 'no SASL'}. Check sasl.mechanism and security.protocol."
            )
        exchange = get_sasl_mechanism(mechanism)(**vars(self._security))
        while not exchange.is_done():
            answer = self.ask(SaslAuthenticateRequest(auth_bytes=exchange.auth_bytes()))
            if answer.error_code:
                what = "token" if mechanism == "OAUTHBEARER" else "user name or password"
                raise Refusal(
                    f"The Kafka broker at {self._name} refused the {what} (SASL {mechanism} "
                    "authentication failed). Check the login in --kafka-config FILE or the environment."
                )
            try:
                exchange.receive(answer.auth_bytes)
            except ValueError, KeyError:
                raise Refusal(
                    f"The server at {self._name} failed SASL's proof of identity. Check the address."
                ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise Refusal(
                f"The TLS certificate of {self._name} is not trusted: {error.verify_message.rstrip('.')}.\n"
                "Set ssl.truststore.location or ssl.ca.location to its CA, and use a host name that it lists."
            ) from None
        except errors.IncompatibleBrokerVersion:
            raise Refusal(f"{self._name} is not a broker of Kafka 2.1 or later. Check the address.") from None
        except OSError as error:
            raise Unavailable(
                f"no answer from {self._name} ({_reason(error)}); "
                f"check that it is a Kafka listener for security.protocol={self._security.security_protocol}"
            ) from None


def _reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLError) and error.reason:
        return "TLS: " + error.reason.lower().replace("_", " ")
    return getattr(error, "strerror", None) or str(error)
