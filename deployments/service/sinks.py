"""The kinds of entry under `sinks:`. A new kind is a class, and a line in `KINDS`."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated

from foveate.deployments.service.kinds import Place, Settings, one_of
from foveate.operators.sinks import Output, open_attention, open_crops, open_sink
from foveate.operators.sources import Feed, Inputs


class SinkSettings(Settings):
    @property
    def target(self) -> Path | None:
        """What it writes to, if no other sink may write there too."""
        return next((value for _, value in self if isinstance(value, Path)), None)

    @abstractmethod
    def open(self, source: Inputs) -> Output: ...


class FileSettings(SinkSettings):
    file: Place

    def open(self, source: Inputs) -> Output:
        endless = source.live or (isinstance(source, Feed) and source.poll is not None)
        return open_sink(self.file, source, append=endless)


class CropSettings(SinkSettings):
    crops: Place

    def open(self, source: Inputs) -> Output:
        return open_crops(self.crops, source)


class AttentionSettings(SinkSettings):
    attention: Place

    def open(self, source: Inputs) -> Output:
        return open_attention(self.attention, source)


KINDS: dict[str, type[Settings]] = {
    "file": FileSettings,
    "crops": CropSettings,
    "attention": AttentionSettings,
}

AnySink = Annotated[SinkSettings, one_of(KINDS, lambda text: "file")]
