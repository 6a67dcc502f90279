"""A subagent and those below it, as a tree."""

from collections.abc import Iterator

from textual.strip import Strip

from snowpea.client.transcript import Subagent
from snowpea.client.ui.words import counted
from snowpea.tui.lines import CODE, FAILURE, MUTED, STATE_MARKS, hang, row, wrap

REPORT_CHARS = 20_000
ERROR_ROWS = 3


def tree_rows(child: Subagent, width: int, unfolded: bool) -> list[Strip]:
    """Folded, each has its heading and what it is doing. Unfolded, it has its report too."""
    remark = row(("".join(f" · {fact}" for fact in _facts(child)), MUTED))
    name = (f"{child.name or 'subagent'} ", f"bold {CODE}")
    heading = row(STATE_MARKS[child.state], name, child.title, width=width - remark.cell_length)
    rows, inner = [Strip.join((heading, remark))], max(width - 4, 2)
    for place, each in enumerate(child.children, 1):
        first, *rest = tree_rows(each, inner, unfolded)
        is_last = place == len(child.children)
        rows += hang(("  └ " if is_last else "  ├ ", MUTED), [first])
        rows += hang(("    " if is_last else "  │ ", MUTED), rest, repeated=True) if rest else []
    details = wrap(child.report[:REPORT_CHARS], width=inner) if unfolded and child.report else []
    if child.error:
        details += wrap((child.error, FAILURE), width=inner)[: None if unfolded else ERROR_ROWS]
    elif child.activity and not any(each.state in ("queued", "running") for each in child.children):
        details.append(row((child.activity, MUTED), width=inner))
    return rows + (hang(("  │ ", MUTED), details, repeated=True) if details else [])


def _facts(child: Subagent) -> Iterator[str]:
    if child.state == "queued":
        yield "queued"
    if child.calls:
        yield counted(child.calls, "call")
    if tokens := child.input_tokens + child.output_tokens:
        yield counted(tokens, "token")
