"""One layer of cells, as the match kernel runs it."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Response = Literal["linear", "normalised", "centred", "absolute", "distance"]

BRIGHTEST = 127
"""Activations are 7-bit, so that no instruction set saturates."""

CHANNEL_GROUP = 4
"""The dot product takes four channels at a time."""

LONGEST_RUN = 4
HEAVIEST_RUN = (2**15 - 1) // BRIGHTEST
"""Without a dot-product instruction, products are added in 16 bits for a run of channel groups.
That is exact if the weights of one sign that meet in a 16-bit lane add up to no more than this."""


@dataclass(frozen=True, eq=False)
class Layer:
    """S cells that match each patch x against prototypes w, then C cells that take the maximum.

    With x measured from `zero`, a cell's response is one of

        linear      w·x
        normalised  w·x / sqrt(|x|² + softness)
        centred     the same with x less its mean, for prototypes whose mean is zero
        absolute    |w·x| / sqrt(|x|² + softness)
        distance    2w·x - |x|², which is |w|² less the squared distance

    Its output is `gain` times the pooled response plus `bias`, cut down to a whole number in 0..127
    unless the layer is a `readout`. The input is padded with `zero`, so that the output is
    `stride * pool` times smaller, rounded down.
    """

    prototypes: NDArray[Any]
    """(size, size, channels, cells) of int8; or of float32, for a readout that takes floats."""
    gain: NDArray[np.float32]
    bias: NDArray[np.float32]
    response: Response = "linear"
    stride: int = 1
    pool: Literal[1, 2] = 1
    zero: int = 0
    softness: float = 1.0
    readout: bool = False
    packed: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    """The weights in the order that each instruction set reads them, made on first use."""

    def __post_init__(self) -> None:
        size, width, channels, cells = self.prototypes.shape
        if size != width or size < self.stride or self.stride < 1 or self.pool not in (1, 2):
            raise ValueError("a layer has square patches that cover its stride, and pools 1 or 2")
        precise = self.floats and self.readout
        if not (precise or self.prototypes.dtype == np.int8) or self.response not in get_args(
            Response
        ):
            raise ValueError("a layer has int8 prototypes, and one of the known responses")
        if (
            channels * self.prototypes.itemsize % CHANNEL_GROUP
            or not self.gain.shape == self.bias.shape == (cells,)
        ):
            raise ValueError("a layer takes channels in fours, with a gain and bias for each cell")

    def __getstate__(self) -> dict[str, Any]:
        # A copy would lose the alignment, and may be bound for another kind of CPU.
        return {**self.__dict__, "packed": {}}

    @property
    def floats(self) -> bool:
        return bool(self.prototypes.dtype == np.float32)

    @property
    def size(self) -> int:
        return int(self.prototypes.shape[0])

    @property
    def channels(self) -> int:
        return int(self.prototypes.shape[2])

    @property
    def cells(self) -> int:
        return int(self.prototypes.shape[3])

    @property
    def shrink(self) -> int:
        return self.stride * self.pool


def run_weights(prototypes: NDArray[Any], run: int = LONGEST_RUN) -> NDArray[Any]:
    """For each of (..., cells) prototypes, the most weight of one sign in a lane of any run."""
    lanes = prototypes.reshape(-1, 2, CHANNEL_GROUP // 2, prototypes.shape[-1]).astype(np.float32)
    signed = np.stack([lanes, -lanes], axis=1).clip(min=0).sum(axis=3)
    runs = sliding_window_view(signed, min(run, len(signed)), axis=0)
    return np.asarray(runs.sum(axis=-1).max(axis=(0, 1, 2)))


def safe_run(prototypes: NDArray[np.int8]) -> int:
    """The longest run that divides a patch's row and cannot overflow."""
    groups = prototypes[0, :, :, 0].size // CHANNEL_GROUP
    runs = (run for run in range(LONGEST_RUN, 1, -1) if groups % run == 0)
    return next((run for run in runs if run_weights(prototypes, run).max() <= HEAVIEST_RUN), 1)


def padding(size: int, stride: int) -> tuple[int, int]:
    """The margins before and after an input that keep each patch centred on its output."""
    return (size - stride) // 2, (size - stride + 1) // 2
