"""Events, counts and availability over MQTT."""

import json
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from foveate.operators.sinks import home_assistant
from foveate.operators.sinks.address import Address
from foveate.operators.sinks.courier import UnreachableError
from foveate.operators.tracking.notices import Counts, Event, Health, identify
from foveate.stream.protocols import Notice

PORTS = {"mqtt": 1883, "mqtts": 8883}
TIMEOUT = 10.0
KEEP_ALIVE = 15
AT_LEAST_ONCE = 1
POLL = 0.1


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

    def show(self, states: Sequence[Notice]) -> None:
        if self._client is None or self._client.loop(0) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._connect()
        for topic, payload in self._topics(states):
            if self._retained.get(topic) != payload:
                self._publish(topic, payload, retain=True)
                self._retained[topic] = payload

    def send(self, event: Event) -> None:
        if event.crop:  # First, so that whatever the event sets off finds its picture.
            self._publish(f"{self._root}/crop", event.crop, retain=True)
        self._publish(f"{self._root}/events", json.dumps(event.fields))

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
        self._disconnect()
        address, answers = self._address, list[ReasonCode]()
        # With the same id, the broker ends an earlier connection before it hears from this one.
        client = Client(CallbackAPIVersion.VERSION2, f"foveate{identify(self._root)[:16]}")
        client.on_connect = lambda _client, _data, _flags, answer, _more: answers.append(answer)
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
        self._wait_for(lambda: bool(answers))
        if answers[0].is_failure:
            self._disconnect()
            raise UnreachableError(f"the broker says: {answers[0]}")

    def _publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        assert self._client is not None
        message = self._client.publish(topic, payload, AT_LEAST_ONCE, retain)
        self._wait_for(lambda: message.rc == 0 and message.is_published())

    def _wait_for(self, done: Callable[[], bool]) -> None:
        assert self._client is not None
        deadline = time.monotonic() + TIMEOUT
        while not done():
            broken = self._client.loop(POLL) != MQTTErrorCode.MQTT_ERR_SUCCESS
            if (broken or time.monotonic() > deadline) and not done():
                self._disconnect()
                raise UnreachableError("the connection was lost" if broken else "timed out")

    def _disconnect(self) -> None:
        client, self._client, self._retained = self._client, None, {}
        if client is not None and (connection := client.socket()):
            connection.close()  # With no farewell, so that the broker says `offline` for us.
