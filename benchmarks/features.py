"""Time each feature through the function and through the widget's button, on a small and two large images.

Both start from nothing known about the image. Without a display, put `xvfb-run -a` in front.
"""

import napari
import numpy as np
from harness import case, parser, timed
from scipy import ndimage
from skimage import data
from stroke import run_until

from napari_transduction import Kernel, Settings, SurePrior, refine, segment, warm_up

#: Each feature's settings, and the layer that it adds.
FEATURES = {
    "default": ({}, None),
    "objects": ({"target": "objects"}, None),
    "classes": ({"target": "classes"}, None),
    "no prior": ({"learn_prior": False}, None),
    "scores as the prior": ({}, "scores"),
    "labels as the prior": ({}, "labels"),
    "mask": ({}, "mask"),
    "soft seeds": ({"seed_weight": 1.0}, None),
    "adaptive threshold": ({"threshold": "adaptive"}, None),
    "radius 2 with patches": ({"kernel": Kernel(radius=2, patch_radius=1), "learn_prior": False}, None),
    "refine": ({}, "rough"),
}


def inputs(folder):
    seeds = np.zeros((303, 384), np.uint8)
    seeds[50:56, 152:158], seeds[88:92, 20:360] = 2, 1
    yield "coins", data.coins(), seeds, (1, 1)
    seeds = np.zeros((1024, 1024), np.uint8)
    seeds[340:440, 150:156] = seeds[700:706, 300:500] = 2
    seeds[30:36, 700:1000] = seeds[100:900, 1000:1006] = 1
    yield "astronaut", np.pad(data.astronaut(), [(0, 512), (0, 512), (0, 0)], "symmetric"), seeds, (1, 1)
    glioma = case(folder, "tumours", "brats_2013_pat0004")
    yield "MR", glioma.image[..., 0].copy(), glioma.seeds, glioma.spacing


def through_function(image, seeds, facts, settings, kind, extra):
    if kind == "rough":
        return timed(lambda: refine(image, extra, **facts), 2)[0]
    options = settings.options({"scores": extra, "labels": SurePrior(extra)}.get(kind))
    options |= facts | {"kernel": settings.kernel, "mask": extra if kind == "mask" else None}
    return timed(lambda: segment(image, seeds, **options).probability(2), 2)[0]


def through_widget(image, seeds, facts, settings, kind, extra):
    controls, scale = widget.controls, facts["spacing"]
    viewer.layers.clear()
    controls.image.value = viewer.add_image(image, scale=scale)
    controls.seeds.value = viewer.add_labels(seeds, scale=scale)
    controls.apply(settings)
    if kind:
        layer = (viewer.add_image if kind == "scores" else viewer.add_labels)(extra, scale=scale)
        (controls.mask if kind == "mask" else controls.prior).value = layer
    run_until(lambda: widget.idle)
    button = controls.refine if kind == "rough" else controls.segment
    seconds, _ = timed(lambda: (button.native.click(), run_until(lambda: widget.idle)), 1)
    if not any(layer.name.endswith("segmentation") for layer in viewer.layers):
        raise SystemExit(controls.status.value)
    return seconds


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    warm_up()
    viewer = napari.Viewer()
    widget = viewer.window.add_plugin_dock_widget("napari-transduction")[1]
    heads, rows = [], {name: [] for name in FEATURES}
    for title, image, seeds, spacing in inputs(folder):
        heads.append(f"{title}, {seeds.size / 1e6:.2g} megapixels")
        facts = {"spacing": spacing, "channel_axis": -1 if image.ndim > seeds.ndim else None}
        rough = 2 * np.roll(segment(image, seeds, **facts).labels == 2, 3, -1).astype(np.uint8)
        holes = (np.indices(seeds.shape) % 50 < 10).all(0) & (seeds == 0)
        extras = {"scores": ndimage.uniform_filter(rough / 2, 5), "labels": rough, "rough": rough, "mask": ~holes}
        for name, (changes, kind) in FEATURES.items():
            job = image, seeds, facts, Settings(background=1, **changes), kind, extras.get(kind)
            rows[name].append(f"{through_function(*job):.2f} / {through_widget(*job):.2f}")
    print("| seconds: function / widget |", " | ".join(heads), "|\n" + "|---" * (len(heads) + 1) + "|")
    for name, cells in rows.items():
        print("|", " | ".join([name, *cells]), "|")
    viewer.close()
