"""Writes parsed Markdown into a document. It makes no image: one in the text becomes a link."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from markdown_it.tree import SyntaxTreeNode as Node
from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextListFormat,
    QTextTableCellFormat,
    QTextTableFormat,
)

from snowpea.client.ui.syntax import highlighted, language_of, markdown_blocks
from snowpea.config.text import harmless
from snowpea.desktop.chat.sheet import INSET, PROSE_PIXELS, spacing, style
from snowpea.desktop.look.theme import colour, font, monospaced

GAP, TIGHT_GAP, INDENT = 10, 2, 24
CODE_HEAD, CODE_FOOT = 32, 10
LINE_BREAK = "\u2028"

_HEADINGS = {"h1": 20, "h2": 17, "h3": 15}
_OPENABLE = ("http://", "https://", "mailto:")


class Mark(NamedTuple):
    """Blocks, by number, behind which the view paints something."""

    kind: Literal["code", "quote", "rule"]
    first: int
    last: int
    indent: int = 0
    language: str = ""
    source: str = ""


class Typesetter:
    """Appends to `document` and to `marks`."""

    def __init__(self, document: QTextDocument, marks: list[Mark]) -> None:
        self._cursor = QTextCursor(document)
        self._cursor.movePosition(QTextCursor.MoveOperation.End)
        self._marks = marks
        self._is_first = document.isEmpty()
        self._depth = 0
        self._tint = "text"

    def write(self, source: str, *, continues: bool) -> None:
        """As one step, which the document can undo. `continues`: it starts inside a block."""
        self._cursor.beginEditBlock()
        try:
            nodes = markdown_blocks(source)
            if continues and nodes[0].type == "fence" and self._ends_in_code():
                self._code(nodes.pop(0), self._marks.pop())
            self._blocks(nodes)
        except RecursionError:
            self._begin(spacing(135))
            self._cursor.insertText(harmless(source), style(font(PROSE_PIXELS)))
        self._cursor.endEditBlock()

    def _ends_in_code(self) -> bool:
        here = self._cursor.blockNumber()
        return any(mark.kind == "code" and mark.last == here for mark in self._marks[-1:])

    def _begin(self, block: QTextBlockFormat, gap: int = GAP) -> int:
        block.setIndent(self._depth)
        if self._ends_in_code():
            gap = GAP
        if self._is_first:
            self._cursor.setBlockFormat(block)
        else:
            block.setTopMargin(gap)
            self._cursor.insertBlock(block, style(font(PROSE_PIXELS), self._tint))
        self._is_first = False
        return self._cursor.blockNumber()

    def _blocks(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            match node.type:
                case "heading":
                    self._begin(spacing(125), GAP + 6)
                    pixels = _HEADINGS.get(node.tag, PROSE_PIXELS)
                    self._inline(node, style(font(pixels, bold=True), self._tint))
                case "fence" | "code_block":
                    first = self._begin(_strut(CODE_HEAD))
                    self._begin(_strut(CODE_FOOT), 0)
                    self._code(node, Mark("code", first, first, self._depth, language_of(node)))
                case "bullet_list" | "ordered_list":
                    self._list(node)
                case "blockquote":
                    self._quote(node)
                case "table":
                    self._table(node)
                case "hr":
                    number = self._begin(_strut(GAP))
                    self._marks.append(Mark("rule", number, number, self._depth))
                case _:
                    self._begin(spacing(135))
                    self._inline(node, style(font(PROSE_PIXELS), self._tint))

    def _code(self, node: Node, mark: Mark) -> None:
        """Turns the foot at the cursor into the code, and adds another."""
        body = spacing(115)
        body.setIndent(self._depth)
        body.setLeftMargin(INSET)
        body.setRightMargin(INSET)
        self._cursor.setBlockFormat(body)
        mono = monospaced(13)
        for text, role in highlighted(node.content.removesuffix("\n"), mark.language):
            shown = harmless(text).replace("\n", LINE_BREAK)
            self._cursor.insertText(shown, style(mono, role or "text"))
        last = self._begin(_strut(CODE_FOOT), 0)
        self._marks.append(mark._replace(last=last, source=mark.source + node.content))

    def _list(self, node: Node) -> None:
        kinds, shape, made = QTextListFormat.Style, QTextListFormat(), None
        shape.setStyle(kinds.ListDecimal if node.type == "ordered_list" else kinds.ListDisc)
        shape.setStart(int(node.attrs.get("start", 1)))
        shape.setIndent(1)
        for item in node.children:
            children = list(item.children)
            lead = children.pop(0) if children and children[0].type == "paragraph" else None
            is_tight = lead and lead.hidden and (made or self._depth)
            self._begin(spacing(135), TIGHT_GAP if is_tight else GAP)
            self._cursor.setBlockCharFormat(style(font(PROSE_PIXELS), "muted"))
            if made:
                made.add(self._cursor.block())
            else:
                made = self._cursor.createList(shape)
            if lead:
                self._inline(lead, style(font(PROSE_PIXELS), self._tint))
            self._depth += 1
            self._blocks(children)
            self._depth -= 1

    def _quote(self, node: Node) -> None:
        first, tint = self._cursor.blockNumber() + (not self._is_first), self._tint
        self._depth, self._tint = self._depth + 1, "muted"
        self._blocks(node.children)
        self._depth, self._tint = self._depth - 1, tint
        if first <= (last := self._cursor.blockNumber()):
            self._marks.append(Mark("quote", first, last, self._depth))

    def _table(self, node: Node) -> None:
        rows = [line.children for part in node.children for line in part.children]
        shape, edges = QTextTableFormat(), QTextTableCellFormat()
        shape.setBorder(0)
        shape.setBorderCollapse(True)
        shape.setCellPadding(7)
        shape.setTopMargin(0 if self._is_first else GAP)
        shape.setLeftMargin(self._depth * INDENT)
        edges.setRightPadding(20)
        edges.setBottomBorder(1)
        edges.setBottomBorderStyle(QTextTableFormat.BorderStyle.BorderStyle_Solid)
        edges.setBottomBorderBrush(colour("border"))
        table = self._cursor.insertTable(len(rows), len(rows[0]), shape)
        for y, cells in enumerate(rows):
            for x, cell in enumerate(cells):
                table.cellAt(y, x).setFormat(edges)
                self._cursor.setPosition(table.cellAt(y, x).firstPosition())
                if "right" in str(cell.attrs.get("style")):
                    (block := QTextBlockFormat()).setAlignment(Qt.AlignmentFlag.AlignRight)
                    self._cursor.setBlockFormat(block)
                self._inline(cell, style(font(13, bold=y == 0), self._tint))
        self._cursor.movePosition(QTextCursor.MoveOperation.End)
        self._cursor.setBlockFormat(_strut(4))
        self._is_first = False

    def _inline(self, node: Node, outer: QTextCharFormat) -> None:
        own = QTextCharFormat(outer)
        match node.type:
            case "text":
                self._cursor.insertText(harmless(node.content), own)
            case "softbreak" | "hardbreak":
                self._cursor.insertText(LINE_BREAK, own)
            case "code_inline":
                own.setFont(monospaced(outer.font().pixelSize() - 1))
                own.setBackground(colour("hover"))
                self._cursor.insertText(harmless(node.content), own)
            case "strong":
                own.setFontWeight(QFont.Weight.DemiBold)
            case "em":
                own.setFontItalic(True)
            case "s":
                own.setFontStrikeOut(True)
            case "link" | "image":
                return self._link(node, own)
        for child in node.children:
            self._inline(child, own)

    def _link(self, node: Node, own: QTextCharFormat) -> None:
        target = str(node.attrs.get("href") or node.attrs.get("src") or "")
        if is_openable := target.lower().startswith(_OPENABLE):
            own.setAnchor(True)
            own.setAnchorHref(target)
            own.setForeground(colour("accent"))
            own.setFontUnderline(True)
        self._cursor.insertText("Image: " * (node.type == "image"), own)
        for child in node.children:
            self._inline(child, own)
        if target and not (is_openable and node.children):
            self._cursor.insertText(f" ({harmless(target)})", own)


def _strut(height: int) -> QTextBlockFormat:
    block = QTextBlockFormat()
    block.setLineHeight(height, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
    return block
