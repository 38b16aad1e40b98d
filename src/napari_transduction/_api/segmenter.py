"""The public entry points."""

import threading
from collections.abc import Callable
from typing import Unpack

from numpy.typing import ArrayLike

from .._grid.image import checked_image
from .._paper.kernel import Kernel
from .._paper.problem import Problem
from .._paper.result import Segmentation
from .._runtime.cancel import cancellable
from .designer import Designer
from .enclosures import Boxes
from .options import AnyPrior, OptionKeywords, Options, Target, Threshold


class Segmenter:
    """Segment one image again and again, keeping what depends on the image alone.

    The parameters are those of `segment`. The image is copied, so later changes to the array have no effect.
    """

    def __init__(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self._designer = Designer(checked_image(image, channel_axis, spacing, mask), kernel)

    def segment(
        self,
        seeds: ArrayLike | None,
        *,
        boxes: Boxes | None = None,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Segmentation:
        """Give what `segment` would for these seeds and its other options, whatever was solved before."""
        checked = Options(**options)
        with cancellable(cancel):
            return self._designer.design(seeds, checked, boxes).solve(progress)

    def problem(
        self, seeds: ArrayLike | None, *, boxes: Boxes | None = None, **options: Unpack[OptionKeywords]
    ) -> Problem:
        """Write out the system that `Segmenter.segment` solves with these arguments.

        `threshold` and `tolerance` are accepted so that one set of options serves both; they do not change the system.
        """
        return self._designer.design(seeds, Options(**options), boxes).problem()


def segment(
    image: ArrayLike,
    seeds: ArrayLike | None,
    *,
    boxes: Boxes | None = None,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    kernel: Kernel | None = None,
    target: Target = Options.target,
    background: int | None = Options.background,
    prior: AnyPrior = Options.prior,
    prior_weight: ArrayLike | None = Options.prior_weight,
    trust: float = Options.trust,
    seed_weight: float = Options.seed_weight,
    threshold: Threshold = Options.threshold,
    tolerance: float = Options.tolerance,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Segment an image from a few painted seeds, by transduction on a weighted graph Laplacian.

    Parameters
    ----------
    image : array_like
        Real values on up to three spatial axes, with or without channels. Pixels that are NaN, infinite or hidden
        by a masked array count as masked.
    seeds : array_like or None
        Whole numbers of the image's spatial shape: a label value where painted, and 0 elsewhere. One label is enough,
        and the rest of the image is then 0. Two or more share out the whole image, unless `background` is named.
    boxes : mapping, optional
        A box round each object, as ``{label: np.s_[10:50, 20:80]}``, or the inside of a loop round it, as a mask. In a
        volume either may lie on one slice. The object may reach a little beyond it. Seeds can be given too.
    channel_axis : int, optional
        The axis that holds channels. Every channel counts, and none is ever guessed.
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis. Only the ratios matter, except to a `Model`.
    mask : array_like, optional
        Pixels where it is false or NaN take no part, and get label 0.
    kernel : Kernel, optional
        The paper's kernel. By default the weights are chosen from the data.
    target : {"regions", "objects", "classes"}, default "regions"
        What was painted: structures that hold their seeds, a click in each of many cells, or examples of textures
        that may occur anywhere.
    background : int, optional
        The label that means "nothing here". It becomes 0 in the labels, and keeps its probability. With regions or
        objects and ``prior="auto"`` it need not be painted. Otherwise it has to be, or be part of your own prior.
    prior : "auto", None, Model, mapping, array_like, SurePrior or Segmentation, default "auto"
        A score for each label at each pixel (section 3.3). ``"auto"`` predicts it from the image and seeds. In
        ``{label: scores}``, painted labels that are left out share what remains of 1. A stack of K planes stands for
        the painted labels if there are K, and else for 1 to K; a single plane is the second of two. With a prior of
        your own, the seeds may be empty or hold one label. A `Model` brings its target and background and needs no
        seeds, but any that are given correct it; each object that it finds gets a new label.
    prior_weight : float or array_like, optional
        The paper's c on unseeded pixels, where the automatic kernel's strongest links weigh about 1. By default a
        stroke overturns the mistake that it lies in, as in `touch_up`, and leaves the rest alone.
    trust : float, default 1
        A factor on the prior's weight, however that was chosen.
    seed_weight : float, default inf
        The paper's c on seeds (equation 7). A finite value forgives sloppy strokes.
    threshold : {"fixed", "adaptive"}, default "fixed"
        ``"adaptive"`` suits seeds that leave only a band round the outline (section 5). It chooses between each
        pixel's two best labels, and leaves the probabilities alone.
    tolerance : float, default 0.01
        The solver stops when it estimates that no probability is further from the exact one; from 1e-5 to 0.5.
    progress : callable, optional
        Called on the calling thread with the share of the work done, rising to 1.
    cancel : threading.Event, optional
        Set it, from any thread, to stop the work.

    Returns
    -------
    Segmentation
        The labels, probabilities and confidence.

    Raises
    ------
    InputError
        For bad input. It is a ValueError.
    MemoryError
        If the job cannot fit in the memory at hand.
    Cancelled
        If `cancel` was set.
    ConvergenceError
        If the solver cannot reach `tolerance`.

    References
    ----------
    O. Duchenne, J.-Y. Audibert, R. Keriven, J. Ponce and F. Ségonne, "Segmentation by transduction", CVPR 2008.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.array([[0, 0, 0, 0, 9, 9]])
    >>> segment(image, [[3, 0, 0, 0, 0, 7]]).labels
    array([[3, 3, 3, 3, 7, 7]])
    """
    return Segmenter(image, channel_axis=channel_axis, spacing=spacing, mask=mask, kernel=kernel).segment(
        seeds,
        boxes=boxes,
        target=target,
        background=background,
        prior=prior,
        prior_weight=prior_weight,
        trust=trust,
        seed_weight=seed_weight,
        threshold=threshold,
        tolerance=tolerance,
        progress=progress,
        cancel=cancel,
    )
