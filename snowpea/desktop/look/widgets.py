"""Small widgets. Qt takes any label or tooltip that looks like HTML for HTML, so all text gets to
the screen through these, which keep it text."""

import html
from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from snowpea.config.text import harmless
from snowpea.desktop.look.icons import icon

LABEL_CHARS = 2000
STRETCH = None  # among the parts of a row or column

Action = Callable[[], object]
Part = QWidget | QLayout | int | None  # a number is a gap
Margins = tuple[int, int, int, int]  # left, top, right, bottom


class Label(QLabel):
    def __init__(self, text: str = "", role: str = "", *, wraps: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wraps)
        if wraps:
            self.setMinimumWidth(1)  # or a long word would widen the window
        self.set(text, role)

    def set(self, text: str, role: str | None = None) -> None:
        self.setText(harmless(text[:LABEL_CHARS]) + "…" * (len(text) > LABEL_CHARS))
        if role is not None:
            set_role(self, role)


class Line(Label):
    """A label on one line, which ends in an ellipsis where room runs out."""

    def set(self, text: str, role: str | None = None) -> None:
        super().set(" ".join(text[:LABEL_CHARS].split()), role)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(
                self.rect(), self.alignment(), elided(painter, self.text(), self.width())
            )


class Button(QPushButton):
    def __init__(
        self, text: str, action: Action | None, role: str = "", glyph: str = "", tip: str = ""
    ) -> None:
        super().__init__()
        self._glyph, self._tint = "", ""
        self.setProperty("role", role)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoDefault(True)  # so that Enter presses it once it has the focus
        self.setAccessibleName(text or tip)
        self.setToolTip(tooltip(tip))
        self.set(text, glyph, "on_accent" if role in ("primary", "round") else "muted")
        if action:
            self.clicked.connect(lambda: action())

    def set(self, text: str, glyph: str, tint: str = "muted") -> None:
        self.setText(" " * bool(glyph and text) + caption(text))
        self._glyph, self._tint = glyph, tint
        self._colour_icon()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.EnabledChange):
            self._colour_icon()
        super().changeEvent(event)

    def _colour_icon(self) -> None:
        if self._glyph:
            self.setIcon(icon(self._glyph, self._tint if self.isEnabled() else "faint"))


class Segments(QFrame):
    """A few buttons, of which one is down."""

    def __init__(self, names: tuple[str, ...], value: str, action: Action | None = None) -> None:
        super().__init__()
        self._buttons = {name: Button(name.capitalize(), action) for name in names}
        for name, button in self._buttons.items():
            button.setCheckable(True)
            button.setAutoExclusive(True)
            button.setChecked(name == value)
        self.setLayout(row(*self._buttons.values(), gap=6))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return next((name for name, button in self._buttons.items() if button.isChecked()), "")


class Scrolling(QScrollArea):
    def __init__(self, layout: QLayout) -> None:
        super().__init__()
        self.content = frame(layout)
        self.setWidget(self.content)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.content.setAutoFillBackground(False)


def badge(text: str, tint: str = "") -> Label:
    label = Label(text[:40], f"{tint} badge".strip())
    label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return label


def field(hint: str, text: str = "", *, secret: bool = False) -> QLineEdit:
    edit = QLineEdit(text)
    edit.setPlaceholderText(hint)
    edit.setAccessibleName(hint)
    if secret:
        edit.setEchoMode(QLineEdit.EchoMode.Password)
    return edit


def search_field(hint: str) -> QLineEdit:
    edit = field(hint)
    edit.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
    return edit


def row(*parts: Part, gap: int = 8, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    layout = QBoxLayout(QBoxLayout.Direction.LeftToRight)
    layout.setSpacing(gap)
    layout.setContentsMargins(*margins)
    add(layout, *parts)
    return layout


def column(*parts: Part, gap: int = 8, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    layout = row(gap=gap, margins=margins)
    layout.setDirection(QBoxLayout.Direction.TopToBottom)
    add(layout, *parts)
    return layout


def add(layout: QBoxLayout, *parts: Part) -> None:
    for part in parts:
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)


def refill(layout: QBoxLayout, *widgets: QWidget) -> None:
    while (item := layout.takeAt(0)) is not None:
        if widget := item.widget():
            discard(widget)
    add(layout, *widgets)
    for widget in widgets:
        widget.show()  # at once, so that the layout does not collapse for a frame


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def frame(layout: QLayout, role: str = "") -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def centred(widget: QWidget, width: int, margins: Margins) -> QBoxLayout:
    widget.setMaximumWidth(width)
    layout = row(STRETCH, STRETCH, gap=0, margins=margins)
    layout.insertWidget(1, widget, 1000)
    return layout


def show_menu(parent: QWidget, place: QPoint, actions: Mapping[str, Action]) -> None:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, action in actions.items():
        menu.addAction(text).triggered.connect(lambda _=False, action=action: action())
    menu.popup(place)


def set_role(widget: QWidget, role: str) -> None:
    if (before := widget.property("role")) != role:
        widget.setProperty("role", role)
        if before is not None:
            widget.style().polish(widget)


def caption(text: str) -> str:
    """For a button, where `&` would name a shortcut."""
    return harmless(text).replace("&", "&&")


def tooltip(text: str) -> str:
    shown = html.escape(harmless(text[:LABEL_CHARS]))
    return text and f'<span style="white-space: pre-wrap">{shown}</span>'


def elided(painter: QPainter, text: str, width: int) -> str:
    return painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)
