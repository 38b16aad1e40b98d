"""Write a network as ONNX, with its weights stored in half precision, and read them back."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from napari_transduction._priors.trained import cues

from .network import WIDTHS, UNet


def export(network: UNet, path: Path) -> None:
    """Write a graph from "planes" to "coefficients", both with a free batch size and free sides."""
    example = torch.zeros(2, cues.PLANES, *[2 << len(WIDTHS[network.ndim])] * network.ndim)
    axes = {0: "batch"} | {2 + axis: f"side{axis}" for axis in range(network.ndim)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            path,
            input_names=["planes"],
            output_names=["coefficients"],
            dynamic_axes={"planes": axes, "coefficients": axes},
            opset_version=17,
            do_constant_folding=False,  # which would rename weights
            dynamo=False,
        )
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def exported_weights(path: Path) -> dict[str, torch.Tensor]:
    """Read the state of a `UNet` from a file that `export` wrote."""
    tensors = onnx.load(path).graph.initializer
    return {each.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(each)).float() for each in tensors}
