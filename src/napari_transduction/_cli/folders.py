"""Pairing the files of several folders into cases, by their names without the ending."""

import unicodedata
from pathlib import Path

from .._files import formats
from .._runtime.errors import InputError
from .arguments import Command, Paths

# A file of these formats is always a case. Others often lie beside their own conversion, or are no images at all.
_USUAL_FORMATS = ("tiff", "ome_zarr", "nrrd", "nifti", "png_jpeg")


def is_batch(command: Command) -> bool:
    """Tell whether IMAGE is a folder of cases.

    It is one image with one file of seeds, or with one output and either `axes` or no seeds.
    """
    paths = command.paths
    one_output = formats.ending(paths.output) is not None
    if paths.seeds is None:
        return _is_folder(paths.image) and not one_output
    slices = command.read_options.axes is not None and one_output
    return _is_folder(paths.image) and _is_folder(paths.seeds) and not slices


class Folders:
    """The cases of a command whose IMAGE is a folder of them."""

    def __init__(self, command: Command) -> None:
        self._request = command
        paths = command.paths
        self._listings = {folder: _listing(folder) for folder in filter(_is_folder, paths.inputs())}
        seeds = self._listings[paths.seeds] if paths.seeds else {}
        images = self._listings[paths.image]
        for name in images.keys() - seeds.keys():
            if not any(_is_usual(path) or (paths.model and _is_image(path)) for path in images[name]):
                del images[name]
        others = formats.visible(paths.image)
        # One with seeds is meant as a case, and fails for its format.
        self._unread = {_key(p.stem): [p] for p in others if _key(p.stem) in seeds.keys() - images.keys()}
        #: The name of each case.
        self.names = sorted(images | self._unread)
        used = {part for files in (images | self._unread).values() for path in files for part in formats.parts(path)}
        #: What IMAGE and SEEDS hold that belongs to no case.
        self.skipped = [path for path in others if path not in used and path.absolute() not in used]
        #: The seeds that belong to no image, and the cases that have seeds.
        self.unused_seeds = [path for name in sorted(seeds.keys() - self.names) for path in seeds[name]]
        self.seeded = [name for name in self.names if name in seeds]
        self.skipped += self.unused_seeds

    def inputs(self) -> list[Path]:
        """List every file that any case may read."""
        single = [path for path in self._request.paths.inputs() if path not in self._listings]
        return single + [path for listing in self._listings.values() for files in listing.values() for path in files]

    def case(self, name: str) -> Paths:
        """Give the files of one case."""
        if name in self._unread:
            raise InputError(f"{self._unread[name][0]} is of a format that is not read. {formats.KNOWN_ENDINGS}")

        def inside(path: Path) -> Path:
            if path not in self._listings:
                return path  # one mask or prior for all cases
            matches = self._listings[path].get(name, [])
            if len(matches) != 1:
                raise InputError(f"{path} must hold one image named {name}.*, but holds {len(matches)}.")
            return matches[0]

        folders = self._request.paths
        chosen = self._request.ending
        image = inside(folders.image)
        end = f".{chosen.lstrip('.')}" if chosen else formats.output_ending(image)
        # These formats have no room for the probabilities of many labels.
        end_of_planes = {".png": ".tif", ".seg.nrrd": ".nrrd", ".zip": ".tif", ".stl": ".nrrd", ".obj": ".nrrd"}.get(
            end, end
        )
        return Paths(
            image,
            inside(folders.seeds) if folders.seeds and (name in self.seeded or not folders.model) else None,
            folders.output / f"{formats.stem(image)}{end}",
            folders.probabilities and folders.probabilities / f"{formats.stem(image)}{end_of_planes}",
            mask=folders.mask and inside(folders.mask),
            prior_labels=folders.prior_labels and inside(folders.prior_labels),
            prior_weight=folders.prior_weight and inside(folders.prior_weight),
            model=folders.model,
            priors={label: inside(path) for label, path in folders.priors.items()},
        )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and formats.ending(path) is None  # which a Zarr has


def _is_usual(path: Path) -> bool:
    return formats.input_format(path) in _USUAL_FORMATS and formats.stem(path) != path.name


def _is_image(path: Path) -> bool:
    """Tell whether a file without seeds is meant for a model. A folder is only if it holds a DICOM series."""
    return formats.input_format(path) not in ("slices", "imagej_rois", "ilastik")


def _listing(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's images and folders by name. The data file of a detached header is no image of its own."""
    files = formats.visible(folder)
    data = {part for path in files if formats.ending(path) == ".nhdr" for part in formats.parts(path)[1:]}
    named: dict[str, list[Path]] = {}
    for path in files:
        if formats.input_format(path) not in (None, "stl_obj") and path.absolute() not in data:
            named.setdefault(_key(formats.stem(path)), []).append(path)
    return {name: list(filter(_is_usual, paths)) or paths for name, paths in named.items()}


def _key(name: str) -> str:
    """Compose accents, which macOS may store as separate characters."""
    return unicodedata.normalize("NFC", name)
