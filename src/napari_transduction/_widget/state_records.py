"""What the dock knows of an image in a project: its choices, and how its result was solved and edited.

Layers are named by their place in the project's list of them.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from napari.layers import Image, Labels, Layer

from .._annotation.fingerprint import Fingerprint
from .._api.settings import Settings
from .._grid.axes import Axes
from .._grid.boxes import Box
from .._grid.runs import Runs
from .._paper.kernel import Kernel
from .dock_state import DockState
from .frames import Frame, FrameRecord, Frames
from .layer_records import table_from, table_record
from .outputs import ResultState
from .pixel_records import array_from, runs_record
from .table import Table
from .world_grid import WorldGrid


def choices_record(state: DockState, layers: list[Layer]) -> dict[str, Any]:
    """Describe the state of the controls."""
    return {
        "layers": {name: layers.index(layer) for name, layer in sorted(state.layers.items()) if layer in layers},
        "channels": [at for at, layer in enumerate(layers) if layer in state.channels],
        "values": dict(state.values),
        "settings": None if state.settings is None else asdict(state.settings),
    }


def choices_from(record: dict[str, Any], layers: Sequence[Layer | None]) -> DockState:
    """Decode a `choices_record`."""
    settings = record["settings"]
    if settings is not None:
        settings = Settings(**settings | {"kernel": settings["kernel"] and Kernel(**settings["kernel"])})
    chosen = WeakValueDictionary({name: layers[at] for name, at in record["layers"].items() if layers[at] is not None})
    channels = WeakSet(layers[at] for at in record["channels"] if layers[at] is not None)
    return DockState(chosen, channels, record["values"], settings)


def result_record(state: ResultState, labels: Labels, layers: list[Layer]) -> dict[str, Any]:
    """Describe the result that `labels` holds."""
    return {
        "labels": layers.index(labels),
        "axes": state.frames.axes.letters,
        "frames": [(at, _frame_record(frame)) for at, frame in state.frames.items()],
        "sources": list(state.frames.sources.items()),
        "names": list(state.table.names.items()),
        "written": table_record(state.table.written),
        "added": table_record(state.table.added),
        "name": state.name,
        "provisional": state.provisional,
        "planes": [(role, layers.index(layer)) for role, layer in state.planes.items() if layer in layers],
    }


def result_from(record: dict[str, Any], image: Image, layers: Sequence[Layer | None]) -> ResultState:
    """Decode a `result_record`."""
    labels: Any = layers[record["labels"]]
    grid = WorldGrid.of(labels)
    frames = Frames(Axes(record["axes"], grid.shape), labels.dtype, {at: _frame_from(f) for at, f in record["frames"]})
    frames.data = labels.data
    frames.sources = dict(record["sources"])
    # The layer's own table stands in for an equal one, whose types may differ once it has been stored.
    written = table_from(record["written"])
    unedited = written is not None and written.equals(table_from(table_record(labels.features)))
    table = Table(labels.features.copy() if unedited else written, table_from(record["added"]))
    table.names = dict(record["names"])
    planes = WeakValueDictionary({role: layers[at] for role, at in record["planes"] if layers[at] is not None})
    return ResultState(image.unique_id, grid, frames, table, record["name"], record["provisional"], planes)


def _frame_record(frame: Frame) -> dict[str, Any]:
    record = {"box": _ends(frame.box), "written": runs_record(frame.written), "edits": _mask_record(frame.edits)}
    if (solved := frame.solved) is None:
        return record
    inputs = solved.fingerprint
    return record | {
        "region": _ends(solved.region),
        "table": solved.table,
        "inputs": inputs.digest() if isinstance(inputs, Fingerprint) else inputs,
        "carried": solved.carried,
        "refined": solved.refined,
        "numbers": list(solved.numbers.items()),
        "split": solved.split,
        "erased": _mask_record(solved.erased),
    }


def _frame_from(record: dict[str, Any]) -> Frame:
    solved = None
    if "region" in record:
        solved = FrameRecord(
            _box(record["region"]),
            record["table"],
            record["inputs"],
            record["carried"],
            record["refined"],
            dict(record["numbers"]),
            tuple(record["split"]),
            _mask_from(record["erased"]),
        )
    return Frame(_box(record["box"]), Runs(array_from(record["written"])), _mask_from(record["edits"]), solved)


def _mask_record(mask: Runs | None) -> dict[str, Any] | None:
    return None if mask is None else runs_record(mask)


def _mask_from(record: dict[str, Any] | None) -> Runs | None:
    return None if record is None else Runs(array_from(record))


def _ends(box: Box) -> list[tuple[int, int]]:
    return [(side.start, side.stop) for side in box]


def _box(ends: list[list[int]]) -> Box:
    return tuple(slice(*side) for side in ends)
