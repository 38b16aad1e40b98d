"""Make model-labelled sources: the structures that SAM 2.1 finds in the training images, most of which nobody outlined.

It needs transformers, and downloads the model.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional
from tqdm import tqdm
from transformers import Sam2Config, Sam2Model

from napari_transduction._runtime.arrays import Array, Bools, Integers

from . import sources
from .scene import BACKGROUND

#: The sources whose images hold many structures that are not labelled, and the new source that each goes to.
SOURCES = {"photos": "photos_by_model"} | dict.fromkeys(
    ["heart_mr", "histology_regions", "ms_lesions", "nasopharynx_mr", "plant_em", "sarcoma", "spine_mr"],
    "anatomy_by_model",
)
# Half of the side that SAM was made for, which is enough for these images and four times as fast.
_SIDE = 512
_CLICKS_PER_SIDE = 7
_SLICES = 3
_MODEL = "facebook/sam2.1-hiera-tiny"
# A mask is kept if SAM expects this overlap with the truth, and it keeps this share of itself as the threshold moves.
_LEAST_OVERLAP = 0.55
_LEAST_STABILITY = 0.78
# The least and the greatest share of the image.
_AREAS = (0.002, 0.6)


@torch.no_grad()
def masks(model: Sam2Model, image: Array) -> Iterator[Bools]:
    """Click on a lattice over an 8-bit image of shape (channels, y, x), and yield the trustworthy masks."""
    values = torch.tensor(image / 255, dtype=torch.float32).expand(1, 3, -1, -1)
    values = (functional.interpolate(values, _SIDE, mode="bicubic") - 0.45) / 0.226
    line = (torch.arange(_CLICKS_PER_SIDE) + 0.5) * _SIDE / _CLICKS_PER_SIDE
    embeddings = model.get_image_embeddings(values)
    for row in torch.cartesian_prod(line, line).split(_CLICKS_PER_SIDE):
        answer = model(image_embeddings=embeddings, input_points=row[None, :, None], multimask_output=True)
        for odds, overlap in zip(answer.pred_masks.float().flatten(0, 2), answer.iou_scores.flatten(), strict=True):
            stable = (odds > 1).sum() > _LEAST_STABILITY * (odds > -1).sum()
            if overlap > _LEAST_OVERLAP and stable and _AREAS[0] < (odds > 0).float().mean() < _AREAS[1]:
                resized = functional.interpolate(odds[None, None], image.shape[1:], mode="bilinear", antialias=True)
                yield _tidied(resized[0, 0].numpy() > 0)


def _tidied(mask: Bools) -> Bools:
    """Drop the specks and fill the pinholes."""
    least = 0.03 * mask.sum()
    for _ in range(2):
        pieces = ndimage.label(mask)[0]
        mask = ~(mask & (np.bincount(pieces.ravel()) > least)[pieces])
    return mask


def label_map(found: list[Bools]) -> Integers:
    """Number the masks in order, but for those of which a fifth is already taken."""
    truth = np.full(found[0].shape, BACKGROUND, np.uint8)
    for mask in found:
        free = mask & (truth == BACKGROUND)
        if free.sum() > 0.8 * mask.sum():
            truth[_tidied(free) & free] = truth.max() + 1
    return truth


def without_air(truth: Integers, image: Array) -> Integers:
    """Give the background the blank regions that reach the image's edge."""
    edge = np.unique(np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]]))
    blank = [label for label in edge if image[:, truth == label].std() < 0.2 * image.std()]
    return np.where(np.isin(truth, blank), BACKGROUND, truth)


def _images(case: sources.Case) -> list[Array]:
    if case.truth.ndim == 2:
        return [case.image]
    depth = len(case.truth)
    return [case.image[:, depth * number // (_SLICES + 1)] for number in range(1, _SLICES + 1)]


def main() -> None:
    """Write two cases for each image: one of whole structures, and one of their parts."""
    parser = argparse.ArgumentParser("python -m training.model_labels", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sources, to which the new ones are added")
    data = parser.parse_args().data
    config = Sam2Config.from_pretrained(_MODEL)
    config.prompt_encoder_config.image_size = _SIDE
    config.vision_config.backbone_feature_sizes = [[_SIDE // stride] * 2 for stride in (4, 8, 16)]
    model = Sam2Model.from_pretrained(_MODEL, config=config).eval()
    cases = [case for case in sources.load(data) if case.source in SOURCES]
    images = [(case.source, image) for case in cases for image in _images(case)]
    for number, (source, image) in enumerate(tqdm(images)):
        found = sorted(masks(model, image), key=np.count_nonzero)
        folder = data / SOURCES[source]
        folder.mkdir(exist_ok=True)
        for name, ordered in {"wholes": found[::-1], "parts": found}.items() if found else ():
            truth = without_air(label_map(ordered), image)
            if truth.max() > BACKGROUND:
                path = folder / f"{name}_{number:03}_{source}.npz"
                np.savez_compressed(path, image=np.moveaxis(image, 0, -1).squeeze(), truth=truth)


if __name__ == "__main__":
    main()
