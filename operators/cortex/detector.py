"""A model with the choices of one run: what every stage is given beside each frame."""

from dataclasses import dataclass
from math import ceil

from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.glances import crop_reach
from foveate.operators.cortex.heat import EXTENT_RANGE, LARGEST_OFFSET
from foveate.operators.cortex.model import Model, SecondPass
from foveate.operators.frame import Tiling
from foveate.operators.kernels import retina
from foveate.stream.protocols import InputError, Version

DEFAULT_TILE = 1536
"""In pixels of the finest band."""
LARGEST_TILE = 8192
"""In pixels of the scene, unless the user asks for more."""
WHOLE_DEPTH = 5
LEAST_EVIDENCE = -1.4
"""A logit, and a low one, because the first pass is there to miss nothing."""
GREATEST_LIFT = 0.8
"""A second pass hardly ever raises an object that is found nowhere else by more evidence."""


@dataclass(frozen=True)
class Detector:
    model: Model
    threshold: float
    classes: tuple[str, ...] | None = None
    """The classes to report; all of them by default."""
    second_pass: bool = True
    crop_budget: int | None = None
    """At most this many attention crops of a frame get a second pass. For live sources alone."""
    keep_crops: bool = False
    keep_attention: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"a threshold lies between 0 and 1, and {self.threshold} does not")
        for name in self.classes or ():
            if name not in self.model.names:
                known = ", ".join(self.model.names)
                raise InputError(f"the model has no class {name!r}; it knows {known}")

    @property
    def version(self) -> Version:
        return self.model.version

    @property
    def fingerprint(self) -> str:
        return repr({**vars(self), "model": str(self.version)})

    @property
    def least_evidence(self) -> float:
        """What a candidate needs of the first pass, to have a chance of passing the threshold."""
        tuned = isinstance(self.model.second, SecondPass) and not self.model.imprints
        if not (tuned and self.threshold and self.second_pass):
            return LEAST_EVIDENCE
        needed = self.model.second.calibration.evidence_for(min(self.threshold, 0.5))
        return max(LEAST_EVIDENCE, min(needed, 0) - GREATEST_LIFT)

    @property
    def cell_halo(self) -> int:
        """The pixels around a cell that its peaks depend on: its neighbours, and all they see."""
        first = self.model.tuned_first
        return (1 + ceil((first.reach + retina.RADIUS) / first.cell)) * first.cell

    @property
    def band_halo(self) -> int:
        """The pixels of its own that a band needs around a tile's core, in whole cells.

        A box centred in the core can be beaten by one half a box away. That one comes from a point
        a little further still.
        """
        if isinstance(first := self.model.first, Windows):
            return ceil(first.halo / first.cell) * first.cell
        reach = EXTENT_RANGE[1] / 2 + LARGEST_OFFSET
        return ceil(reach / first.cell) * first.cell + self.cell_halo

    @property
    def depth(self) -> int:
        """How often a frame is halved: enough for the coarsest band, and for its crops."""
        return (
            max(1, int(self.model.coarsest_step).bit_length()) if self.model.bands else WHOLE_DEPTH
        )

    def tiling(self, core: int | None = None) -> Tiling:
        model, grid = self.model, 2**self.depth
        crops = crop_reach(model) if isinstance(model.second, SecondPass) else 0
        reach = max(self.band_halo + model.first.cell, crops) * bool(model.bands)
        halo = ceil(reach * model.coarsest_step) + 2 * grid
        if core is None:
            core = min(round(DEFAULT_TILE * model.step), LARGEST_TILE)
        return Tiling(core, halo, grid)
