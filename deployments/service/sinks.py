"""The kinds of entry under `sinks:`. A new kind is a class, and a line in `KINDS`."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, PositiveFloat

from foveate.deployments.service.kinds import Place, Settings, one_of
from foveate.operators.atomic import require_writable
from foveate.operators.sinks import open_attention, open_crops, open_sink
from foveate.operators.sinks.address import Address
from foveate.operators.sinks.courier import OUTBOX_BYTES, Channel, Dispatch
from foveate.operators.sinks.outputs import Extras, open_event_crops, open_event_log
from foveate.operators.sinks.retention import Limits
from foveate.operators.sources import Feed, Inputs
from foveate.operators.tracking.notices import identify
from foveate.operators.urls import redact
from foveate.stream.protocols import InputError, Sink

MEGABYTE, DAY = 1e6, 24 * 3600
LIVE_KEEP_MB = 1000


class Owner(NamedTuple):
    """The stream that a sink belongs to."""

    name: str
    ledger: Path
    tracked: bool


class SinkSettings(Settings):
    @property
    def needs_tracks(self) -> bool:
        return False

    @property
    def needs_crops(self) -> bool:
        return False

    def target(self, owner: Owner) -> Path:
        """What it writes to. No other sink may write there too."""
        return next(value for _, value in self if isinstance(value, Path))

    @abstractmethod
    def open(self, source: Inputs, owner: Owner) -> Sink: ...


class BoundedSettings(SinkSettings):
    keep_mb: PositiveFloat | None = None

    def room(self, source: Inputs) -> float:
        """Bytes. Only a live stream's output is bounded without being asked."""
        return MEGABYTE * (self.keep_mb or (LIVE_KEEP_MB if source.live else inf))


class FolderSettings(BoundedSettings):
    keep_days: PositiveFloat | None = None

    def limits(self, source: Inputs) -> Limits:
        return Limits(self.room(source), DAY * (self.keep_days or inf))


class FileSettings(BoundedSettings):
    file: Place

    @property
    def needs_tracks(self) -> bool:
        return self.file.suffix.lower() == ".txt"

    def open(self, source: Inputs, owner: Owner) -> Sink:
        endless = source.live or (isinstance(source, Feed) and source.poll is not None)
        if self.keep_mb and not source.live:
            raise InputError("keep_mb is for the output of a live stream")
        extras = Extras(tracks=owner.tracked, limit=self.room(source))
        return open_sink(self.file, source, append=endless, extras=extras)


class CropSettings(FolderSettings):
    crops: Place

    @property
    def needs_crops(self) -> bool:
        return True

    def open(self, source: Inputs, owner: Owner) -> Sink:
        return open_crops(self.crops, source, self.limits(source))


class AttentionSettings(FolderSettings):
    attention: Place

    def open(self, source: Inputs, owner: Owner) -> Sink:
        return open_attention(self.attention, source, self.limits(source))


class EventSettings(SinkSettings):
    @property
    def needs_tracks(self) -> bool:
        return True

    @property
    def needs_crops(self) -> bool:
        return True


class EventLogSettings(EventSettings, BoundedSettings):
    events: Place

    @property
    def needs_crops(self) -> bool:
        return False

    def open(self, source: Inputs, owner: Owner) -> Sink:
        return open_event_log(self.events, source, self.room(source))


class EventCropSettings(EventSettings, FolderSettings):
    event_crops: Place

    def open(self, source: Inputs, owner: Owner) -> Sink:
        return open_event_crops(self.event_crops, source, self.limits(source))


class NetworkSettings(EventSettings):
    outbox: Place | None = None
    outbox_mb: float = Field(default=OUTBOX_BYTES / MEGABYTE, ge=1)

    @property
    @abstractmethod
    def destination(self) -> str:
        """Without any login, so that events which wait outlast a change of password."""

    @abstractmethod
    def channel(self, stream: str) -> Callable[[], Channel]: ...

    def target(self, owner: Owner) -> Path:
        name = f"{owner.name}-{identify(self.destination)[:8]}.outbox"
        return self.outbox or owner.ledger.with_name(f"{owner.ledger.name}-{name}")

    def open(self, source: Inputs, owner: Owner) -> Sink:
        require_writable(outbox := self.target(owner))
        return Dispatch(self.channel(owner.name), outbox, self.outbox_mb * MEGABYTE)


class MqttSettings(NetworkSettings):
    mqtt: str = Field(repr=False)
    topic: str = Field(default="foveate", pattern=r"^[\w .-]+(/[\w .-]+)*$", max_length=200)
    home_assistant: bool = False
    ca_file: Place | None = None

    @property
    def destination(self) -> str:
        return f"{redact(self.mqtt)} {self.topic}"

    def channel(self, stream: str) -> Callable[[], Channel]:
        from foveate.operators.sinks.mqtt import PORTS, Mqtt

        address = Address.parse(self.mqtt, PORTS)
        if self.ca_file and not (address.scheme == "mqtts" and self.ca_file.is_file()):
            raise InputError("ca_file must be a file, and needs a URL that starts with mqtts")
        discovery = "homeassistant" if self.home_assistant else None
        return partial(Mqtt, address, f"{self.topic}/{stream}", discovery, self.ca_file)


class WebhookSettings(NetworkSettings):
    webhook: str = Field(repr=False)
    headers: dict[
        Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]+$")],
        Annotated[str, Field(pattern=r"^[ -~]*$")],
    ] = Field(default_factory=dict, repr=False)
    with_crops: bool = True

    @property
    def needs_crops(self) -> bool:
        return self.with_crops

    @property
    def destination(self) -> str:
        return redact(self.webhook)

    def channel(self, stream: str) -> Callable[[], Channel]:
        from foveate.operators.sinks.webhook import PORTS, Webhook

        return partial(Webhook, Address.parse(self.webhook, PORTS), self.headers, self.with_crops)


KINDS: dict[str, type[Settings]] = {
    "file": FileSettings,
    "crops": CropSettings,
    "attention": AttentionSettings,
    "events": EventLogSettings,
    "event_crops": EventCropSettings,
    "mqtt": MqttSettings,
    "webhook": WebhookSettings,
}
_BY_SCHEME = {"mqtt": "mqtt", "mqtts": "mqtt", "http": "webhook", "https": "webhook"}

AnySink = Annotated[
    SinkSettings, one_of(KINDS, lambda text: _BY_SCHEME.get(text.partition("://")[0], "file"))
]
