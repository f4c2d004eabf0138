"""ONNX graphs for the peers, beside the one that `foveate export` writes."""

import json

import numpy as np
from onnx import TensorProto, helper

from foveate.operators.cortex.exporting import Graph, add_layer, to_onnx


def layers_alone(layers, shape):
    """From the retina's output to the readout."""
    graph = Graph()
    maps = graph.Transpose(graph.Cast("planes", to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    maps = graph.Sub(maps, layers[0].zero)
    for layer in layers:
        maps = add_layer(graph, layer, maps, int8=True)
    return graph.finish(list(shape), maps)


def resnet(like):
    """The ResNet-18 detector of `resnet_peer` in int8, for timing alone.

    Its weights are random and it finds nothing, so it is spared the cost of boxes.
    """
    graph, rng = Graph(), np.random.default_rng(0)

    def in_bytes(maps):
        return graph.DequantizeLinear(
            graph.QuantizeLinear(maps, 0.05, np.uint8(0)), 0.05, np.uint8(0)
        )

    def conv(maps, channels, cells, size=3, stride=1, bias=0.0):
        whole = rng.integers(-9, 10, (cells, channels, size, size), np.int8)
        weights = graph.DequantizeLinear(whole, 1e-3, np.int8(0))
        return graph.Conv(
            maps,
            weights,
            np.full(cells, bias, np.float32),
            strides=[stride] * 2,
            pads=[size // 2] * 4,
        )

    def fire(maps):
        return in_bytes(graph.Relu(maps))

    maps = fire(conv(in_bytes(graph.Cast("planes", to=TensorProto.FLOAT)), 3, 64, 7, 2))
    maps = in_bytes(graph.MaxPool(maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    outputs, channels = {}, 64
    for cells in (64, 64, 128, 128, 256, 256):
        stride = cells // channels
        inner = conv(fire(conv(maps, channels, cells, 3, stride)), cells, cells)
        maps = fire(graph.Add(inner, maps if stride == 1 else conv(maps, channels, cells, 1, 2)))
        outputs[channels := cells] = maps
    coarse = graph.Resize(conv(maps, 256, 128, 1), "", np.float32([1, 1, 2, 2]))
    maps = fire(conv(fire(conv(fire(graph.Add(outputs[128], coarse)), 128, 64)), 64, 64))
    made = graph.finish(
        [1, 3, "height", "width"], conv(maps, 64, like.first.layers[-1].cells, 1, bias=-99)
    )
    return described(made, like, raw=True)


def described(graph, model, raw=False):
    """With the facts of the model's own export. A `raw` graph takes planes, not a retina."""
    facts = json.loads(to_onnx(model).metadata_props[0].value) | {"raw": raw}
    helper.set_model_props(graph, {"foveate": json.dumps(facts)})
    return graph
