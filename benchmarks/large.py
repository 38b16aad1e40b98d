"""Tiled solving on real volumes: memory and time up to a billion voxels, and agreement with the whole solve.

Usage: python benchmarks/large.py DATA [size] [blocks] [masks] [enlarged] [--voxels 0.125e9 1e9] [--memory 2GB]
"""

import argparse
import dataclasses
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
import numpy as np
import psutil
import zarr
from scipy import ndimage

from napari_transduction import TiledSegmenter, segment
from napari_transduction._blocks.plan import parse_memory
from napari_transduction._grid.boxes import split, whole
from napari_transduction._grid.coarse import WORKING_PIXELS, interpolate

VOLUMES = ("cardiac", "tumours", "chest", "nuclei3d")
CHUNK = 128


class Enlarged:
    """A volume sampled `times` as finely along each axis, made as it is read."""

    def __init__(self, array, times, *, smooth):
        self.array, self.times, self.smooth = array, times, smooth
        self.shape = (*(int(n * times) for n in array.shape[:3]), *array.shape[3:])
        self.dtype = np.dtype(np.float32) if smooth else array.dtype

    def __getitem__(self, key):
        region = tuple(slice(*part.indices(n)) for part, n in zip(key[:3], self.shape, strict=False))
        covered = tuple(slice(max(0, int(p.start / self.times) - 1), int(p.stop / self.times) + 2) for p in region)
        if not self.smooth:
            return self.array[np.ix_(*(((np.arange(p.start, p.stop) + 0.5) / self.times).astype(int) for p in region))]
        part = self.array[covered].astype(np.float32)
        planes = [part] if part.ndim == 3 else np.moveaxis(part, -1, 0)
        planes = [interpolate(plane, covered, region, [self.times] * 3) for plane in planes]
        return planes[0] if part.ndim == 3 else np.stack(planes, -1)


def dice(one, other):
    """Each label's Dice."""
    size = int(max(one.max(), other.max())) + 1
    first, second, both = (np.bincount(each.ravel(), minlength=size) for each in (one, other, one[one == other]))
    return (2 * both / np.maximum(first + second, 1))[first + second > 0]


def overview(case, image, seeds, **plan):
    tiled = TiledSegmenter(image, **case.facts, **plan)
    return tiled.plan, tiled.overview(seeds, **case.options)


def size(arguments):
    """Run the command on the chest CT, enlarged and with fresh noise, watching all of its processes."""
    case = next(cases.load(arguments.data, "chest"))
    limit = parse_memory(arguments.memory)
    print(
        f"\n| voxels | seconds | CPU seconds | ns per voxel | peak MB (of {limit / 1e6:.0f}) | error % |\n"
        + "|---" * 6
        + "|"
    )
    for voxels in arguments.voxels:
        times = 1.002 * (voxels / case.seeds.size) ** (1 / 3)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            paths = [Path(folder, name) for name in ("image.zarr", "seeds.zarr", "labels.ome.zarr")]
            shape = write_enlarged(case, times, *paths[:2])
            command = [sys.executable, "-m", "napari_transduction", "segment", *paths[:2], "-o", paths[2], "--quiet"]
            command += ["--memory", arguments.memory, "--spacing", ",".join(map(str, case.spacing))]
            seconds, cpu, peak = watch(command)
            labels = zarr.open_array(paths[2] / "0", mode="r")
            centres = [((np.arange(n) + 0.5) * times).astype(int) for n in case.seeds.shape]
            error = case.error(labels.oindex[tuple(np.minimum(c, n - 1) for c, n in zip(centres, shape, strict=True))])
        count = math.prod(shape)
        print(
            f"| {count:,} | {seconds:.0f} | {cpu:.0f} | {1e9 * seconds / count:.0f} | {peak / 1e6:.0f} | {error:.1f} |",
            flush=True,
        )


def write_enlarged(case, times, image_path, seeds_path):
    image, seeds = Enlarged(case.image, times, smooth=True), Enlarged(case.seeds, times, smooth=False)
    noise = np.random.default_rng(0).normal(0, 10, (CHUNK,) * 3).astype(np.float32)
    stores = [
        zarr.create_array(path, shape=seeds.shape, dtype=dtype, chunks=(CHUNK,) * 3, fill_value=0)
        for path, dtype in ((image_path, np.int16), (seeds_path, seeds.dtype))
    ]
    for region in split(whole(seeds.shape), (CHUNK,) * 3):
        block = image[region]
        stores[0][region], stores[1][region] = np.rint(block + noise[whole(block.shape)]), seeds[region]
    return seeds.shape


def watch(command):
    """Give a command's seconds, CPU seconds, and the peak of its processes' resident memory together."""
    start, peak, cpu = time.perf_counter(), 0, 0.0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family), high_water(process))
                cpu = sum(process.cpu_times()[:4])
            except psutil.Error:
                pass
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, cpu, peak


