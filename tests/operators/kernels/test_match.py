import ctypes
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from foveate.operators.kernels import isa
from foveate.operators.kernels.cells import LONGEST_RUN, Layer, safe_run
from foveate.operators.kernels.match import Region, match
from foveate.operators.learning.rounding import round_each
from foveate.stream.protocols import InputError


def reference(layer, maps):
    before = (layer.size - layer.stride) // 2
    margin = (before, layer.size - layer.stride - before)
    padded = np.pad(maps.astype(np.int64) - layer.zero, [(0, 0), margin, margin, (0, 0)])
    windows = sliding_window_view(padded, (layer.size, layer.size), axis=(1, 2))
    patches = windows[:, :: layer.stride, :: layer.stride]
    dots = np.einsum("nhwcyx,yxck->nhwk", patches, layer.prototypes).astype(np.float32)
    energy = (patches**2).sum(axis=(3, 4, 5))[..., None].astype(np.float32)
    inverse = 1 / np.sqrt(energy + np.float32(layer.softness))
    sums = patches.sum(axis=(3, 4, 5))[..., None]
    spread = (energy - sums**2 / layer.prototypes[..., 0].size).astype(np.float32)
    response = {
        "centred": dots * (1 / np.sqrt(spread + np.float32(layer.softness))),
        "linear": dots,
        "normalised": dots * inverse,
        "absolute": abs(dots) * inverse,
        "distance": 2 * dots - energy,
    }[layer.response]
    pools = sliding_window_view(response, (layer.pool, layer.pool), axis=(1, 2))
    out = pools[:, :: layer.pool, :: layer.pool].max(axis=(4, 5)) * layer.gain + layer.bias
    return out if layer.readout else out.clip(0, 127).astype(np.uint8)


def random_layer(rng, size, channels, cells, **settings):
    """A layer whose outputs spread over the whole range, so that few are hidden by clipping."""
    prototypes = rng.integers(-127, 128, (size, size, channels, cells), dtype=np.int8)
    ones = np.ones(cells, np.float32)
    raw = Layer(prototypes, ones, 0 * ones, **{**settings, "readout": True})
    sample = reference(raw, rng.integers(0, 128, (1, 24, 24, channels), dtype=np.uint8))
    gain = (rng.choice([-30, 30], cells) / sample.std(axis=(0, 1, 2))).astype(np.float32)
    return Layer(prototypes, gain, 64 - gain * sample.mean(axis=(0, 1, 2)), **settings)


LAYERS = {
    "v1": (6, 4, 32, {"response": "normalised", "stride": 2, "pool": 2, "zero": 64}),
    "gabor": (7, 8, 5, {"response": "absolute", "zero": 64, "softness": 300.0}),
    "imprinted": (4, 12, 70, {"response": "distance", "pool": 2}),
    "pann": (5, 4, 20, {"response": "centred", "pool": 2, "zero": 64}),
    "readout": (1, 64, 21, {"readout": True}),
}
every_path = pytest.mark.parametrize("path", isa.available(), ids=lambda path: path.name)


@every_path
@pytest.mark.parametrize("kind", LAYERS)
def test_equals_the_reference_exactly_on_awkward_sizes(path, kind):
    rng = np.random.default_rng(0)
    size, channels, cells, settings = LAYERS[kind]
    layer = random_layer(rng, size, channels, cells, **settings)
    least = layer.shrink
    for height, width in [
        (least, least),
        (least, 97),
        (71, least),
        (29, 411),
        *rng.integers(4, 75, (12, 2)),
    ]:
        maps = rng.integers(0, 128, (2, height, width, channels), dtype=np.uint8)
        maps.flags.writeable = False
        np.testing.assert_array_equal(match(layer, maps, isa=path), reference(layer, maps))


@every_path
@pytest.mark.parametrize("weight", [-128, 127])
def test_the_largest_products_do_not_saturate(path, weight):
    ones = np.ones(21, np.float32)
    layer = Layer(np.full((1, 1, 64, 21), weight, np.int8), ones, 0 * ones, readout=True)
    out = match(layer, np.full((1, 3, 3, 64), 127, np.uint8), isa=path)
    assert (out == 64 * 127 * weight).all()


@every_path
def test_rounded_prototypes_allow_long_runs_that_never_overflow(path):
    rng, ones = np.random.default_rng(0), np.ones(21, np.float32)
    exact = rng.normal(size=(64, 21))
    exact[:, :3] = 1, -1, 0
    prototypes = round_each(exact)[0][None, None]
    assert safe_run(prototypes) == LONGEST_RUN
    layer = Layer(prototypes, ones, 0 * ones, readout=True)
    favourites = 127 * np.stack([prototypes[0, 0].T > 0, prototypes[0, 0].T < 0]).astype(np.uint8)
    maps = np.ascontiguousarray(favourites[None])
    np.testing.assert_array_equal(match(layer, maps, isa=path), reference(layer, maps))


@pytest.mark.parametrize("seed", range(5))
def test_a_region_gets_the_same_values_and_most_else_is_left_out(seed):
    rng = np.random.default_rng(seed)
    layer = random_layer(rng, 6, 4, 32, **LAYERS["v1"][3])
    maps = rng.integers(0, 128, (1, 8 * 13, 8 * 67, 4), dtype=np.uint8)
    distances = rng.integers(0, 60, (13, 67), dtype=np.uint8)
    out = match(
        layer, maps, lambda *kind: np.full(kind[0], 255, kind[1]), region=Region(distances, 1)
    )
    wanted = (distances <= 1).repeat(2, axis=0).repeat(2, axis=1)
    np.testing.assert_array_equal(out[0, wanted], reference(layer, maps)[0, wanted])
    assert (out == 255).mean() > 0.8


def test_a_map_smaller_than_one_cell_gives_an_empty_map():
    layer = random_layer(np.random.default_rng(0), 6, 4, 32, **LAYERS["v1"][3])
    assert match(layer, np.zeros((1, 3, 40, 4), np.uint8)).shape == (1, 0, 10, 32)


def test_dot_products_are_used_on_the_arm_cpus_that_have_them():
    has_them = platform.machine() == "aarch64" and ctypes.CDLL(None).getauxval(16) >> 20 & 1
    assert (isa.available()[0].name == "arm-dot") == bool(has_them)  # AT_HWCAP, HWCAP_ASIMDDP


def test_a_path_can_be_forced(monkeypatch):
    monkeypatch.setenv("FOVEATE_ISA", "Portable")
    assert isa.selected().name == "portable"
    monkeypatch.setenv("FOVEATE_ISA", "mmx")
    with pytest.raises(InputError, match=r"FOVEATE_ISA.*portable"):
        isa.selected()


def test_a_cpu_without_extensions_takes_the_portable_path_and_gets_the_same_values(tmp_path):
    tests = [f"{__file__}::test_equals_the_reference_exactly_on_awkward_sizes", "-k", "v1"]
    plain_cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "FOVEATE_ISA": ""}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", *tests],
        env=os.environ | plain_cpu | {"PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert "v1-portable] PASSED" in run.stdout
    assert "1 passed" in run.stdout
