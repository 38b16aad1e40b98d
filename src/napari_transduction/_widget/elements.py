"""Small controls that magicgui lacks."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import ComboBox, Container, FileEdit, FloatSpinBox, LineEdit, PushButton, Select, Widget
from magicgui.widgets.bases import ButtonWidget
from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy

from .._runtime.errors import InputError

#: napari draws an empty box in the colour of the list round it.
EMPTY_TICK_BOX = "QAbstractItemView::indicator:unchecked {border: 1px solid gray}"
_MOST_ROWS = 3


class OptionalChoice(ComboBox):
    """A choice that may be None. magicgui's own emits no `changed` when None is chosen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.native.currentIndexChanged.connect(self._on_index)

    def _on_index(self, index: int) -> None:
        if index >= 0 and self.native.itemData(index) is None:
            self.changed.emit(None)


class LayerChoice(OptionalChoice):
    """Chooses one layer, or none, and holds on to it when layers are renamed or reordered.

    With `pick`, it takes the layer that this prefers among newcomers whenever it has none.
    """

    def __init__(
        self,
        candidates: Callable[[], list[Layer]],
        *,
        none: str = "none",
        others: Sequence[tuple[str, Any]] = (),
        pick: Callable[[list[Layer]], Layer | None] = lambda layers: None,
        **options: Any,
    ) -> None:
        self._candidates = candidates
        self._pick = pick
        self._fixed = [(f"({none})", None), *others]
        self._listed: list[tuple[str, Any]] = []
        super().__init__(**options)
        shrinkable(self)

    def reset_choices(self, *_: Any) -> None:
        """List the layers that are there now."""
        listed = [*self._fixed, *((layer.name, layer) for layer in self._candidates())]
        if listed == self._listed:
            return
        before = self.value
        known = [value for _, value in self._listed]
        values = [value for _, value in listed]
        chosen = before if before in values else None
        if chosen is None:
            chosen = self._pick([value for value in values[len(self._fixed) :] if value not in known])
        self._listed = listed
        refill(self, listed, chosen)
        if chosen is not before:
            self.changed.emit(chosen)


class LayersChoice(Select):
    """Chooses any number of layers, each with a tick. It is hidden while there are none."""

    def __init__(self, candidates: Callable[[], list[Layer]], **options: Any) -> None:
        self._candidates = candidates
        self._listed: list[tuple[str, Any]] = []
        super().__init__(**options)
        self.native.setSelectionMode(self.native.SelectionMode.MultiSelection)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.native.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.native.setStyleSheet(EMPTY_TICK_BOX)
        self.native.itemSelectionChanged.connect(self._tick)

    def reset_choices(self, *_: Any) -> None:
        """List the layers that are there now."""
        layers = self._candidates()
        listed = [(layer.name, layer) for layer in layers]
        if listed == self._listed:
            return
        self._listed = listed
        before = self.value
        refill(self, listed, [layer for layer in before if layer in layers])
        self._tick()
        self.native.setFixedHeight(min(len(listed), _MOST_ROWS) * max(0, self.native.sizeHintForRow(0)) + 8)
        self.visible = bool(listed)
        if len(self.value) != len(before):
            self.changed.emit(self.value)

    def _tick(self) -> None:
        for item in map(self.native.item, range(self.native.count())):
            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)  # a click on the tick selects the row
            item.setCheckState(Qt.CheckState.Checked if item.isSelected() else Qt.CheckState.Unchecked)


class FolderChoice(FileEdit):
    """A folder, which may be left empty."""

    def __init__(self, name: str, label: str, tooltip: str, empty: str) -> None:
        super().__init__(mode=FileDialogMode.EXISTING_DIRECTORY, name=name, label=label, tooltip=tooltip)
        self.choose_btn.text = "…"
        self.line_edit.value = ""
        self.line_edit.native.setPlaceholderText(empty)
        shrinkable(self.line_edit)

    @property
    def path(self) -> Path | None:
        """The folder, or None."""
        text = self.line_edit.value.strip()
        return Path(text).expanduser().absolute() if text else None


