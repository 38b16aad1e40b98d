"""Write the network as ONNX with 8-bit convolutions, which run twice as fast as 32-bit ones."""

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import onnx
import onnxruntime
import torch
from onnxruntime import quantization

from napari_transduction._priors.trained import cues
from napari_transduction._priors.trained.network import NETWORKS

from .examples import Example
from .network import UNet

# Attention stays in floating point. The operations between convolutions are quantised so that no conversion is needed.
_QUANTISED = ["Conv", "Add", "Relu", "Resize", "AveragePool", "Reshape", "Transpose"]


class _Planes(quantization.CalibrationDataReader):
    def __init__(self, examples: Iterable[Example]) -> None:
        self._inputs = ({"planes": each.planes[None]} for each in examples)

    def get_next(self) -> dict | None:
        return next(self._inputs, None)


def export(network: UNet, ndim: int, calibration: Iterable[Example], path: Path) -> None:
    """Write a graph for images or volumes from "planes" to "coefficients", with free sides.

    The range of each activation is that which it usually has on the `calibration` examples.
    """
    with tempfile.TemporaryDirectory() as folder:
        traced = Path(folder, "traced.onnx")
        folded = Path(folder, "folded.onnx")
        trace(network, ndim, traced)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(traced, options)
        quantization.quantize_static(
            folded,
            path,
            _Planes(calibration),
            op_types_to_quantize=_QUANTISED,
            nodes_to_quantize=_quantised_nodes(onnx.load(folded)),
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )


def trace(network: UNet, ndim: int, path: Path) -> None:
    """Write the same graph in floating point."""
    example = torch.zeros(1, cues.PLANES, *(3 * unit if unit > 1 else 1 for unit in NETWORKS[ndim].multiples))
    axes = {2 + axis: "zyx"[axis] for axis in range(3 - ndim, 3)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (example,),
            path,
            input_names=["planes"],
            output_names=["coefficients"],
            dynamic_axes={"planes": axes, "coefficients": axes},
            opset_version=17,
            dynamo=False,
        )


def _quantised_nodes(model: onnx.ModelProto) -> list[str]:
    """Name the nodes that come before the head and are not part of an attention layer."""
    nodes = list(model.graph.node)
    attention = tuple(node.name.rpartition("/")[0] + "/" for node in nodes if node.op_type == "Softmax")
    head = max(index for index, node in enumerate(nodes) if node.op_type == "Conv")
    return [node.name for node in nodes[:head] if not node.name.startswith(attention)]
