"""Pairing the files of several folders into cases, by their names without the ending."""

import unicodedata
from pathlib import Path

from .._files import formats
from .._runtime.errors import InputError
from .arguments import Command, Paths


def is_folder(path: Path) -> bool:
    """Tell whether `path` is a folder of cases, which a Zarr is not."""
    return path.is_dir() and formats.ending(path) is None


class Folders:
    """The cases of a command whose IMAGE is a folder."""

    def __init__(self, command: Command) -> None:
        self._request = command
        paths = command.paths
        self._listings = {folder: _listing(folder) for folder in filter(is_folder, paths.inputs())}
        seeds = self._listings.get(paths.seeds, {})
        images = self._listings[paths.image]
        others = [path for path in _visible(paths.image) if _name(path) is None]
        # One with seeds is meant as a case, and fails for its format.
        self._unread = {_key(p.stem): [p] for p in others if _key(p.stem) in seeds.keys() - images.keys()}
        #: The name of each case.
        self.names = sorted(images | self._unread)
        used = {part for files in (images | self._unread).values() for path in files for part in formats.parts(path)}
        #: What IMAGE and SEEDS hold that belongs to no case.
        self.skipped = [path for path in others if path not in used and path.absolute() not in used]
        self.skipped += [path for name in sorted(seeds.keys() - self.names) for path in seeds[name]]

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
        own = formats.ending(image) or ""
        end = f".{chosen.lstrip('.')}" if chosen else formats.READ_ONLY.get(own, own)
        # Neither PNG nor Slicer's segmentations have room for the probabilities of many labels.
        end_of_planes = {".png": ".tif", ".seg.nrrd": ".nrrd"}.get(end, end)
        return Paths(
            image,
            inside(folders.seeds),
            folders.output / f"{_name(image)}{end}",
            folders.probabilities and folders.probabilities / f"{_name(image)}{end_of_planes}",
            mask=folders.mask and inside(folders.mask),
            prior_labels=folders.prior_labels and inside(folders.prior_labels),
            prior_weight=folders.prior_weight and inside(folders.prior_weight),
            priors={label: inside(path) for label, path in folders.priors.items()},
        )


def _listing(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's images by name. The data file of a detached header is no image of its own."""
    files = _visible(folder)
    data = {part for path in files if formats.ending(path) == ".nhdr" for part in formats.parts(path)[1:]}
    named: dict[str, list[Path]] = {}
    for path in files:
        if (name := _name(path)) is not None and path.absolute() not in data:
            named.setdefault(_key(name), []).append(path)
    return named


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _name(path: Path) -> str | None:
    """Give a file's name without its ending, if that is a known one."""
    end = formats.ending(path)
    return path.name[: -len(end)] if end and path.name.lower().endswith(end) else None


def _key(name: str) -> str:
    """Compose accents, which macOS may store as separate characters."""
    return unicodedata.normalize("NFC", name)