def high_water(process):
    """The kernel's own record of the peak, where there is one, since sampling can miss it."""
    try:
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    except (OSError, IndexError):
        return 0


def blocks(arguments):
    """Compare small blocks with the whole solve: as planned, and from a coarse level forced to a quarter the size."""
    print(
        "\n| case | voxels | coarse level | least Dice | forced level | least, median Dice | error %: whole, forced |"
    )
    print("|---" * 7 + "|")
    for case in (case for suite in VOLUMES for case in cases.load(arguments.data, suite)):
        expected, cells = segment(case.image, case.seeds, **case.facts, **case.options).labels, []
        for most in (None, int(case.seeds.size / 3.6)):
            plan, coarse = overview(case, case.image, case.seeds, block=48, coarse_pixels=most, memory=arguments.memory)
            scores = dice(labels := coarse.refine(), expected)
            cells += [
                "×".join(map(str, plan.factors)),
                f"{scores.min():.3f}" + f", {np.median(scores):.3f}" * bool(most),
            ]
        errors = f"{case.error(expected):.1f}, {case.error(labels):.1f}"
        print(f"| {case.suite} {case.name} | {case.seeds.size:,} | {' | '.join(cells)} | {errors} |", flush=True)


def masks(arguments):
    """Compare blocks with the whole solve under a mask: the ellipsoid that fills the volume, less its darkest tenth."""
    print("\n| case | coarse level | least, median Dice | unreached: whole, blocks | error %: whole, blocks |")
    print("|---" * 5 + "|")
    for case in (case for suite in arguments.suites for case in cases.load(arguments.data, suite)):
        if case.seeds.size <= WORKING_PIXELS:
            continue
        shape = case.seeds.shape
        bright = ndimage.gaussian_filter(case.image.reshape(*shape, -1).mean(-1), 2)
        mask = (
            sum(np.square(2 * index / n - 1) for index, n in zip(np.indices(shape, sparse=True), shape, strict=True))
            < 1
        )
        mask &= bright >= np.quantile(bright[mask], 0.1)
        expected = segment(case.image, case.seeds, mask=mask, **case.facts, **case.options).labels
        plan, coarse = overview(case, case.image, case.seeds, mask=mask, block=48, memory=arguments.memory)
        scores = dice(labels := coarse.refine(), expected)
        inside = dataclasses.replace(case, truth=case.truth * mask)
        cells = [
            "×".join(map(str, plan.factors)),
            f"{scores.min():.3f}, {np.median(scores):.3f}",
            ", ".join(str(np.sum(mask & (each == 0))) for each in (expected, labels)),
            f"{inside.error(expected):.1f}, {inside.error(labels):.1f}",
        ]
        print(f"| {case.suite} {case.name} | {' | '.join(cells)} |", flush=True)


def middle(case):
    """The middle of a volume of cells, with the truth of those clicked in it. The whole is slow when enlarged."""
    box = (slice(25, 75),) * 3
    seeds, truth = case.seeds[box], case.truth[box]
    return dataclasses.replace(case, image=case.image[box], seeds=seeds, truth=truth * np.isin(truth, seeds))


def enlarged(arguments):
    """Score volumes and their seeds enlarged six times along each axis, against the originals."""
    print("\n| case | voxels | error %, original | enlarged |\n" + "|---" * 4 + "|")
    for suite in arguments.suites:
        small = [case for case in cases.load(arguments.data, suite) if case.seeds.size <= arguments.largest]
        for case in small[:3] if suite != "nuclei3d" else map(middle, small):
            image, seeds = Enlarged(case.image, 6, smooth=True), Enlarged(case.seeds, 6, smooth=False)
            labels = overview(case, image, seeds, memory=arguments.memory)[1].refine()
            errors = (
                case.error(segment(case.image, case.seeds, **case.facts, **case.options).labels),
                case.error(labels[3::6, 3::6, 3::6]),
            )
            print(f"| {suite} {case.name} | {labels.size:,} | {errors[0]:.1f} | {errors[1]:.1f} |", flush=True)


def main():
    parts = {"size": size, "blocks": blocks, "masks": masks, "enlarged": enlarged}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of cases, as cases.py describes it")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--voxels", type=float, nargs="+", default=[0.125e9, 1e9], help="the sizes to time")
    parser.add_argument("--memory", default="2GB")
    parser.add_argument("--suites", nargs="+", choices=VOLUMES, default=VOLUMES, help="the suites to enlarge or mask")
    parser.add_argument("--largest", type=float, default=1.2e6, help="enlarge only volumes of up to this many voxels")
    parser.add_argument("--scratch", type=Path, help="where to put the large files, about 1.5 GB")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