class OptionalNumber(LineEdit):
    """A number of any size, which may be left empty for the data to choose."""

    def __init__(self, name: str, label: str, tooltip: str, empty: str = "automatic") -> None:
        super().__init__(name=name, label=label, tooltip=tooltip)
        self.native.setPlaceholderText(empty)

    @property
    def number(self) -> float | None:
        """The number, or None if the field is empty."""
        try:
            return float(self.value) if self.value.strip() else None
        except ValueError:
            raise InputError(f"{self.label} must be a number such as 0.5, or empty, not {self.value!r}.") from None

    @number.setter
    def number(self, number: float | None) -> None:
        self.value = "" if number is None else str(float(number)).removesuffix(".0")


class OptionalLabel(FloatSpinBox):
    """A label's value, or none. An integer box would stop at 31 bits."""

    def __init__(self, none: str, prefix: str, **options: Any) -> None:
        super().__init__(min=0, max=2**53, step=1, **options)
        self.native.setDecimals(0)
        self.native.setSpecialValueText(none)
        self.native.setPrefix(prefix)
        self.native.setKeyboardTracking(False)
        shrinkable(self)

    @property
    def number(self) -> int | None:
        """The label, or None."""
        return int(self.value) or None

    @number.setter
    def number(self, number: int | None) -> None:
        self.value = number or 0


class Fold(Container[Widget]):
    """A heading that opens and closes a group of controls. superqt's would hide them from magicgui."""

    def __init__(self, title: str, widgets: Sequence[Widget]) -> None:
        self._title = title
        self.heading = PushButton()
        self.heading.native.setStyleSheet("QPushButton {text-align: left; background: transparent; padding: 1px 0}")
        self.body = group(*widgets)
        self.body.margins = (12, 0, 0, 8)
        super().__init__(widgets=[self.heading, self.body], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        """Show or hide the controls."""
        self.is_open = is_open
        self.heading.text = f"{'▾' if is_open else '▸'}  {self._title}"
        self.body.native.setVisible(is_open)


class OnHide(QObject):
    """Does something whenever a widget leaves the screen, which is before its window is destroyed."""

    def __init__(self, widget: QObject, action: Callable[[], None]) -> None:
        super().__init__(widget)
        self._action = action
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Look at an event, and let it pass."""
        if event is not None and event.type() == QEvent.Type.Hide:
            self._action()
        return False


def refill(widget: ComboBox | Select, choices: list[tuple[str, Any]], value: Any) -> None:
    """Give a control other choices and a value, without a signal."""
    with widget.changed.blocked():
        widget.native.clear()  # or magicgui would keep the old order
        widget.choices = lambda _: choices  # a plain list would be forgotten when the control is docked
        if choices:
            widget.value = value


def group(*widgets: Widget, labels: bool = True, label: str = "") -> Container[Widget]:
    """Put controls under one another. Those with a label share a column for it, and the others span the width."""
    column = _tight(Container(labels=False, label=label))
    for has_label, run in groupby(widgets, lambda w: labels and bool(w.label) and not isinstance(w, ButtonWidget)):
        part = _tight(Container(labels=has_label))
        part.extend(run)  # unlike the constructor, this lines the labels up
        for text in part.native.findChildren(QLabel):
            text.setMinimumWidth(round(1.2 * text.minimumWidth()))  # napari's font is larger than the one measured
        column.append(part)
    return column


def row(*widgets: Widget, label: str = "") -> Container[Widget]:
    """Put controls side by side."""
    return _tight(Container(widgets=widgets, layout="horizontal", labels=False, label=label))


def _tight(container: Container[Widget]) -> Container[Widget]:
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    return container


def shrinkable(widget: Any) -> Any:
    """Keep a long entry, such as a layer's name, from widening the dock."""
    widget.native.setMinimumWidth(70)
    widget.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    if isinstance(widget.native, QComboBox):
        widget.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return widget
