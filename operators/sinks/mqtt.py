"""Events, counts and availability over MQTT."""

import json
import logging
import ssl
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from math import inf
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from foveate.operators.sinks import home_assistant
from foveate.operators.sinks.address import Address
from foveate.operators.sinks.courier import RefusedError, UnreachableError
from foveate.operators.tracking.notices import Counts, Event, Health, identify
from foveate.stream.protocols import Notice

PORTS = {"mqtt": 1883, "mqtts": 8883}
TIMEOUT = 10.0
KEEP_ALIVE = 15
AT_LEAST_ONCE = 1
POLL = 0.1
PACKET_OVERHEAD = 16

log = logging.getLogger(__name__)


class Mqtt:
    """A `Channel` to the topics under `root`. `discovery` is Home Assistant's prefix, if wanted."""

    def __init__(
        self, address: Address, root: str, discovery: str | None = None, ca_file: Path | None = None
    ) -> None:
        self.name = address.name
        self._address, self._root = address, root
        self._discovery, self._ca_file = discovery, ca_file
        self._client: Client | None = None
        self._retained: dict[str, str] = {}
        self._answers: list[ReasonCode] = []
        self._largest = inf
        self._refused: set[str] = set()

    def show(self, states: Sequence[Notice]) -> None:
        if self._client is None or self._client.loop(0) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._connect()
        for topic, payload in self._topics(states):
            if self._retained.get(topic) != payload:
                self._retain(topic, payload)
                self._retained[topic] = payload

    def send(self, event: Event) -> None:
        crop, events, text = f"{self._root}/crop", f"{self._root}/events", json.dumps(event.fields)
        if not self._fits(events, text):
            raise RefusedError(f"event {event.fields['id']} is too large for the broker")
        if event.crop:  # First, so that whatever the event sets off finds its picture.
            self._retain(crop, event.crop)
        if refusal := self._publish(events, text):
            raise UnreachableError(f"the broker says: {refusal}")

    def close(self) -> None:
        self._disconnect()

    def _topics(self, states: Sequence[Notice]) -> Iterator[tuple[str, str]]:
        for state in states:
            if isinstance(state, Health):
                yield f"{self._root}/camera", state.state
            elif isinstance(state, Counts):
                if self._discovery is not None:
                    yield from home_assistant.announcements(self._discovery, self._root, state)
                yield f"{self._root}/counts", json.dumps(asdict(state))
        yield f"{self._root}/availability", "online"

    def _connect(self) -> None:
        """Only MQTT 5 says when a message is refused or too large, but not all brokers speak it."""
        for protocol in (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311):
            self._open(protocol)
            try:
                answer = self._answer()
            except UnreachableError:
                if protocol == MQTTProtocolVersion.MQTTv311:
                    raise
                continue
            if answer != "Unsupported protocol version":
                break
        if answer.is_failure:
            self._disconnect()
            raise UnreachableError(f"the broker says: {answer}")

    def _open(self, protocol: MQTTProtocolVersion) -> None:
        self._disconnect()
        # With the same id, the broker ends an earlier connection before it hears from this one.
        name, address = f"foveate{identify(self._root)[:16]}", self._address
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=protocol)
        client.on_connect = client.on_publish = self._hear
        client.will_set(f"{self._root}/availability", "offline", AT_LEAST_ONCE, retain=True)
        if address.user is not None:
            client.username_pw_set(address.user, address.password)
        try:
            if address.scheme == "mqtts":
                client.tls_set_context(ssl.create_default_context(cafile=self._ca_file))
            client.connect(address.host, address.port, KEEP_ALIVE)
        except OSError as error:
            raise UnreachableError(error.strerror or type(error).__name__) from None
        self._client = client

    def _hear(
        self, _client: Client, _data: Any, _about: Any, answer: ReasonCode, more: Any
    ) -> None:
        self._answers.append(answer)
        self._largest = getattr(more, "MaximumPacketSize", self._largest)

    def _fits(self, topic: str, payload: str | bytes) -> bool:
        return len(topic.encode()) + len(payload) + PACKET_OVERHEAD <= self._largest

    def _retain(self, topic: str, payload: str | bytes) -> None:
        """No event waits for a picture or a state that the broker will not have."""
        refusal = self._publish(topic, payload, True) if self._fits(topic, payload) else "too large"
        if refusal and topic not in self._refused:
            self._refused.add(topic)
            log.warning("%s: %s is not published: %s", self.name, topic, refusal)

    def _publish(self, topic: str, payload: str | bytes, retain: bool = False) -> str | None:
        """Returns why the broker refused it, if it did."""
        assert self._client is not None
        self._client.publish(topic, payload, AT_LEAST_ONCE, retain)
        return str(answer) if (answer := self._answer()).is_failure else None

    def _answer(self) -> ReasonCode:
        assert self._client is not None
        deadline = time.monotonic() + TIMEOUT
        while not self._answers:
            broken = self._client.loop(POLL) != MQTTErrorCode.MQTT_ERR_SUCCESS
            if (broken or time.monotonic() > deadline) and not self._answers:
                self._disconnect()
                raise UnreachableError("the connection was lost" if broken else "timed out")
        return self._answers.pop()

    def _disconnect(self) -> None:
        client, self._client, self._retained = self._client, None, {}
        self._answers, self._largest = [], inf
        if client is not None and (connection := client.socket()):
            connection.close()  # With no farewell, so that the broker says `offline` for us.
