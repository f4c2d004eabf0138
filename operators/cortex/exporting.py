"""A tuned first pass as an ONNX graph, from planes to readout. docs/performance.md has its use."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from foveate.operators.cortex.detector import LEAST_EVIDENCE
from foveate.operators.cortex.heat import BOX_UNIT
from foveate.operators.cortex.model import Model
from foveate.operators.kernels import retina
from foveate.operators.kernels.cells import BRIGHTEST, Layer, padding
from foveate.operators.picture import COLOUR_PLANES, GREY

OPSET, IR_VERSION = 18, 9


class Graph:
    """`graph.Add(a, b)` adds a node and gives its output's name. Numbers become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, **attributes: Any) -> str:
            output = f"{operator}_{len(self.nodes)}"
            self.nodes.append(
                helper.make_node(operator, list(map(self._named, inputs)), [output], **attributes)
            )
            return output

        return add

    def finish(self, shape: list[Any], maps: str) -> onnx.ModelProto:
        """From uint8 `planes` of this shape to `maps`, as a channel-last `readout`."""
        self.nodes.append(helper.make_node("Transpose", [maps], ["readout"], perm=[0, 2, 3, 1]))
        planes = helper.make_tensor_value_info("planes", TensorProto.UINT8, shape)
        sides: list[Any] = [1, "rows", "columns", "values"]
        readout = helper.make_tensor_value_info("readout", TensorProto.FLOAT, sides)
        whole = helper.make_graph(self.nodes, "first pass", [planes], [readout], self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(whole, opset_imports=opsets, ir_version=IR_VERSION)

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, int | float) else None)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)


def to_onnx(model: Model, int8: bool = False) -> onnx.ModelProto:
    """Takes one scale band, uint8 (1, planes, height, width), and gives (1, rows, columns, values).

    With `int8`, convolutions are marked for integer arithmetic. The values are the same.
    """
    graph, first = Graph(), model.tuned_first
    maps = _retina(graph, graph.Cast("planes", to=TensorProto.FLOAT), model.planes)
    for layer in first.layers:
        maps = add_layer(graph, layer, maps, int8)
    made = graph.finish([1, model.planes, "height", "width"], maps)
    facts = {
        "version": str(model.version),
        "names": model.names,
        "steps": [model.step * 2**octave for octave in range(model.bands)],
        "cell": first.cell,
        "subcells": first.subcells,
        "box_unit": BOX_UNIT,
        "least_heat": max(model.first_calibration.evidence_for(model.threshold), LEAST_EVIDENCE),
        "calibration": vars(model.first_calibration),
    }
    helper.set_model_props(made, {"foveate": json.dumps(facts)})
    return made


def _window_means(
    graph: Graph, plane: str, size: int, stride: int = 1, margins: tuple[int, int] = (0, 0)
) -> str:
    """Of one channel. Runtimes are quick only across channels, so each side in turn stands in."""
    window = {
        "kernel_shape": [size, 1],
        "strides": [stride, 1],
        "pads": [margins[0], 0, margins[1], 0],
    }
    for order in ([0, 3, 2, 1], [0, 2, 1, 3]):
        plane = graph.AveragePool(graph.Transpose(plane, perm=order), count_include_pad=1, **window)
    return str(graph.Transpose(plane, perm=[0, 3, 1, 2]))


def _retina(graph: Graph, planes: str, count: int) -> str:
    """Less its zero, as V1 takes it."""

    def plane(index: int) -> str:
        one = graph.Sub(
            graph.Slice(
                planes, *np.array([[min(index, count - 1)], [min(index, count - 1) + 1], [1]])
            ),
            GREY,
        )
        return str(one if index < count else graph.Mul(one, 0))

    def local_mean(values: str) -> str:
        side = 2 * retina.RADIUS + 1
        wider = graph.Pad(values, np.array([0, 0, retina.RADIUS, retina.RADIUS] * 2), mode="edge")
        return _window_means(graph, wider, side)

    channels = []
    for first in range(0, count, COLOUR_PLANES):
        luma = plane(first)
        mean = local_mean(luma)
        variance = graph.Sub(local_mean(graph.Mul(luma, luma)), graph.Mul(mean, mean))
        deviation = graph.Sqrt(graph.Add(variance, retina.NOISE_FLOOR**2))
        contrast = graph.Round(graph.Div(graph.Mul(graph.Sub(luma, mean), retina.UNIT), deviation))
        channels += [
            contrast,
            graph.Floor(graph.Mul(luma, 0.25)),
            plane(first + 1),
            plane(first + 2),
        ]
    return str(graph.Clip(graph.Concat(*channels, axis=1), -retina.ZERO, BRIGHTEST - retina.ZERO))


def add_layer(graph: Graph, layer: Layer, maps: str, int8: bool) -> str:
    """Gains go into the weights wherever they can, so that a runtime can fuse the rest."""

    def by_cell(values: Any) -> Any:
        return np.asarray(values, np.float32).reshape(1, -1, 1, 1)

    before, after = padding(layer.size, layer.stride)
    window = {"strides": [layer.stride] * 2, "pads": [before, before, after, after]}
    plain = layer.response == "linear" and layer.pool == 1
    scale = np.abs(layer.gain).clip(min=1e-12) ** (layer.response != "distance")
    signs = np.sign(layer.gain).astype(np.int8) ** plain
    whole = np.ascontiguousarray((layer.prototypes * signs).transpose(3, 2, 0, 1))
    weights: Any = whole * scale.reshape(-1, 1, 1, 1)
    if int8:
        zero = np.int8(0) if layer.zero else np.uint8(0)
        maps = graph.DequantizeLinear(graph.QuantizeLinear(maps, 1, zero), 1, zero)
        weights = graph.DequantizeLinear(whole, scale, np.zeros(layer.cells, np.int8), axis=0)
    response = graph.Conv(maps, weights, **window)
    if layer.response != "linear":
        squares = graph.ReduceSum(graph.Mul(maps, maps), np.array([1]))
        mean = _window_means(graph, squares, layer.size, layer.stride, (before, after))
        energy = graph.Mul(mean, layer.size**2)
        if layer.response == "distance":
            response = graph.Sub(graph.Mul(response, 2), energy)
        else:
            response = graph.Mul(response, graph.Pow(graph.Add(energy, layer.softness), -0.5))
        response = graph.Abs(response) if layer.response == "absolute" else response
    if layer.pool == 2:
        response = graph.MaxPool(response, kernel_shape=[2, 2], strides=[2, 2])
    if not plain:
        response = graph.Mul(response, by_cell(layer.gain / scale))
    if layer.readout:
        return str(graph.Add(response, by_cell(layer.bias)))
    # The kernel rounds down, and the next layer's quantisation rounds to the nearest.
    output = graph.Clip(graph.Add(response, by_cell(layer.bias - 0.5)), 0, BRIGHTEST)
    return str(output if int8 else graph.Round(output))
