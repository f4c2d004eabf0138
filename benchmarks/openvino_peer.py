"""A model's first pass as an int8 OpenVINO graph: the peer that the kernels are timed against."""

import sys

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.kernels.cells import BRIGHTEST, Layer, padding

# Importing OpenVINO reports usage, unless its telemetry package cannot be imported.
sys.modules["openvino_telemetry"] = None

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402


def compile_first_pass(
    model: Model, height: int, width: int, threads: int = 1, normalised: bool = True
) -> ov.CompiledModel:
    """From (1, height, width, channels) uint8 retina output to the (1, rows, columns, n) readout.

    Without `normalised`, no patch is divided by its norm. The values are then wrong, but every
    layer is one fused int8 convolution, which is OpenVINO at its fastest.
    """
    retina = ops.parameter([1, height, width, model.first.layers[0].channels], np.uint8)
    maps = ops.transpose(ops.convert(retina, np.float32), [0, 3, 1, 2])
    for layer in model.first.layers:
        maps = _layer(layer, maps, normalised and layer.response == "normalised")
    graph = ov.Model([ops.transpose(maps, [0, 2, 3, 1])], [retina])
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    return ov.Core().compile_model(graph, "CPU", settings)


def _as_bytes(maps: ov.Node, lowest: int) -> ov.Node:
    limits = np.float32(lowest), np.float32(lowest + 255)
    return ops.fake_quantize(maps, *limits, *limits, 256)


def _layer(layer: Layer, maps: ov.Node, normalised: bool) -> ov.Node:
    if layer.zero:
        maps = _as_bytes(ops.subtract(maps, np.float32(layer.zero)), -128)
    before, after = padding(layer.size, layer.stride)
    window = [layer.stride] * 2, [before] * 2, [after] * 2
    weights = ops.convert(ops.constant(layer.prototypes.transpose(3, 2, 0, 1).copy()), np.float32)
    scale = np.abs(layer.gain).clip(min=1e-12).reshape(-1, 1, 1, 1)
    response = ops.convolution(maps, ops.multiply(weights, scale), *window, [1, 1])
    if normalised:
        squares = ops.reduce_sum(ops.multiply(maps, maps), [1], keep_dims=True)
        mean = ops.avg_pool(squares, *window, [layer.size] * 2, exclude_pad=False)
        energy = ops.add(ops.multiply(mean, np.float32(layer.size**2)), np.float32(layer.softness))
        response = _pool(layer, ops.multiply(response, ops.power(energy, np.float32(-0.5))))
    response = ops.multiply(response, np.sign(layer.gain).reshape(1, -1, 1, 1))
    if layer.readout:
        return ops.add(response, layer.bias.reshape(1, -1, 1, 1))
    response = ops.add(response, layer.bias.reshape(1, -1, 1, 1) - np.float32(0.5))
    response = _as_bytes(ops.clamp(response, 0, BRIGHTEST), 0)
    return response if normalised else _pool(layer, response)


def _pool(layer: Layer, maps: ov.Node) -> ov.Node:
    if layer.pool == 1:
        return maps
    return ops.max_pool(maps, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
