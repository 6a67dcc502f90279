"""Styled text, and the rows of the screen that it becomes.

Only the terminal's own colours are used, so the UI suits a light background as it does a dark one.
"""

import io
import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from snowpea.config.text import harmless

ACCENT, MUTED, CODE, WARNING, FAILURE = "green", "dim", "cyan", "yellow", "red"
STATE_MARKS = {  # of calls and subagents
    "queued": ("· ", MUTED),
    "running": ("◌ ", WARNING),
    "ok": ("✓ ", ACCENT),
    "failed": ("✗ ", FAILURE),
    "refused": ("⊘ ", FAILURE),
    "unknown": ("? ", WARNING),
}
BLANK = Strip([], 0)
TAB_SIZE = 4

CONSOLE = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False)

Part = str | tuple[str, str] | Text  # a pair is a text and its style

_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # scripts that may break after any letter
_WORD = re.compile(rf"[{_UNSPACED}][\u3001\u3002\uff01-\uff1f]*\s*|[^\s{_UNSPACED}]+\s*|\s+")


def styled(*parts: Part) -> Text:
    """All text gets to the screen through here, so none of it can command the terminal."""
    text = Text(end="")
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            content, style = (part, "") if isinstance(part, str) else part
            text.append(harmless(content), style)
    return text


def row(*parts: Part, width: int | None = None) -> Strip:
    """One row, cut short with an ellipsis if it is wider than `width`."""
    text = styled(*parts)
    text.plain = text.plain.replace("\n", " ").replace("\t", " ")
    if width is not None:
        text.truncate(max(1, width), overflow="ellipsis")
    return _strip(text)


def wrap(*parts: Part, width: int) -> list[Strip]:
    rows: list[Strip] = []
    for line in styled(*parts).split(allow_blank=True):
        line.expand_tabs(TAB_SIZE)
        rows += map(_strip, line.divide(_breaks(line.plain, max(2, width))))
    return rows


def hang(mark: Part, rows: Sequence[Strip], *, repeated: bool = False) -> list[Strip]:
    """The rows, indented, with a mark before the first or before each."""
    first = row(mark)
    rest = first if repeated else Strip([Segment(" " * first.cell_length)])
    return [Strip.join((rest if n else first, each)) for n, each in enumerate(rows or [BLANK])]


def item(mark: Part, *parts: Part, width: int) -> list[Strip]:
    """A marked paragraph."""
    return hang(mark, wrap(*parts, width=width - row(mark).cell_length))


def spread(left: Text, right: Text, width: int) -> Strip:
    """One row with text at both ends. The left gives way."""
    start = row(left, width=width - right.cell_len - 1)
    return Strip.join((start, row(" " * (width - start.cell_length - right.cell_len), right)))


def pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _breaks(line: str, width: int) -> Iterator[int]:
    """Where rows begin. Rich would take a Chinese or Japanese sentence for one word."""
    used = 0
    for word in _WORD.finditer(line) if cell_len(line) > width else ():
        offset, size = word.start(), cell_len(word[0].rstrip())
        for part in chop_cells(word[0], width) if size > width else [word[0]]:
            if used and part.strip() and used + cell_len(part.rstrip()) > width:
                yield offset
                used = 0
            used, offset = used + cell_len(part), offset + len(part)


def _strip(text: Text) -> Strip:
    return Strip(Segment.apply_style(text.render(CONSOLE), CONSOLE.get_style(text.style or "none")))


class Rows(Widget):
    """Shows the rows that it is given, and is as high as they are."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Rows { height: 0; }"

    rows: Sequence[Strip] = ()

    def show(self, rows: Sequence[Strip]) -> None:
        if len(rows) != len(self.rows):
            self.styles.height = len(rows)
        if rows != self.rows:
            self.rows = rows
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return fill(self, self.rows[y] if y < len(self.rows) else BLANK)


def fill(widget: Widget, strip: Strip) -> Strip:
    return strip.adjust_cell_length(widget.size.width).apply_style(widget.rich_style)
