"""Replay GPU work as a CUDA graph: the network is so small that launching its kernels would take longer."""

from collections.abc import Callable

import torch
from torch import Tensor


def captured(function: Callable[..., Tensor], device: torch.device) -> Callable[..., Tensor]:
    """Wrap a function whose work depends only on the shapes of its tensors. On a CPU it stays as it is."""
    if device.type != "cuda":
        return function
    stream = torch.cuda.Stream()
    pool = torch.cuda.graph_pool_handle()
    graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def call(*tensors: Tensor) -> Tensor:
        shapes = tuple(each.shape for each in tensors)
        if shapes in graphs:
            graph, inputs, output = graphs[shapes]
            for fixed, new in zip(inputs, tensors, strict=True):
                fixed.copy_(new)
            graph.replay()
            return output.clone()
        # The first call really runs, so that libraries set themselves up before the capture.
        inputs = [each.clone() for each in tensors]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = function(*inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            graphs[shapes] = graph, inputs, function(*inputs)
        return result

    return call
