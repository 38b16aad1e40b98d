"""The list of labels as a Qt table. It draws only the rows in view, so it stays quick with thousands."""

from collections.abc import Callable
from typing import Any, NamedTuple

from magicgui.backends._qtpy.widgets import QBaseWidget
from magicgui.widgets import Widget
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from .elements import EMPTY_TICK_BOX
from .sizes import rounded

NUMBER, NAME, SIZE, MEAN, LOCK = range(5)
_FIELDS = ("number", "name", "size", "mean", "locked")
_TIPS = (
    "Click to paint with this label. Double-click to choose its colour.",
    "Click to paint with this label. Double-click to name it.",
    "Its size, with your edits. Click to go to it.",
    "Its mean intensity. Click to go to it.",
    "A locked label keeps exactly its pixels. Locking accepts it.",
)
_WIDTHS = {NUMBER: 64, SIZE: 76, MEAN: 52, LOCK: 42}
_ROWS_IN_VIEW = 5
_ROW_HEIGHT = 22
_ROLE = Qt.ItemDataRole
_ROOT = QModelIndex()


class Row(NamedTuple):
    """One label."""

    number: int
    painted_as: int | None
    """The label of the seeds that adds to it, if one can."""
    name: str
    remark: str
    """What is shown in place of a name."""
    size: float | None
    mean: float | None
    place: tuple[int, ...] | None
    """A pixel of it, in the frame's space."""
    locked: bool
    accepted: bool = False
    """Whether the finished labels hold it or name it."""


class LabelModel(QAbstractTableModel):
    """The rows. Its owner gives their colours, and carries out the user's changes."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.unit = "pixels"
        self.colour_of: Callable[[Row], tuple[float, ...] | None] = lambda row: None
        self.on_name: Callable[[Row, str], None] = lambda row, name: None
        self.on_lock: Callable[[Row, bool], None] = lambda row, locked: None
        self._column = NUMBER
        self._descending = False

    def show(self, rows: list[Row], unit: str) -> None:
        """Replace the rows. Those with nothing in the column that is sorted by come last."""
        field = _FIELDS[self._column]
        filled = [row for row in rows if getattr(row, field) not in (None, "")]
        filled.sort(key=lambda row: getattr(row, field), reverse=self._descending)
        rows = filled + [row for row in rows if getattr(row, field) in (None, "")]
        if unit == self.unit and [row.number for row in rows] == [row.number for row in self.rows]:
            self.rows = rows
            if rows:
                self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, LOCK))
            return
        self.beginResetModel()
        self.rows = rows
        self.unit = unit
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort these and later rows by a column."""
        self._column = column
        self._descending = order == Qt.SortOrder.DescendingOrder
        self.show(sorted(self.rows), self.unit)

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the labels."""
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the columns."""
        return 0 if parent.isValid() else len(_FIELDS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        """Give a column's heading."""
        if orientation == Qt.Orientation.Horizontal and role == _ROLE.DisplayRole:
            return ("Label", "Name", self.unit, "Mean", "Lock")[section]
        return None

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        """Let names be edited, and labels that have pixels be locked."""
        flags = super().flags(index)
        if index.column() == NAME:
            flags |= Qt.ItemFlag.ItemIsEditable
        if index.column() == LOCK:
            flags |= Qt.ItemFlag.ItemIsUserCheckable
        return flags

    def data(self, index: QModelIndex, role: int = _ROLE.DisplayRole) -> Any:
        """Give what a cell shows."""
        row = self.rows[index.row()]
        column = index.column()
        value = getattr(row, _FIELDS[column])
        if role == _ROLE.ToolTipRole:
            return _TIPS[column]
        if column == NUMBER and role == _ROLE.DecorationRole and (colour := self.colour_of(row)):
            return QColor.fromRgbF(*colour)
        if column == NUMBER and role == _ROLE.DisplayRole:
            return str(value)
        if column == NAME and role in (_ROLE.DisplayRole, _ROLE.EditRole):
            return value or (row.remark if role == _ROLE.DisplayRole else "")
        if column == NAME and role == _ROLE.ForegroundRole and not value:
            return QColor("gray")
        if column in (SIZE, MEAN) and role == _ROLE.DisplayRole and value is not None:
            return rounded(value)
        if column in (SIZE, MEAN) and role == _ROLE.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if column == LOCK and role == _ROLE.CheckStateRole and (value or row.place is not None):
            return Qt.CheckState.Checked if value else Qt.CheckState.Unchecked
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = _ROLE.EditRole) -> bool:
        """Pass on a new name or lock."""
        row = self.rows[index.row()]
        if index.column() == NAME:
            self.rows[index.row()] = row._replace(name=str(value).strip())
            self.on_name(row, str(value).strip())
        elif index.column() == LOCK:
            self.on_lock(row, Qt.CheckState(value) == Qt.CheckState.Checked)
        self.dataChanged.emit(index, index)
        return True


class LabelTable(Widget):
    """The table, as a control of the dock."""

    def __init__(self) -> None:
        super().__init__(widget_type=QBaseWidget, backend_kwargs={"qwidg": QTableView}, name="labels")
        self.model = LabelModel()
        view = self.native
        self.model.setParent(view)
        view.setModel(self.model)
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        view.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay with the canvas
        view.setStyleSheet(EMPTY_TICK_BOX)
        view.setShowGrid(False)
        view.setWordWrap(False)
        view.verticalHeader().hide()
        view.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        view.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        header = view.horizontalHeader()
        header.setFixedHeight(_ROW_HEIGHT)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(min(_WIDTHS.values()))
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for column, width in _WIDTHS.items():
            header.resizeSection(column, width)
        view.setSortingEnabled(True)
        view.sortByColumn(NUMBER, Qt.SortOrder.AscendingOrder)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        view.setFixedHeight(_ROW_HEIGHT * (_ROWS_IN_VIEW + 1) + 4)

    @property
    def editing(self) -> bool:
        """Whether a name is being typed."""
        return bool(self.native.state() == QAbstractItemView.State.EditingState)

    def highlight(self, number: int | None) -> None:
        """Select the row of the label that is on the brush, and bring it into view if it was not selected."""
        at = next((at for at, row in enumerate(self.model.rows) if row.number == number), None)
        if at is None:
            self.native.clearSelection()
        elif not self.native.selectionModel().isRowSelected(at):
            self.native.selectRow(at)
