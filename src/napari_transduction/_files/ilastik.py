"""The strokes of an ilastik pixel classification project, through h5py."""

import re
from pathlib import Path

import h5py
import numpy as np

from .._runtime.errors import InputError
from .hdf5 import tagged_axes
from .stored import ReadOptions, Stored


def read(path: Path, read_options: ReadOptions, labels: bool) -> Stored:
    """Read the strokes on one of the project's images as labels, with their names and colours."""
    with h5py.File(path, "r") as file:
        if "PixelClassification/LabelSets" not in file:
            raise InputError("only pixel classification projects are read. Export the labels from ilastik.")
        project = file["PixelClassification"]
        lanes = sorted(file["Input Data/infos"])
        lane = read_options.position_among(len(lanes))
        image = file["Input Data/infos"][lanes[lane]]["Raw Data"]
        image_axes = tagged_axes(image["axistags"][()])
        lengths = dict(zip(image_axes, image["shape"][()].tolist(), strict=True))
        axes = "".join(letter for letter in image_axes if letter != "c" and lengths[letter] > 1)
        pixels = np.zeros([lengths[letter] for letter in axes], np.uint8)
        read_options.check_budget(pixels.nbytes)
        for block in project["LabelSets"][f"labels{lane:03d}"].values():
            own = image_axes if block.ndim == len(image_axes) else f"{axes}c"
            if "axistags" in block.attrs:
                own = tagged_axes(block.attrs["axistags"])
            ends = re.findall(r"(\d+):(\d+)", str(block.attrs["blockSlice"]))
            sides = {letter: slice(int(start), int(stop)) for letter, (start, stop) in zip(own, ends, strict=True)}
            part = pixels[tuple(sides[letter] for letter in axes)]
            strokes = np.moveaxis(block[()], [own.index(letter) for letter in axes], range(len(axes)))
            np.maximum(part, strokes.reshape(part.shape), out=part)
        legend = {
            "names": {label: name.decode() for label, name in enumerate(project["LabelNames"][()], 1)},
            "colours": dict(enumerate(map(tuple, (project["LabelColors"][()] / 255).tolist()), 1)),
        }
        name = image["nickname"][()].decode()
    return Stored(pixels, axes, positions=len(lanes), is_labels=True, name=name, legend=legend)
