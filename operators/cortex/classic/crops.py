"""Standard HMAX, as a second pass: the global C2 of each attention crop, and a classifier."""

from dataclasses import dataclass

import numpy as np

from foveate.operators.cortex.calibration import Calibration
from foveate.operators.cortex.classic.areas import V1, V2, Scales, global_c2
from foveate.operators.cortex.classic.classifiers import Classifier
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Floats, extents, sizes

LEAST_SIDE, LONGEST_SIDE = 48, 4.0
"""Of a crop: in pixels, and as a multiple of its size."""


@dataclass(frozen=True)
class GlobalPass:
    area1: V1
    area2: V2
    readout: Classifier
    size: float
    """The side of a square with each crop's area, unless it is cut from the first pass's C1."""
    reuses_c1: bool
    calibration: Calibration = Calibration()

    @property
    def cells(self) -> list[int]:
        return [self.area1.cells, self.area2.cells]

    def c1_of(self, pyramid: Pyramid, box: Floats) -> Scales:
        shape = (extents(box) / sizes(box) * self.size).clip(LEAST_SIDE, LONGEST_SIDE * self.size)
        width, height = shape.round().astype(int).tolist()
        luma = pyramid.cut(box[None, :2], extents(box)[None] / (width, height), (height, width), 1)
        return self.area1(self.area1.see(luma[0, 0]))

    def c2(self, pyramid: Pyramid, bands: list[tuple[float, Scales]], boxes: Floats) -> Floats:
        """`bands` has the step and the C1 of each of the first pass's, if they are to be reused."""
        features = []
        for box in boxes:
            if bands:
                step, c1 = min(
                    bands, key=lambda band: abs(np.log(sizes(box) / band[0] / self.size))
                )
                c1 = tuple(scale.within(box / step) for scale in c1)
            else:
                c1 = self.c1_of(pyramid, box)
            features.append(global_c2(self.area2, c1))
        return np.reshape(features, (len(boxes), self.area2.cells))
