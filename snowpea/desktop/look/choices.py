"""Lists whose rows are painted, not made of widgets."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QFont, QKeyEvent, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from snowpea.config.text import harmless
from snowpea.desktop.look.icons import SIZE, icon
from snowpea.desktop.look.theme import colour, font
from snowpea.desktop.look.widgets import elided

ROW_HEIGHT, MOST_ROWS, ROW_CHARS = 32, 9, 200

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex


class PaintedList(QListView, Generic[Row]):
    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._names = QStringListModel(self)  # which a screen reader reads
        self.setModel(self._names)
        self.setItemDelegate(_Painter(self))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def set_rows(self, rows: Sequence[Row], names: list[str]) -> None:
        self.rows = rows
        if names != self._names.stringList():
            position = self.verticalScrollBar().value()
            self._names.setStringList(names)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(position)
        self.viewport().update()

    def paint_row(self, painter: QPainter, area: QRect, number: int, *, hovered: bool) -> None:
        raise NotImplementedError


class _Painter(QStyledItemDelegate):
    def __init__(self, view: PaintedList[Row]) -> None:
        super().__init__(view)
        self._paint_row = view.paint_row

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        hovered = bool(option.state & QStyle.StateFlag.State_MouseOver)
        self._paint_row(painter, option.rect.adjusted(0, 1, 0, -1), index.row(), hovered=hovered)


def shade(painter: QPainter, area: QRect, tint: str) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour(tint))
    painter.drawRoundedRect(area, 7, 7)


def draw_text(painter: QPainter, area: QRect, text: str, tint: str, style: QFont) -> int:
    """Returns the width that it took."""
    painter.setFont(style)
    painter.setPen(colour(tint))
    shown = elided(painter, harmless(" ".join(text[:ROW_CHARS].split())), area.width())
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)
    return painter.fontMetrics().horizontalAdvance(shown)


def draw_icon(painter: QPainter, area: QRect, x: int, name: str, tint: str) -> None:
    icon(name, tint).paint(painter, QRect(x, area.center().y() - SIZE // 2 + 1, SIZE, SIZE))


class Choice(NamedTuple):
    value: str
    label: str
    remark: str = ""
    ticked: bool = False


class ChoiceList(PaintedList[Choice]):
    """It never takes the focus: its keys come from the widget in which the user types."""

    picked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.entered.connect(self.setCurrentIndex)
        self.clicked.connect(lambda index: self.picked.emit(self.rows[index.row()].value))

    @property
    def current(self) -> Choice | None:
        return self.rows[self.currentIndex().row()] if self.rows else None

    def offer(self, choices: Sequence[Choice]) -> None:
        self.set_rows(choices, [each.label for each in choices])
        self.setFixedHeight(ROW_HEIGHT * min(len(choices), MOST_ROWS))
        self._point_at(next((number for number, each in enumerate(choices) if each.ticked), 0))

    def take_keys_of(self, widget: QWidget) -> None:
        widget.installEventFilter(self)

    def press(self, key: int) -> bool:
        """Whether the key was one for the list."""
        if self.current is None:
            return False
        if key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            step = 1 if key == Qt.Key.Key_Down else -1
            self._point_at((self.currentIndex().row() + step) % len(self.rows))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab):
            self.picked.emit(self.current.value)
        else:
            return False
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self.press(event.key())
        return super().eventFilter(watched, event)

    def paint_row(self, painter: QPainter, area: QRect, number: int, *, hovered: bool) -> None:
        choice = self.rows[number]
        if number == self.currentIndex().row():
            shade(painter, area, "chosen")
        inner = area.adjusted(10, 0, -30, 0)
        taken = draw_text(painter, inner, choice.label, "text", font())
        draw_text(painter, inner.adjusted(taken + 10, 0, 0, 0), choice.remark, "muted", font(12))
        if choice.ticked:
            draw_icon(painter, area, inner.right() + 6, "check", "accent")

    def _point_at(self, number: int) -> None:
        self.setCurrentIndex(self.model().index(number, 0))
