"""The ways a request can end without a result.

None derives from RuntimeError, which napari's generator workers swallow.
"""


class InputError(ValueError):
    """The input cannot be used, and the message says why. Any other ValueError is a bug."""


class Cancelled(Exception):
    """The caller's `cancel` event was set before the work was done."""


class ConvergenceError(ArithmeticError):
    """The solver could not reach the tolerance."""
