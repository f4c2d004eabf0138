"""From a user's choices about rasters to the way that they are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from foveate.deployments.models import Location
from foveate.operators.cortex.model import Model
from foveate.operators.imagery import Viewing

Bands: TypeAlias = str | Sequence[int | str]
"""Numbers from 1 or names, in a sequence or with commas between."""


def viewing_for(
    model: Model | None,
    bands: Bands | None = None,
    aoi: Location | None = None,
    mask: Location | None = None,
) -> Viewing:
    listed = bands if isinstance(bands, str) else ",".join(map(str, bands or ()))
    return Viewing(
        model.imagery if model else None,
        model.object_size if model else None,
        tuple(band.strip() for band in listed.split(",") if band.strip()),
        None if aoi is None else Path(aoi),
        None if mask is None else str(mask),
    )
