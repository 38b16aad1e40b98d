"""The public entry points: from a caller's arguments to a design, and from its solution to a result."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _inputs
from ._affinity import KernelGraph
from ._arrays import Array
from ._automatic import Automatic
from ._design import Design, Problem, spell_out
from ._errors import Cancelled
from ._kernel import Kernel
from ._memory import require_memory
from ._result import Segmentation
from ._runs import Runs
from ._system import HEAVIEST, System
from ._user_prior import UserPrior, read_prior
from ._zones import Zones

Target: TypeAlias = Literal["regions", "objects", "classes"]
Threshold: TypeAlias = Literal["fixed", "adaptive"]


class _Request(NamedTuple):
    design: Design
    #: The values that the design's labels 1, 2, ... stand for.
    used: Array
    #: Those, and any painted only outside the mask.
    label_values: Array
    seed_weight: float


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
        if not isinstance(kernel, Kernel | None):
            raise ValueError(f"kernel must be a Kernel, such as Kernel.paper(), or None, not {kernel!r}.")
        self._image = _inputs.checked_image(image, channel_axis, spacing, mask)
        values, steps, inside, _ = self._image
        self._graph = None if kernel is None else KernelGraph(values, kernel, steps, inside)

    @functools.cached_property
    def _automatic(self) -> Automatic:
        image = self._image.squeezed()
        require_memory(40 * math.prod(image.shape), _inputs.TOO_LARGE)
        return Automatic(image.values, image.spacing, image.mask)

    def segment(
        self,
        seeds: ArrayLike,
        *,
        target: Target = "regions",
        background: int | None = None,
        prior: Literal["auto"] | UserPrior | None = "auto",
        prior_weight: ArrayLike | None = None,
        trust: float = 1.0,
        seed_weight: float = math.inf,
        threshold: Threshold = "fixed",
        tolerance: float = 0.01,
        progress: Callable[[float], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Segmentation:
        """Give what `segment` would for these seeds, within `tolerance`, whatever was solved before."""
        _inputs.checked_choice("threshold", threshold, ("fixed", "adaptive"))
        tolerance = _inputs.checked_number("tolerance", tolerance, 1e-5, 0.5)
        reached = 0.0

        def report(share: float) -> None:
            nonlocal reached
            if cancel is not None and cancel.is_set():
                raise Cancelled("The segmentation was cancelled.")
            if progress is not None and share > reached:
                progress(reached := share)

        report(0)
        design, used, label_values, seed_weight = self._request(
            seeds, target, background, prior, prior_weight, trust, seed_weight, lambda: report(0)
        )
        report(0.3)
        system = System(design, self._image.mask, seed_weight, lambda: report(0.35))
        zones = Zones(system, len(used), tolerance, lambda share: report(0.4 + 0.55 * share))
        del system
        numbers = design.seeds.copy()
        numbers[zones.unknown] = zones.labels[0]
        if threshold == "adaptive":
            from ._threshold import adapt  # SciPy's filters are slow to import

            painted = self._painted(seeds)[0].number(used)
            adapt(numbers.reshape(self._image.shape), painted, zones, self._image.spacing)
        runs = Runs(numbers.reshape(self._image.shape))
        labels = runs.paint(np.insert(used * (used != background), 0, 0)[runs.values])
        report(1)
        return Segmentation(labels, label_values, used, design.seeds, zones, self._image.invalid_pixels)

    def problem(
        self,
        seeds: ArrayLike,
        *,
        target: Target = "regions",
        background: int | None = None,
        prior: Literal["auto"] | UserPrior | None = "auto",
        prior_weight: ArrayLike | None = None,
        trust: float = 1.0,
        seed_weight: float = math.inf,
        threshold: Threshold = "fixed",
        tolerance: float = 0.01,
    ) -> Problem:
        """Spell out the system that `Segmenter.segment` solves with these arguments.

        `threshold` and `tolerance` are accepted so that one set of options serves both; they do not change the system.
        """
        design, *rest = self._request(seeds, target, background, prior, prior_weight, trust, seed_weight)
        return spell_out(design, self._image.mask, self._image.shape, *rest)  # type: ignore[arg-type]

    def _painted(self, seeds: ArrayLike) -> tuple[Runs, Array, Array]:
        """The runs of the seeds inside the mask, their label values, and the values painted anywhere."""
        array = _inputs.numbers("seeds", seeds)
        runs, anywhere = _inputs.checked_labels("seeds", array, self._image.shape)
        inside = anywhere
        if self._image.mask is not None:
            runs, inside = _inputs.checked_labels("seeds", array * self._image.mask, self._image.shape)
        return runs, inside[inside > 0], anywhere[anywhere > 0]

    def _request(
        self,
        seeds: ArrayLike,
        target: Target,
        background: int | None,
        prior: Literal["auto"] | UserPrior | None,
        prior_weight: ArrayLike | None,
        trust: float,
        seed_weight: float,
        check: Callable[[], None] = lambda: None,
    ) -> _Request:
        _inputs.checked_choice("target", target, ("regions", "objects", "classes"))
        seed_weight = _inputs.checked_number("seed_weight", seed_weight, 1e-12)
        trust = _inputs.checked_number("trust", trust, 1e-6, 1e6)
        background = None if background is None else _inputs.checked_label("background", background)
        weight = None if prior_weight is None else _checked_weight(prior_weight, self._image.shape)
        runs, used, anywhere = self._painted(seeds)
        opinion = None
        if isinstance(prior, str):
            _inputs.checked_choice("prior, if it is a word,", prior, ("auto",))
        elif prior is not None:
            opinion = read_prior(prior, anywhere, background, self._image.shape)
            used = opinion.label_values
        if opinion is None and len(used) < 2:
            raise ValueError(_what_to_paint(used, anywhere))
        numbered, learn = runs.number(used), isinstance(prior, str)
        if self._graph is not None and not learn:
            design = Design(self._graph, numbered)
        else:
            place = used.tolist().index(background) + 1 if background in used.tolist() else None
            numbered = numbered.reshape(self._image.squeezed().shape)
            design = self._automatic.design(numbered, len(used), target=target, background=place, learn=learn)
            if self._graph is not None:
                design = design._replace(graph=self._graph, seeds=design.seeds.reshape(self._image.shape))
        if opinion is not None:
            design = design._replace(seeds=numbered)
            if weight is None:
                image = self._image.squeezed()
                opinion, weight = opinion.overturned(image, numbered.reshape(image.shape), check)
                weight *= 1 if self._graph is None else self._graph.stiffness
            design = design._replace(prior=opinion.on(design.free(self._image.mask), weight))
            if not design.seeds.any() and not np.any(design.prior.weight):  # type: ignore[union-attr]
                raise ValueError("There are no seeds, and the prior has no weight. Paint seeds, or raise prior_weight.")
        elif design.prior is not None and weight is not None:
            free = design.free(self._image.mask).reshape(self._image.shape)
            # Where the learnt prior has no weight it may have no scores either.
            weight = np.broadcast_to(weight, free.shape)[free] * (np.asarray(design.prior.weight) > 0)
            design = design._replace(prior=design.prior._replace(weight=weight.astype(np.float32)))
        if design.prior is not None and trust != 1:
            design = design._replace(prior=design.prior._replace(weight=design.prior.weight * trust))
        label_values = np.union1d(used, anywhere)
        kind = _label_type(runs.values.dtype, int(label_values[-1]))
        return _Request(design, used.astype(kind), label_values.astype(kind), seed_weight)


def _checked_weight(prior_weight: ArrayLike, shape: tuple[int, ...]) -> float | Array:
    weight = _inputs.numbers("prior_weight", prior_weight)
    if not weight.min() >= 0:
        raise ValueError(f"prior_weight must be 0 or more everywhere, but it has the value {weight.min()}.")
    weight = np.minimum(weight, np.float64(HEAVIEST))
    return _inputs.same_shape("prior_weight", weight, shape).astype(np.float32) if weight.ndim else float(weight)


def _what_to_paint(inside: Array, anywhere: Array) -> str:
    if len(anywhere) > len(inside):
        lost = np.setdiff1d(anywhere, inside)[0]
        return f"Label {lost} is painted only outside the mask or on NaN pixels. Paint two labels inside the mask."
    if len(inside):
        return f"Only label {inside[0]} is painted. Paint the background, or a second object, with another label."
    return "There are no seeds. Paint a stroke in the object with one label, and one in the background with another."


def _label_type(seeds: np.dtype[np.generic], highest: int) -> np.dtype[np.generic]:
    """The seeds' type, unless a prior names a label that it cannot hold."""
    fits = seeds.kind != "b" and int(np.array(highest, np.uint64).astype(seeds)) == highest
    return seeds if fits else np.min_scalar_type(highest)


