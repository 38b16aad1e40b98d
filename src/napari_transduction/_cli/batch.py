"""One case or a folder of them. A case that fails is reported, and the rest go on."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .._errors import ConvergenceError, InputError
from .._files import formats
from .arguments import Paths, Request
from .run import run_case

# Errors whose message is written for users; any other is shown with its type.
_EXPLAINED = (ValueError, MemoryError, OSError, ImportError, ConvergenceError)


def run_all(request: Request) -> int:
    """Segment every case, and give the exit status."""
    if not _is_folder(request.paths.image):
        return int(not _attempt(request, lambda: request.paths, ""))
    images = _listing(request.paths.image)
    if problem := _fault(request, found=bool(images)):
        print(f"error: {problem}", file=sys.stderr)
        return 2
    listing = functools.cache(_listing)
    failed = [
        name for name in images if not _attempt(request, functools.partial(_case, request, name, listing), f"{name}: ")
    ]
    if failed:
        print(f"{len(failed)} of {len(images)} cases failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _attempt(request: Request, find: Callable[[], Paths], prefix: str) -> bool:
    try:
        run_case(replace(request, paths=find()))
    except Exception as error:
        kind = "" if isinstance(error, _EXPLAINED) else f"{type(error).__name__}: "
        print(f"error: {prefix}{kind}{error}", file=sys.stderr)
        return False
    return True


def _is_folder(path: Path) -> bool:
    return path.is_dir() and formats.ending(path) is None


def _fault(request: Request, *, found: bool) -> str | None:
    paths = request.paths
    if not found:
        return f"{paths.image} holds no images. {formats.KNOWN_ENDINGS}"
    if not _is_folder(paths.seeds):
        return f"IMAGE is a folder, so SEEDS must be a folder of files with the same names, and {paths.seeds} is not."
    for output in paths.outputs():
        if output.is_file() or formats.ending(output):
            return f"IMAGE is a folder, so {output} must be one too. Choose the outputs' format with --format."
        if output.resolve() in [path.resolve() for path in paths.inputs()]:
            return f"{output} holds inputs. Write to a folder of its own."
    return None


def _listing(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's images by their names without the ending."""
    named: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        end = formats.ending(path)
        if end and not path.name.startswith(".") and path.name.lower().endswith(end):
            named.setdefault(path.name[: -len(end)], []).append(path)
    return named


def _case(request: Request, name: str, listing: Callable[[Path], dict[str, list[Path]]]) -> Paths:
    def inside(path: Path) -> Path:
        if not _is_folder(path):
            return path  # one mask or prior for all cases
        matches = listing(path).get(name, [])
        if len(matches) != 1:
            raise InputError(f"{path} must hold one image named {name}.*, but holds {len(matches)}.")
        return matches[0]

    folders = request.paths
    image = inside(folders.image)
    own = formats.ending(image) or ""
    end = f".{request.ending.lstrip('.')}" if request.ending else formats.READ_ONLY.get(own, own)
    # Neither PNG nor Slicer's segmentations have room for the probabilities of many labels.
    end_of_planes = {".png": ".tif", ".seg.nrrd": ".nrrd"}.get(end, end)
    return Paths(
        image,
        inside(folders.seeds),
        folders.output / f"{name}{end}",
        folders.probabilities and folders.probabilities / f"{name}{end_of_planes}",
        mask=folders.mask and inside(folders.mask),
        prior_labels=folders.prior_labels and inside(folders.prior_labels),
        prior_weight=folders.prior_weight and inside(folders.prior_weight),
        priors={label: inside(path) for label, path in folders.priors.items()},
    )
