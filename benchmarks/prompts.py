"""Segment one object from one click at its deepest point, or from a box a tenth too large, with no background painted.

With --sam, SAM 2.1 tiny runs beside it. That needs PyTorch and transformers, downloads the model, and takes minutes.
"""

import time

import cases
import numpy as np
from harness import parser, row, table
from scipy import ndimage

from napari_transduction import segment, warm_up

FLAT = ("ultrasound", "lungs", "blood", "particles", "phase_cells", "nuclei")
VOLUMES = ("tumours", "abdomen_mr")
MOST_OBJECTS = 8


def objects(case):
    """Give an even choice of a case's objects, each as its pixels, its deepest point and its box."""
    labels = np.setdiff1d(case.truth, [0, case.background or 0])
    for label in labels[np.unique(np.linspace(0, len(labels) - 1, MOST_OBJECTS).round().astype(int))]:
        own = case.truth == label
        (tight,) = ndimage.find_objects(own.view(np.uint8))
        depth = ndimage.distance_transform_edt(np.pad(own[tight], 1), case.spacing)[(slice(1, -1),) * own.ndim]
        point = tuple(np.add(np.unravel_index(depth.argmax(), depth.shape), [side.start for side in tight]))
        # In a volume the box is drawn on the slice of the click.
        (flat,) = ndimage.find_objects(own[point[:-2]].view(np.uint8))
        slack = [round((side.stop - side.start) / 20) for side in flat]
        sides = zip(flat, slack, own.shape[-2:], strict=True)
        yield own, point, (*point[:-2], *(slice(max(0, s.start - more), min(n, s.stop + more)) for s, more, n in sides))


def ours(case):
    """Give a function from a point or a box to an object's pixels. Each call starts from the image."""

    def find(point=None, box=None):
        if box:
            return segment(case.image, None, boxes={2: box}, **case.facts).labels == 2
        seeds = np.zeros(case.truth.shape, np.uint8)
        seeds[point] = 2
        return segment(case.image, seeds, **case.facts).labels == 2

    return find


class Sam:
    """SAM 2.1 tiny. Of its three answers to a click, the one that it scores best is taken."""

    def __init__(self):
        from transformers import Sam2Model

        self.model = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny").eval().requires_grad_(False)

    def __call__(self, case):
        import torch
        from torch.nn.functional import interpolate

        shape = case.truth.shape
        values = case.image.reshape(*shape, -1)[..., :3].astype(np.float32)
        low, high = (0, 255) if case.image.dtype == np.uint8 else np.quantile(values, [0.001, 0.999])
        values = ((values - low) / (high - low)).clip(0, 1)
        values = (values - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        pixels = torch.tensor(values, dtype=torch.float32).permute(2, 0, 1)[None]
        embeddings = self.model.get_image_embeddings(interpolate(pixels, 1024, mode="bilinear", antialias=True))
        zoom = 1024 / torch.tensor(shape[::-1])

        def find(point=None, box=None):
            if box:
                corners = torch.tensor([[box[1].start, box[0].start], [box[1].stop, box[0].stop]])
                prompt = {"input_boxes": (corners * zoom).reshape(1, 1, 4), "multimask_output": False}
            else:
                place = (torch.tensor(point[::-1]) * zoom).reshape(1, 1, 1, 2)
                prompt = {"input_points": place, "input_labels": torch.ones(1, 1, 1, dtype=torch.int)}
            answer = self.model(image_embeddings=embeddings, **prompt)
            best = answer.pred_masks[0, 0, answer.iou_scores[0, 0].argmax()]
            return (interpolate(best[None, None], shape, mode="bilinear")[0, 0] > 0).numpy()

        return find


def score(tool, suite):
    """Give the mean error from a click and from a box, and the mean CPU seconds from an image to its first object."""
    figures = []
    for case in suite:
        start = time.process_time()
        find = tool(case)
        preparing = time.process_time() - start
        known = case.truth != 0
        own_figures = []
        for own, point, box in objects(case):
            start = time.process_time()
            found = [find(point=point), find(box=box)]
            seconds = preparing + (time.process_time() - start) / 2
            errors = [100 - 200 * (each & own).sum() / ((each & known).sum() + own.sum()) for each in found]
            own_figures.append([*errors, seconds])
        figures.append(np.mean(own_figures, 0))
    return np.mean(figures, 0).tolist()


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--suites", nargs="+", default=FLAT + VOLUMES)
    command.add_argument("--sam", action="store_true")
    arguments = command.parse_args()
    warm_up()
    tools = {"ours": ours} | ({"SAM": Sam()} if arguments.sam else {})
    table("suite", *(f"{tool}: {head}" for tool in tools for head in ("click", "box", "seconds")))
    flat = []
    for name in arguments.suites:
        suite = list(cases.load(arguments.data, name))
        used = [ours] if name in VOLUMES else tools.values()
        figures = [figure for tool in used for figure in score(tool, suite)]
        row(name, *figures)
        flat += [figures] * (name not in VOLUMES)
    if flat:
        row("geometric mean in 2D", *np.exp(np.log(flat).mean(0)).tolist())
