"""Showing a Labels layer as Surface layers."""

import numpy as np
from napari import Viewer
from napari.layers import Labels, Surface
from napari.utils.notifications import show_info

from .._files.legend import default_name
from .._grid.meshes import Mesh, label_meshes
from .._runtime.errors import InputError
from .legend import colours_in, names_in
from .notes import noted, notes_of
from .source_file import open_images, source_of
from .world_grid import WorldGrid
from .writers import axes_of

# More labels than this share one layer.
_MOST_LAYERS = 12


def show_surfaces(viewer: Viewer) -> None:
    """Show a smooth mesh of each label of the selected layer in 3D, in place of any that it had."""
    labels = viewer.layers.selection.active
    camera = viewer.scene.camera
    try:
        if not isinstance(labels, Labels):
            raise InputError("Select one Labels layer first.")
        sources = filter(None, map(source_of, [labels, *open_images()]))
        if any(source.geometry.patient is not None for source in sources):
            camera.orientation = ("away", "down", "right")  # napari's default would mirror the patient
        surfaces = _surfaces(labels, labels.world_to_data(viewer.dims.point), reflected=camera.handedness == "left")
    except InputError as error:
        show_info(str(error))
        return
    for layer in [layer for layer in viewer.layers if notes_of(layer).get("surface_of") == str(labels.unique_id)]:
        viewer.layers.remove(layer)
    for surface in surfaces:
        viewer.add_layer(surface)
    labels.visible = False  # its voxels would stick out of the meshes
    viewer.layers.selection.active = labels
    viewer.dims.ndisplay = 3


def _surfaces(labels: Labels, position: tuple[float, ...], *, reflected: bool) -> list[Surface]:
    """Make the layers for the frame at `position`, in the labels' pixels. The camera may be `reflected`."""
    grid = WorldGrid.of(labels)
    axes = axes_of(grid, notes_of(labels))
    if len(axes.space) < 3:
        raise InputError(f"A mesh needs a volume, and '{labels.name}' is a plane.")
    frame = 0 if axes.time is None else int(np.clip(round(position[axes.time]), 0, grid.shape[axes.time] - 1))
    box = axes.box(frame)
    meshes = list(label_meshes(axes.squeeze(np.asarray((labels.data[0] if labels.multiscale else labels.data)[box]))))
    if not meshes:
        raise InputError(f"'{labels.name}' is empty here.")
    names = names_in(labels.features)
    colours = colours_in(labels.colormap, [mesh.label for mesh in meshes])
    groups: list[tuple[str, list[Mesh]]] = [(f"{labels.name} surfaces", meshes)]
    if len(meshes) <= _MOST_LAYERS:
        groups = [(f"{names.get(mesh.label) or default_name(mesh.label)} surface", [mesh]) for mesh in meshes]
    # The scale keeps the sliders' steps. napari lights a mesh from behind unless layer and camera are reflected alike.
    matrix = grid.to_world()
    steps = np.linalg.norm(matrix[:-1, :-1], axis=0)
    if reflected:
        steps[axes.space[0]] *= -1
    keywords = {
        "scale": steps,
        "units": grid.units,
        "axis_labels": grid.axis_labels,
        "shading": "smooth",
        "blending": "opaque",
    }
    layers = []
    for name, group in groups:
        counts = [len(mesh.vertices) for mesh in group]
        vertices = np.tile([float(side.start) for side in box], (sum(counts), 1))
        vertices[:, axes.space] = np.vstack([mesh.vertices for mesh in group])
        faces = np.vstack([mesh.faces + start for mesh, start in zip(group, np.cumsum([0, *counts]), strict=False)])
        tints = np.repeat([colours.get(mesh.label, (1, 1, 1)) for mesh in group], counts, axis=0)
        vertices = (vertices @ matrix[:-1, :-1].T + matrix[:-1, -1]) / steps
        metadata = noted(surface_of=str(labels.unique_id))
        layers.append(Surface((vertices, faces), name=name, vertex_colors=tints, metadata=metadata, **keywords))
    return layers
