"""The ways a valid request can end without a result.

Neither derives from RuntimeError, which napari's generator workers swallow.
"""


class Cancelled(Exception):
    """The caller's `cancel` event was set before the work was done."""


class ConvergenceError(ArithmeticError):
    """The solver could not reach the tolerance."""
