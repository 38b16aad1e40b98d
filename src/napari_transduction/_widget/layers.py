"""The widget's jobs for scripts: layers in, layers out."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal, Unpack

from napari.layers import Image, Labels, Layer, Points, Shapes

from .._annotation.cutoff import EVEN, cut
from .._annotation.session import Session
from .._api.options import ScalarKeywords
from .._api.settings import Settings
from .._grid.boxes import Box
from .._grid.checks import checked_number
from .._paper.kernel import Kernel
from .layer_request import LayerRequest, contrast_windows
from .outputs import Outputs


def segment_layers(
    image: Image | Sequence[Image],
    seeds: Labels | Points | None,
    *,
    points: Points | None = None,
    boxes: Shapes | None = None,
    prior: Image | Labels | Literal["auto"] | None = "auto",
    refine: bool = False,
    mask: Image | Labels | None = None,
    window: bool | tuple[float, float] | Sequence[tuple[float, float] | None] = False,
    rescale: bool = False,
    axes: str | None = None,
    frames: int | Iterable[int] | None = None,
    previous: tuple[Labels, int] | None = None,
    region: Shapes | Box | Literal["seeds"] | None = None,
    grow: bool = True,
    complete_slices: Iterable[tuple[int, ...]] = (),
    done: Labels | None = None,
    cutoff: float = EVEN,
    confidence: bool = False,
    kernel: Kernel | None = None,
    prior_weight: float | None = None,
    **options: Unpack[ScalarKeywords],
) -> list[Layer]:
    """Segment napari layers, as the widget does.

    Spacing comes from the image's whole transform, and the new layers lie exactly on it.

    Parameters
    ----------
    image : Image layer, or several
        Several are the channels of one image. The alpha of an RGBA layer is dropped.
    seeds : Labels layer, Points layer or None
        Strokes or clicks. Seeds on a level of a multiscale image choose that level.
    points : Points layer, optional
        Clicks, beside the strokes. Each has the next label, or the one in its ``seed_label`` feature.
    boxes : Shapes layer, optional
        A rectangle or a loop round each object, labelled as points are. In a volume it lies on one slice.
    prior : Image layer, Labels layer, "auto" or None
        One plane of scores, a stack of them with labels first, or another tool's labels.
    refine : bool
        Take `prior` for a rough mask, and solve a band round its outlines again.
    mask : Image or Labels layer, optional
        Only pixels where it is not 0 take part.
    window : bool, (low, high), or one such pair for each image layer
        Clip intensities to these limits. True takes the layers' contrast limits.
    rescale : bool
        Scale the image to 0–255, as `Kernel.paper` expects.
    axes : str, optional
        One of t, c, z, y and x for each of the image's axes, where their names and units do not tell. Three bare
        axes are space.
    frames : int or iterable of int, optional
        For a time-lapse: one frame, or the frames to carry the first one's labels through.
    previous : (Labels layer, int), optional
        A result and a frame of it, to carry into the first of `frames`.
    region : Shapes layer, tuple of slices or "seeds", optional
        Segment only the box round the shapes, this box, or one fitted round the seeds.
    grow : bool
        Enlarge the region where an object reaches its edge.
    complete_slices : iterable of (axis, index) or (frame, axis, index)
        Fully labelled slices: whatever is not painted there is background. `axis` counts spatial axes.
    done : Labels layer, optional
        Finished objects. They take part in the solve and keep their pixels, unless a stroke inside one splits it.
        Points that lie on one are left out.
    cutoff : float, default 0.5
        With two labels on one frame, the probability that the object, or the higher label, must exceed. Not for cells.
    confidence : bool
        Return a layer with the confidence too.
    kernel, prior_weight, **options
        As for `segment`, except for `progress` and `cancel`.

    Returns
    -------
    list of layers
        Not yet added to a viewer: the Labels layer, then the probability of each label (for cells, or more than
        four, of the selected one), then the confidence and the region if there are any. The planes are those of the
        last frame.
    """
    images = (image,) if isinstance(image, Layer) else tuple(image)
    if isinstance(seeds, Points):
        points = seeds
        seeds = None
    for name, given, kinds in (
        *(("image", layer, (Image,)) for layer in images or [None]),
        ("seeds", seeds, (Labels, type(None))),
        ("points", points, (Points, type(None))),
        ("boxes", boxes, (Shapes, type(None))),
        ("done", done, (Labels, type(None))),
        ("mask", mask, (Image, Labels, type(None))),
        ("prior", None if isinstance(prior, str) and prior == "auto" else prior, (Image, Labels, type(None))),
    ):
        if not isinstance(given, kinds):
            raise TypeError(f"{name} must be a napari {kinds[0].__name__} layer. For arrays, call segment.")
    cutoff = checked_number("cutoff", cutoff, 0.01, 0.99)
    settings = Settings(
        kernel=kernel, learn_prior=prior is not None, prior_weight=prior_weight, rescale=rescale, **options
    )
    layer_request = LayerRequest(
        images,
        settings,
        seeds,
        points,
        prior if isinstance(prior, Layer) else None,
        mask,
        windows=_windows(window, images),
        axes=axes,
        frames=None if frames is None else tuple(frames) if isinstance(frames, Iterable) else (frames,),
        region=region,
        grow=grow,
        complete_slices=tuple(complete_slices),
        refine=refine,
        previous=previous,
        done=done,
        boxes=boxes,
    )
    request, grid = layer_request.freeze()
    outputs = Outputs(images[0], grid, request.image.axes)
    for answer in Session().answers(request):
        outputs.show_labels(cut(answer, cutoff), seeds)
    outputs.show_planes(None if seeds is None else seeds.selected_label, confidence=confidence)
    layers = outputs.layers
    outputs.release()
    return layers


def _windows(window: Any, images: Sequence[Image]) -> tuple[tuple[float, float] | None, ...] | None:
    if window is None or isinstance(window, bool):
        return contrast_windows(images) if window else None
    pairs = [window] * len(images) if isinstance(window[0], Real) else window
    return tuple(Settings(window=pair).window for pair in pairs)  # which checks them
