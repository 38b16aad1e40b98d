"""The line under the buttons, the progress bar, and the notice of the first compilation."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from qtpy.QtCore import QObject, QTimer

from .._annotation.request import Incomplete
from .._api.warm_up import warm_up
from .._runtime.errors import Cancelled, ConvergenceError, InputError
from .controls import Controls

# Errors whose message is meant for the user.
_EXPECTED = (InputError, MemoryError, ConvergenceError, OSError, ImportError)
_FAULT = "border-left: 3px solid #e5484d; padding-left: 3px; font-weight: bold"


@cache
def _warming() -> threading.Thread:
    thread = threading.Thread(target=warm_up, name="transduction warm-up", daemon=True)
    thread.start()
    return thread


class Status:
    """Tells the user what is going on."""

    def __init__(self, controls: Controls, parent: QObject) -> None:
        self._controls = controls
        self.if_slow: str | None = None
        """What to say with the progress bar, unless something else is said first."""
        self._compiling = QTimer(parent)
        self._compiling.timeout.connect(self._on_compiling)
        if _warming().is_alive():
            self._compiling.start(2500)  # loading from the cache is over by then

    def say(self, text: str, *, fault: bool = False) -> None:
        """Put a line under the buttons."""
        line = self._controls.status
        style = _FAULT if fault else ""
        line.value = text
        self.if_slow = None
        if style != line.native.styleSheet():
            line.native.setStyleSheet(style)
        # The layout would cut a long message off. Three lines at least keep the folds from jumping with every stroke.
        label = line.native
        label.setMinimumHeight(0)
        needed = label.heightForWidth(label.width()) if label.isVisible() else 0
        label.setMinimumHeight(max(needed, 3 * label.fontMetrics().lineSpacing() + 4))

    def report(self, error: Exception | None, cancelled: str = "Cancelled.") -> None:
        """Say why something did not finish, if it did not."""
        if isinstance(error, Cancelled):
            self.say(cancelled)
        elif isinstance(error, _EXPECTED):
            self.say(str(error), fault=not isinstance(error, Incomplete))
        elif error is not None:
            logging.getLogger("napari_transduction").error("The job failed.", exc_info=error)
            self.say(f"The job failed, and your strokes are safe. {type(error).__name__}: {error}", fault=True)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an error into the line: advice if it is expected, and else a failure."""
        try:
            yield
        except Exception as error:
            self.report(error)

    def show_progress(self, share: float | None) -> None:
        """Show the progress bar, or hide it for None."""
        self._controls.show_progress(share is not None)
        if share is not None:
            # magicgui's own setter would run the event loop from inside the caller's slot.
            self._controls.progress.native.setValue(round(share * self._controls.progress.max))
            if self.if_slow:
                self.say(self.if_slow)

    def _on_compiling(self) -> None:
        self._controls.compiling.native.setVisible(_warming().is_alive())
        self._compiling.setInterval(300)
        if not _warming().is_alive():
            self._compiling.stop()
