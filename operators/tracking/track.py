"""One object's motion: a Kalman filter of constant velocity that runs on the frames' own times."""

from dataclasses import dataclass
from math import dist, sqrt
from typing import Self

from foveate.operators.detections import Floats, centres, extents

# Lengths are in sizes of the object, so that one setting serves near and far, large and small.
JITTER = 0.1
"""The deviation of a detection's centre."""
AGILITY = 0.45
"""The deviation that velocity gains in a second."""
FIRST_SPEED = 4.0
"""The deviation of a new object's velocity, a second."""
GROWTH = 0.3
"""The share of a detection's extent that the track's takes on."""
PARKING_SPACE = 0.4
PARKING_SECONDS = 5.0
"""An object that stays so near to one spot for so long, or from the first, is parked."""


@dataclass
class Track:
    """Every field is a plain value, so that it can be saved as it is. Times are in seconds."""

    id: int
    label: str
    centre: list[float]
    extent: list[float]
    velocity: list[float]
    covariance: list[float]
    """Of position, of position with velocity, and of velocity; the same on both axes."""
    seen: float
    """When it was last detected, which is the time that the fields above describe."""
    spot: list[float]
    arrived: float | None = None
    """When it came to `spot`, or None if it has been there from the first."""
    sightings: int = 0
    """Detections that passed the threshold."""
    remembered: bool = False
    """Whether it was given up, and then known again only by its spot."""

    @classmethod
    def begin(cls, number: int, label: str, box: Floats, time: float) -> Self:
        centre, extent = centres(box).tolist(), extents(box).tolist()
        area = extent[0] * extent[1]
        covariance = [JITTER**2 * area, 0, FIRST_SPEED**2 * area]
        return cls(number, label, centre, extent, [0, 0], covariance, time, centre)

    @property
    def size(self) -> float:
        return sqrt(self.extent[0] * self.extent[1])

    @property
    def parked(self) -> bool:
        return self.arrived is None or self.seen - self.arrived >= PARKING_SECONDS

    def expected(self, time: float) -> tuple[float, float, float]:
        """Where a detection of it should be centred: x, y, and the variance of each."""
        (x, y), (variance, _, _) = self._predicted(time)
        return x, y, variance + (JITTER * self.size) ** 2

    def update(self, box: Floats, time: float) -> None:
        prior, (pp, pv, vv) = self._predicted(time)
        doubt = pp + (JITTER * self.size) ** 2
        surprise = centres(box) - prior
        self.centre = (prior + pp / doubt * surprise).tolist()
        self.velocity = (self.velocity + pv / doubt * surprise).tolist()
        self.covariance = [pp - pp * pp / doubt, pv - pp * pv / doubt, vv - pv * pv / doubt]
        self.extent = (self.extent + GROWTH * (extents(box) - self.extent)).tolist()
        self.seen = time
        if dist(self.centre, self.spot) > PARKING_SPACE * self.size:
            self.spot, self.arrived = self.centre, time

    def _predicted(self, time: float) -> tuple[list[float], list[float]]:
        elapsed, (pp, pv, vv) = max(time - self.seen, 0), self.covariance
        noise = (AGILITY * self.size) ** 2 * elapsed
        centre = [x + v * elapsed for x, v in zip(self.centre, self.velocity, strict=True)]
        return centre, [
            pp + 2 * pv * elapsed + (vv + noise / 3) * elapsed**2,
            pv + (vv + noise / 2) * elapsed,
            vv + noise,
        ]