def segment(
    image: ArrayLike,
    seeds: ArrayLike,
    *,
    channel_axis: int | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    kernel: Kernel | None = None,
    target: Target = "regions",
    background: int | None = None,
    prior: Literal["auto"] | UserPrior | None = "auto",
    prior_weight: ArrayLike | None = None,
    trust: float = 1.0,
    seed_weight: float = math.inf,
    threshold: Threshold = "fixed",
    tolerance: float = 0.01,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Segment an image from a few painted seeds, by transduction on a weighted graph Laplacian.

    Parameters
    ----------
    image : array_like
        Real values on up to three spatial axes, with or without channels. NaN and infinite pixels count as masked.
    seeds : array_like
        Whole numbers of the image's spatial shape: a label value where painted, and 0 elsewhere.
    channel_axis : int, optional
        The axis that holds channels. Every channel counts, and none is ever guessed.
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis. Only the ratios matter.
    mask : array_like, optional
        Pixels where it is false take no part, and get label 0.
    kernel : Kernel, optional
        The paper's kernel. By default the weights are chosen from the data.
    target : {"regions", "objects", "classes"}
        What was painted: structures that hold their seeds, a click in each of many cells, or examples of textures
        that may occur anywhere.
    background : int, optional
        The label that means "nothing here". It becomes 0 in the labels, and keeps its probability.
    prior : "auto", None, mapping, array_like, SurePrior or Segmentation
        A score for each label at each pixel (section 3.3). ``"auto"`` learns it from the seeds. In
        ``{label: scores}``, painted labels that are left out share what remains of 1. A stack of K planes stands for
        the painted labels if there are K, and else for 1 to K; a single plane is the second of two. With a prior of
        your own, the seeds may be empty or hold one label.
    prior_weight : float or array_like, optional
        The paper's c on unseeded pixels, where the automatic kernel's strongest links weigh about 1. By default a
        stroke overturns the region that it lands in, and leaves other regions alone.
    trust : float
        A factor on the prior's weight, however that was chosen.
    seed_weight : float
        The paper's c on seeds (equation 7). A finite value forgives sloppy strokes.
    threshold : {"fixed", "adaptive"}
        ``"adaptive"`` suits seeds that leave only a band round the outline (section 5). It chooses between each
        pixel's two best labels, and leaves the probabilities alone.
    tolerance : float
        The largest error in any probability, against the exact solution; from 1e-5 to 0.5.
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
    ValueError
        For bad input.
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
