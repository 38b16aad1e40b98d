"""The result's features table, with any columns that the user has added."""

from typing import Any

import numpy as np
from napari.layers import Labels

from .._runtime.arrays import Array
from .frames import Frames
from .legend import names_in
from .world_grid import WorldGrid

_COLUMNS = ("index", "frame", "label", "pixels", "size", "mean_confidence", "unit")


class Table:
    """Writes a row for each label of each frame."""

    def __init__(self, written: Any = None, added: Any = None) -> None:
        self.names: dict[int, str] = {}
        """The seeds' names, for the labels that the user has not named in this table."""
        self.written = written
        """The features as they were last shown."""
        self.added = added
        """The user's columns, beside the frame and label of each row."""

    def edited(self, layer: Labels) -> bool:
        """Tell whether a layer's table is no longer as it was written."""
        return self.written is not None and not layer.features.equals(self.written)

    def set_name(self, label: int, name: str) -> None:
        """Name a label in later tables, also where the user has named it in an earlier one."""
        self.names[label] = name
        if self.added is not None and "name" in self.added:
            self.added = self.added.assign(name=self.added["name"].mask(self.added["label"] == label, name))

    def keep_added_columns(self, layer: Labels) -> None:
        """Take the user's columns from a layer, to show them in later tables."""
        features = layer.features
        added = [name for name in features.columns if name not in _COLUMNS]
        keys = _keys(features)
        if self.edited(layer) and "label" in keys:
            self.added = features[keys + added].drop_duplicates(keys) if added else None

    def show(self, layer: Labels, frames: Frames, grid: WorldGrid) -> None:
        """Replace a layer's table."""
        tables = {at: frame.solved.table for at, frame in sorted(frames.items()) if frame.solved and frame.solved.table}
        columns: dict[str, Array] = {}
        if tables:
            names = ("label", "pixels", "mean_confidence")
            label, pixels, confidence = (np.concatenate([table[name] for table in tables.values()]) for name in names)
            size, unit = grid.pixel_size(frames.axes)
            columns = {"index": label}  # napari's tooltips look rows up by this
            if frames.axes.time is not None:
                columns["frame"] = np.repeat(list(tables), [len(table["label"]) for table in tables.values()])
            columns |= {"label": label, "pixels": pixels, "size": pixels * size, "mean_confidence": confidence}
            columns["unit"] = np.full(len(label), unit)
        layer.features = columns
        if columns and self.added is not None and _keys(self.added) == _keys(layer.features):
            layer.features = layer.features.merge(self.added, how="left", on=_keys(self.added))
        if columns and self.names:
            names_given = self.names | names_in(layer.features)
            layer.features = layer.features.assign(name=[names_given.get(value, "") for value in label.tolist()])
        self.written = layer.features.copy()


def _keys(features: Any) -> list[str]:
    """List the columns that tell one row from another. One that the user has filled with text cannot."""
    return [name for name in ("frame", "label") if name in features and features[name].dtype.kind in "iu"]
