"""Compile the kernels ahead of the first real solve."""

import numpy as np

from .._paper.kernel import Kernel
from .segmenter import segment
from .touch_up import touch_up


def warm_up() -> None:
    """Compile what `segment` and `touch_up` need, or load it from the cache.

    Only the first call after installing takes long. The widget makes it in the background when it opens.
    """
    image = np.add.outer(np.arange(96) // 24 % 2, np.arange(96) // 24 % 2).astype(np.float32)
    seeds = np.zeros(image.shape, np.uint16)
    seeds[12::24, 12::24] = np.arange(1, 17).reshape(4, 4)
    segment(image, seeds.clip(max=2))
    segment(image, seeds, target="objects")
    segment(image, seeds.clip(max=2), target="classes")
    touch_up(image, np.zeros_like(seeds), seeds * (seeds == 1))
    segment(np.stack([image] * 2), np.stack([seeds.clip(max=2)] * 2))
    segment(image, seeds.clip(max=2), kernel=Kernel(), prior=None)
