"""Selectable text that is as tall as its content. It is written with a cursor, never as HTML."""

import itertools
import math
import re

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QContextMenuEvent,
    QFont,
    QFontMetrics,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QTextEdit

from snowpea.client.ui.patches import GAP, diff_lines, is_diff
from snowpea.client.ui.words import counted
from snowpea.config.text import harmless
from snowpea.desktop.look.theme import colour, font, monospaced
from snowpea.desktop.look.widgets import set_role

PROSE_PIXELS = 14
MOST_LINES, MOST_CHARS = 2000, 60_000  # past these, laying out would hold the window up
LINE_CHARS = 200
INSET = 12

# Wrapping at words measures the rest of a word again for each line that it fills.
_ENDLESS_WORD = re.compile(r"(?<![^ \n])[^ \n]{1000}")
_SIGNS = {"+": ("accent", "added_well"), "-": ("danger", "danger_well")}


class Sheet(QTextEdit):
    def __init__(self, role: str = "") -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False)
        set_role(self, role)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTabStopDistance(4 * QFontMetrics(monospaced()).horizontalAdvance(" "))
        self.document().setDocumentMargin(0)
        policy = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def heightForWidth(self, width: int) -> int:
        self.ensurePolished()
        edges, document = self.contentsMargins(), self.document()
        if document.textWidth() != (inner := width - edges.left() - edges.right()):
            document.setTextWidth(inner)
        return math.ceil(document.size().height()) + edges.top() + edges.bottom()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def sizeHint(self) -> QSize:
        return QSize(0, 0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.textCursor().hasSelection():
            menu = self.createStandardContextMenu()
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.popup(event.globalPos())
        else:
            event.ignore()  # the card that holds it has a menu

    def show_prose(
        self, text: str, tint: str = "text", pixels: int = PROSE_PIXELS, footnote: str = ""
    ) -> None:
        parts = ((text, style(font(pixels), tint)), (footnote, style(font(12), "muted")))
        self._show([(spacing(120), [part]) for part in parts if part[0]])

    def show_code(self, *parts: tuple[str, str]) -> None:
        """Each part is a text and its tint."""
        self._show(
            [(_inset(), [(text, style(monospaced(), tint))]) for text, tint in parts if text]
        )

    def show_output(self, text: str) -> None:
        if is_diff(text):
            self.show_diff(text)
        else:
            self.show_code((excerpt(text), "text"))

    def show_diff(self, patch: str, most: int = MOST_LINES, *, names: bool = True) -> None:
        lines = diff_lines(patch, names=names)
        sizes = itertools.accumulate(len(text) for _, text in lines[:most])
        most = sum(size <= _room(most) for size in sizes)
        digits = len(str(max((number or 0 for number, _ in lines[:most]), default=0)))
        styles = {tint: style(monospaced(), tint) for tint in ("text", "muted", "accent", "danger")}
        gutter = QFontMetrics(monospaced()).horizontalAdvance(" " * (digits + 5))
        blocks = []
        for number, text in lines[:most]:
            block, (tint, well) = QTextBlockFormat(), _SIGNS.get(text[:1], ("muted", ""))
            block.setLeftMargin(gutter)
            block.setTextIndent(-gutter)
            if number is None:
                is_note = text.startswith((GAP, "\\"))
                blocks.append((block, [(f" {text}", styles["muted" if is_note else "text"])]))
                continue
            if well:
                block.setBackground(colour(well))
            mark = f" {number:>{digits}}  {text[:1] or ' '} "
            blocks.append((block, [(mark, styles[tint]), (text[1:], styles["text"])]))
        if len(lines) > most:
            rest = f"… {counted(len(lines) - most, 'more line')}"
            blocks.append((_inset(), [(rest, styles["muted"])]))
        self._show(blocks)

    def _show(
        self, blocks: list[tuple[QTextBlockFormat, list[tuple[str, QTextCharFormat]]]]
    ) -> None:
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.removeSelectedText()
        is_endless = any(_ENDLESS_WORD.search(text) for _, parts in blocks for text, _ in parts)
        modes = QTextOption.WrapMode
        self.setWordWrapMode(
            modes.WrapAnywhere if is_endless else modes.WrapAtWordBoundaryOrAnywhere
        )
        for number, (block, parts) in enumerate(blocks):
            (cursor.insertBlock if number else cursor.setBlockFormat)(block)
            for text, its_style in parts:
                cursor.insertText(harmless(text), its_style)
        cursor.endEditBlock()
        self.updateGeometry()


def excerpt(text: str, most: int = MOST_LINES, *, end: bool = False) -> str:
    """The first lines of a text of any size, or the last, with a note if there is more."""
    room = _room(most)
    lines = text[-room:].split("\n")[-most:] if end else text[:room].split("\n")[:most]
    if (part := "\n".join(lines)) == text:
        return text
    note = f"… {counted(text.count(chr(10)) + 1, 'line')} in all"
    return f"{note}\n{part}" if end else f"{part}\n{note}"


def style(its_font: QFont, tint: str = "text") -> QTextCharFormat:
    made = QTextCharFormat()
    made.setFont(its_font)
    made.setForeground(colour(tint))
    return made


def spacing(percent: int) -> QTextBlockFormat:
    block = QTextBlockFormat()
    block.setLineHeight(percent, QTextBlockFormat.LineHeightTypes.ProportionalHeight.value)
    return block


def _room(lines: int) -> int:
    return min(MOST_CHARS, lines * LINE_CHARS)


def _inset() -> QTextBlockFormat:
    block = spacing(110)
    block.setLeftMargin(INSET)
    block.setRightMargin(INSET)
    return block
