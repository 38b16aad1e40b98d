"""Open the networks that come with the package, on ONNX Runtime."""

import functools
from importlib import resources
from typing import Any


@functools.cache
def session(package: str, name: str) -> Any:
    """Give the session of an ONNX file in a package. It runs on the calling thread."""
    import onnxruntime  # slow to import

    options = onnxruntime.SessionOptions()
    # Callers spread their work over threads instead.
    options.intra_op_num_threads = 1
    # Inputs come in many shapes, and what is kept for each would add up.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    model = resources.files(package).joinpath(name).read_bytes()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
