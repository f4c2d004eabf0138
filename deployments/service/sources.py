"""The kinds of `source:`. A new kind is a class, and a line in `KINDS`."""

from abc import abstractmethod
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from foveate.deployments.detection import Options, open_source
from foveate.deployments.service import feeds
from foveate.deployments.service.kinds import Place, Settings, Several, one_of
from foveate.operators.cortex.detector import Detector
from foveate.operators.sources import Camera, Inputs, Replay
from foveate.operators.sources.remote import driver_for
from foveate.operators.urls import is_url


class SourceSettings(Settings):
    @abstractmethod
    def open(self, detector: Detector) -> Inputs: ...


class FileSettings(SourceSettings, feeds.SceneSettings):
    files: Several[feeds.Address] = Field(repr=False)

    def open(self, detector: Detector) -> Inputs:
        ground: Options = {"bands": self.bands, "aoi": self.aoi, "mask": self.mask}
        return open_source(self.files, detector, ground | {"tile": self.tile})


class LiveSettings(SourceSettings):
    fps: float | None = Field(default=None, ge=0.1)
    key_frames: bool = False


class CameraSettings(LiveSettings):
    camera: str = Field(repr=False)
    timeout: PositiveFloat = Camera.timeout
    transport: Literal["tcp", "udp"] = "tcp"

    def open(self, detector: Detector) -> Inputs:
        return Camera(
            self.camera, self.timeout, self.transport, fps=self.fps, keys_only=self.key_frames
        )


class ReplaySettings(LiveSettings):
    replay: Place
    loop: bool = True
    speed: PositiveFloat = 1

    def open(self, detector: Detector) -> Inputs:
        return Replay(self.replay, self.loop, self.speed, fps=self.fps, keys_only=self.key_frames)


KINDS: dict[str, type[Settings]] = {
    "files": FileSettings,
    "camera": CameraSettings,
    "replay": ReplaySettings,
    **feeds.KINDS,
}

AnySource = Annotated[
    SourceSettings | feeds.FeedSettings,
    one_of(KINDS, lambda text: "camera" if is_url(text) and not driver_for(text) else "files"),
]
