"""The plugin's writers. Each takes a Labels layer's data and state, and is one entry in napari's Save dialog."""

from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Labels

from .._files import formats
from .._files.geometry import Geometry
from .._files.locks import locked
from .._files.stored import Stored
from .._grid.axes import SPATIAL, Axes, default_axes
from .._runtime.errors import InputError
from .file_geometry import geometry_of, same_place
from .legend import colours_in, names_in
from .notes import notes_in
from .source_file import SourceFile, file_of, open_images, source_of
from .world_grid import WorldGrid


def write_nifti(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write NIfTI."""
    return _write(path, ".nii.gz", data, state)


def write_slicer(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write a 3D Slicer segmentation, or plain NRRD."""
    return _write(path, ".seg.nrrd", data, state)


def write_tiff(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write ImageJ or OME TIFF."""
    return _write(path, ".tif", data, state)


def write_ome_zarr(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write OME-Zarr labels."""
    return _write(path, ".ome.zarr", data, state)


def write_rois(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write an ImageJ ROI set."""
    return _write(path, ".zip", data, state)


def write_png(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write a PNG with a palette."""
    return _write(path, ".png", data, state)


def write_stl(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write an STL file for each label."""
    return _write(path, ".stl", data, state)


def write_obj(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write an OBJ file with an object for each label."""
    return _write(path, ".obj", data, state)


def write_labels(path: str | Path, layer: Labels, data: Any = None, features: Any = None) -> list[str]:
    """Write a layer, or other `data` and `features` on its grid, in the format that the name gives or else as TIFF."""
    own, state, _ = layer.as_layer_data_tuple()
    if features is not None:
        state["features"] = type(layer.features)(features)
    return _write(str(path), ".tif", own if data is None else data, state)


def axes_of(grid: WorldGrid, notes: dict[str, Any]) -> Axes:
    """Tell what the axes of labels are: as the user said for their image, or else by their names and units."""
    possible = grid.possible_axes()
    answers = [notes.get("axes")]
    answers += [notes_in(image.metadata).get("axes") for image in open_images() if WorldGrid.of(image).same_as(grid)]
    letters = next((each for each in answers if each in possible), None) or default_axes(possible)
    if letters is None and (not possible or "c" in possible[0]):
        raise InputError("The labels' axes are not known. Name them t, c, z, y and x, or choose napari's own writer.")
    return Axes(letters or possible[0], grid.shape)  # of four bare axes, the first is time


def _write(name: str, ending: str, data: Any, state: dict[str, Any]) -> list[str]:
    """Write in the format that the name gives. Not every system's dialog adds the chosen `ending` to a bare name."""
    path = Path(name if formats.ending(Path(name)) else name + ending)
    try:
        stored = _stored(data[0] if state.get("multiscale") else data, state, path)
        path = formats.destination(path, None)
        with locked(path):
            # The dialog has asked before replacing the name that was typed, and no other.
            written = formats.write({path: stored}, overwrite=path == Path(name) and path.exists())
    except InputError as error:
        raise OSError(str(error)) from error  # napari drops a ValueError, and says that there is no such writer
    except FileExistsError as error:
        raise FileExistsError(str(error).replace("allow it to be replaced with `overwrite`", "delete it")) from error
    return [str(each) for each in written]


def _stored(data: Any, state: dict[str, Any], path: Path) -> Stored:
    """Give labels the axes (t)(z)yx, the smallest type, their geometry and their legend, if `path` can hold them."""
    for image in open_images():
        if (file := file_of(image)) and path.exists() and Path(file[0]).resolve() == path.resolve():
            raise InputError(f"{path} is the file of the image '{image.name}'. Give the labels another name.")
    grid = WorldGrid.from_state(data.shape, state)
    notes = notes_in(state.get("metadata", {}))
    axes = axes_of(grid, notes)
    space = tuple(axis for axis, letter in enumerate(axes.letters) if letter in SPATIAL)[-3:]
    time = () if axes.time is None else (axes.time,)
    letters = "t" * len(time) + SPATIAL[-len(space) :]
    shape = tuple(grid.shape[axis] for axis in space)
    formats.check_written(path, letters)
    pixels = data if isinstance(data, np.ndarray) else da.asarray(data)  # type: ignore[no-untyped-call]
    # The other axes hold channels, as seeds on such an image do, or have length 1.
    if others := tuple(axis for axis in range(len(grid.shape)) if axis not in time + space):
        merged = pixels.max(axis=others, keepdims=True)
        if axes.channel is not None and ((pixels != 0) & (pixels != merged)).any():
            raise InputError("The labels differ between channels. Split the layer, or choose napari's own writer.")
        pixels = merged.squeeze(others)
    pixels = pixels.transpose(np.argsort(np.argsort(time + space)).tolist())
    values = np.asarray(np.unique(pixels)).tolist()
    formats.check_holds(path, shape, lowest=values[0], highest=values[-1])
    pixels = pixels.astype(np.min_scalar_type(values[-1])) if values[0] >= 0 else pixels
    geometry = geometry_of(grid, space)
    header = {}
    for source in filter(None, [notes.get("source"), *map(source_of, open_images())]):
        if _lies_on(source, shape, geometry):
            geometry = source.geometry
            header = dict(source.header)
            break
    legend = _legend([value for value in values if value > 0], state) | {"segments": notes.get("segments", {})}
    return Stored(pixels, letters, geometry, header=header, legend=legend)


def _lies_on(source: SourceFile, shape: tuple[int, ...], geometry: Geometry) -> bool:
    return source.shape[-len(shape) :] == shape and same_place(source.geometry, geometry, len(shape))


def _legend(labels: list[int], state: dict[str, Any]) -> dict[str, Any]:
    names = names_in(state["features"])
    colours = colours_in(state["colormap"], labels)
    rows = [colours.get(label, (0, 0, 0) if label == 0 else (1, 1, 1)) for label in range(256)]
    palette = np.rint(255 * np.array(rows)).astype(int).ravel().tolist()
    return {
        "names": {label: names[label] for label in labels if label in names},
        "colours": colours,
        "palette": palette,
    }
