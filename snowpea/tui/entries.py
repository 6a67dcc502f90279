"""How each entry of a transcript looks. Markdown answers are drawn in `page`."""

from rich.text import Text
from textual.strip import Strip

from snowpea.client.transcript import (
    Compaction,
    Entry,
    Notice,
    Output,
    Prompt,
    Reasoning,
    Subagent,
    ToolCall,
)
from snowpea.client.ui.patches import is_diff
from snowpea.client.ui.words import compaction_text, counted, output_of
from snowpea.config.text import subject_of
from snowpea.tui.diffs import diff_rows, tally
from snowpea.tui.lines import (
    ACCENT,
    FAILURE,
    MUTED,
    STATE_MARKS,
    WARNING,
    Part,
    hang,
    item,
    row,
    styled,
    wrap,
)
from snowpea.tui.subagents import tree_rows

PROMPT_ROWS, LIVE_ROWS, TYPED_ROWS, ERROR_ROWS, DIFF_LINES = 12, 6, 30, 3, 16
UNFOLDED_ROWS = 2000

_NOTICES = {"info": ("· ", MUTED), "warning": ("! ", WARNING), "error": ("✗ ", FAILURE)}


def entry_rows(entry: Entry, width: int, *, unfolded: bool, typed: bool) -> list[Strip]:
    """`typed` says that the entry follows a `!command`."""
    match entry:
        case Prompt():
            return _prompt(entry, width, unfolded)
        case Reasoning():
            return _reasoning(entry, width, unfolded)
        case ToolCall():
            return _call(entry, width, unfolded, typed)
        case Subagent():
            return tree_rows(entry, width, unfolded)
        case Output(text):
            return hang(_NOTICES["info"], (diff_rows if is_diff(text) else _plain)(text, width - 2))
        case Notice(level, text):
            return item(_NOTICES[level], (text, _NOTICES[level][1]), width=width)
        case Compaction():
            return item(_NOTICES["info"], (compaction_text(entry), MUTED), width=width)
    return []


def _prompt(prompt: Prompt, width: int, unfolded: bool) -> list[Strip]:
    rows = _excerpt(prompt.text, width - 2, UNFOLDED_ROWS if unfolded else PROMPT_ROWS, "bold")
    rows += (row((f"+ {each.name}", MUTED), width=width - 2) for each in prompt.attachments)
    return hang(("❯ ", f"bold {ACCENT}"), rows)


def _reasoning(reasoning: Reasoning, width: int, unfolded: bool) -> list[Strip]:
    style, text = f"{MUTED} italic", reasoning.text.strip()
    if unfolded:
        most = 2 * LIVE_ROWS if reasoning.streaming else UNFOLDED_ROWS
        return hang(("∴ ", MUTED), _excerpt(text, width - 2, most, style, end=True))
    if reasoning.streaming:
        gist = "Thinking: " + text[-width:].rpartition("\n")[2][12 - width :]
    else:
        gist = "Thought: " + text[:width].partition("\n")[0]
    return [row(("∴ ", MUTED), (gist.replace("**", ""), style), width=width)]


def _call(call: ToolCall, width: int, unfolded: bool, typed: bool) -> list[Strip]:
    inner, output = width - 4, output_of(call)
    details: list[Strip] = []
    if unfolded and call.state != "running":
        details = _excerpt(output, inner, UNFOLDED_ROWS, end=True)
    elif unfolded or typed or call.name == "ask_user":
        details = _excerpt(output, inner, TYPED_ROWS, end=True)
    elif call.state not in ("ok", "refused"):
        details = _excerpt(output, inner, LIVE_ROWS, MUTED, end=True)
    is_hidden = "\n" in output and not (details or call.diffs)
    for diff in call.diffs:
        most = UNFOLDED_ROWS if unfolded else DIFF_LINES
        details += diff_rows(diff.patch, inner, most=most, names=len(call.diffs) > 1)
    if call.error:
        details += _excerpt(call.error, inner, UNFOLDED_ROWS if unfolded else ERROR_ROWS, FAILURE)
    remark = styled(*(tally(diff.patch) for diff in call.diffs[:1]))
    if is_hidden:
        remark = styled((f" · {counted(output.count(chr(10)) + 1, 'line')}", MUTED))
    return _heading(call, remark, width, unfolded) + (
        hang(("  │ ", MUTED), details, repeated=True) if details else []
    )


def _heading(call: ToolCall, remark: Text, width: int, unfolded: bool) -> list[Strip]:
    subject = subject_of(call.args)
    name: Part = (call.name + " " * bool(subject), "bold")
    if unfolded:
        return item(STATE_MARKS[call.state], name, subject, remark, width=width)
    start = row(STATE_MARKS[call.state], name, subject[: 2 * width], width=width - remark.cell_len)
    return [Strip.join((start, row(remark)))]


def _plain(text: str, width: int) -> list[Strip]:
    return _excerpt(text, width, UNFOLDED_ROWS)


def _excerpt(text: str, width: int, most: int, style: str = "", end: bool = False) -> list[Strip]:
    """The first rows of a text of any size, or the last, with a note if there is more."""
    if not text:
        return []
    room = most * max(1, width)
    lines = text[-room:].split("\n")[-most:] if end else text[:room].split("\n")[:most]
    rows = wrap((part := "\n".join(lines), style), width=width)
    if part == text and len(rows) <= most:
        return rows
    key = " (Ctrl+O)" if most < UNFOLDED_ROWS else ""
    note = row((f"… {counted(text.count(chr(10)) + 1, 'line')} in all{key}", MUTED), width=width)
    return [note, *rows[-most:]] if end else [*rows[:most], note]
