"""Markdown as rows. Rich's own renderer drops whatever looks like HTML, and is slower."""

from collections.abc import Iterator, Sequence

from markdown_it.tree import SyntaxTreeNode as Node
from rich import box
from rich.table import Table
from rich.text import Text
from textual.strip import Strip

from snowpea.client.ui.pieces import Cut, cuts
from snowpea.client.ui.syntax import highlighted, language_of, markdown_blocks
from snowpea.tui.lines import BLANK, CODE, CONSOLE, MUTED, hang, row, styled, wrap

_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_CODE_STYLES = {
    "": "",
    "comment": MUTED,
    "keyword": "magenta",
    "string": "green",
    "constant": "cyan",
    "name": "bold",
    "removed": "red",
}


class Markdown:
    """Renders a text that may grow, and keeps the rows of all but its last piece."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._text = ""
        self._cut = Cut()
        self._settled: list[Strip] = []

    def rows(self, text: str) -> list[Strip]:
        if not text.startswith(self._text):
            self._cut, self._settled = Cut(), []
        self._text = text
        for cut in cuts(text, self._cut):
            self._settled += self._piece(cut.offset)
            self._cut = cut
        return self._settled + self._piece(len(text))

    def _piece(self, end: int) -> list[Strip]:
        source = self._cut.opening + self._text[self._cut.offset : end]
        try:
            rows = _blocks(markdown_blocks(source), self._width - 2)
        except RecursionError:
            rows = wrap(source, width=self._width - 2)
        if not rows:
            return []
        gap = [BLANK] if self._settled and self._cut.after_gap else []
        return gap + hang("  " if self._settled else "● ", rows)


def code_rows(source: str, language: str, width: int) -> list[Strip]:
    parts = highlighted(source, language)
    return wrap(*((text, _CODE_STYLES[role]) for text, role in parts), width=width)


def _blocks(nodes: Sequence[Node], width: int, *, tight: bool = False) -> list[Strip]:
    rows: list[Strip] = []
    for node in nodes:
        if rows and not tight:
            rows.append(BLANK)
        rows += _block(node, width)
    return rows


def _block(node: Node, width: int) -> list[Strip]:
    match node.type:
        case "heading":
            title = _inline(node)
            title.stylize("bold underline" if node.tag == "h1" else "bold")
            return wrap(title, width=width)
        case "fence" | "code_block":
            language = language_of(node)
            return hang("  ", code_rows(node.content.removesuffix("\n"), language, width - 2))
        case "bullet_list" | "ordered_list":
            return list(_list(node, width))
        case "blockquote":
            return hang(("│ ", MUTED), _blocks(node.children, width - 2), repeated=True)
        case "table":
            return _table(node, width)
        case "hr":
            return [row(("─" * width, MUTED))]
    return wrap(_inline(node), width=width)


def _list(node: Node, width: int) -> Iterator[Strip]:
    for number, entry in enumerate(node.children, int(node.attrs.get("start", 1))):
        is_loose = any(each.type == "paragraph" and not each.hidden for each in entry.children)
        if is_loose and entry is not node.children[0]:
            yield BLANK
        mark = f"{number}. " if node.type == "ordered_list" else "• "
        yield from hang((mark, MUTED), _blocks(entry.children, width - len(mark), tight=True))


def _table(node: Node, width: int) -> list[Strip]:
    head, *body = (line.children for section in node.children for line in section.children)
    table = Table(box=box.SQUARE, border_style=MUTED)
    for cell in head:
        is_right = "right" in str(cell.attrs.get("style"))
        table.add_column(_inline(cell), overflow="fold", justify="right" if is_right else "left")
    for cells in body:
        table.add_row(*map(_inline, cells))
    options = CONSOLE.options.update_width(max(2, width))
    return Strip.from_lines(CONSOLE.render_lines(table, options, pad=False))


def _inline(node: Node) -> Text:
    match node.type:
        case "text":
            return styled(node.content)
        case "code_inline":
            return styled((node.content, CODE))
        case "softbreak" | "hardbreak":
            return styled("\n")
    text = styled(*map(_inline, node.children))
    if style := _INLINE_STYLES.get(node.type):
        text.stylize(style)
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    return text if target in ("", text.plain) else styled(text, (f" ({target})", MUTED))
