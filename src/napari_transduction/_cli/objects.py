"""What the flags for objects do to a case's labels: splitting a class, and dropping what is small."""

import math

from .._annotation.split import objects_of, without_small
from .._blocks.plan import pixel_budget
from .._runtime.arrays import Array
from .._runtime.errors import InputError
from .case_files import CaseFiles

# SciPy's distance transform takes the most.
_BYTES_PER_PIXEL = 64


def check_fits(files: CaseFiles) -> None:
    """Refuse an image whose labels could not be split or filtered whole."""
    needed = _BYTES_PER_PIXEL * math.prod(files.case.shape)
    if files.command.objects.wanted and needed > pixel_budget(files.command.memory):
        raise MemoryError(
            f"--split and --min-size work on all the labels at once, which needs {needed / 1e9:.3g} GB. Raise --memory."
        )


def as_objects(files: CaseFiles, labels: Array, label_values: Array) -> Array:
    """Apply the flags."""
    split, keep_touching, min_size = files.command.objects
    spacing = files.spacing or (1.0,) * labels.ndim
    if split is not None:
        if split not in label_values.tolist():
            raise InputError(f"There is no class {split} to split. The labels are {label_values.tolist()}.")
        labels = objects_of(labels == split, spacing, at_necks=not keep_touching)
    # Rounding must not drop an object of just that size.
    return without_small(labels, min_size / math.prod(spacing) * (1 - 1e-9), renumber=split is not None)
