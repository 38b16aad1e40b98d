"""Asking for files, with a name beside the image's suggested."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from .._files import formats
from .._files.project import ENDING
from .controls import Controls
from .source_file import file_of, source_of

_Action = Callable[[str], object]
_PROJECTS = f"Projects (*{ENDING})"
_LABEL_FILES = {
    "TIFF (*.tif)": ".tif",
    "3D Slicer segmentation (*.seg.nrrd)": ".seg.nrrd",
    "NIfTI (*.nii.gz)": ".nii.gz",
    "OME-Zarr (*.ome.zarr)": ".ome.zarr",
    "ImageJ ROIs (*.zip)": ".zip",
    "PNG with a palette (*.png)": ".png",
    "STL meshes (*.stl)": ".stl",
    "OBJ meshes (*.obj)": ".obj",
}


class FileDialogs:
    """Each method does an action with the path that the user gives, or nothing if they cancel."""

    def __init__(self, parent: QWidget, controls: Controls) -> None:
        self._parent = parent
        self._controls = controls

    def ask(self, action: _Action, kinds: str, new_name: str = "") -> None:
        """Ask for a file to open or, if a name is suggested, for one to write."""
        ask = QFileDialog.getSaveFileName if new_name else QFileDialog.getOpenFileName
        if path := ask(self._parent, "Transduction", new_name, kinds)[0]:
            action(path)

    def ask_for_labels(self, action: _Action) -> None:
        """Ask where to save labels. The type that is offered first keeps a scan's orientation and the names."""
        image = self._controls.image.value
        source = None if image is None else source_of(image)
        kinds = list(_LABEL_FILES)
        first = kinds[source is not None and source.geometry.patient is not None]
        suggested = self._beside_image(f"_labels{_LABEL_FILES[first]}")
        path, kind = QFileDialog.getSaveFileName(self._parent, "Save labels", suggested, ";;".join(kinds), first)
        if path and formats.ending(Path(path)) is None:
            path += _LABEL_FILES.get(kind, _LABEL_FILES[first])
            if Path(path).exists():  # the dialog has not asked about this name
                raise FileExistsError(f"{path} exists. Choose it in the dialog to replace it, or give another name.")
        if path:
            action(path)

    def ask_for_table(self, action: _Action) -> None:
        """Ask where to save measurements."""
        self.ask(action, "CSV (*.csv)", self._beside_image("_measurements.csv"))

    def ask_for_model(self, action: _Action, *, new: bool) -> None:
        """Ask for a model to read, or where to save a `new` one."""
        self.ask(action, "Models (*.model)", self._beside_image(".model") if new else "")

    def ask_for_new_project(self, action: _Action, current: Path | None) -> None:
        """Ask where to save a project."""
        self.ask(action, _PROJECTS, str(current or self._beside_image(ENDING)))

    def ask_for_project(self, action: _Action, folder: Path | None = None) -> None:
        """Ask for a project to open."""
        if path := QFileDialog.getOpenFileName(self._parent, "Open a project", str(folder or ""), _PROJECTS)[0]:
            action(path)

    def _beside_image(self, suffix: str) -> str:
        image = self._controls.image.value
        if image is None or (file := file_of(image)) is None:
            return f"{'image' if image is None else image.name}{suffix}"
        path = Path(file[0])
        return str(path.with_name(formats.stem(path) + suffix))
