"""The steps of a turn: reasoning, calls and subagents. Each is a line that unfolds."""

import itertools
import json
from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from snowpea.client.transcript import Entry, Reasoning, Subagent, ToolCall
from snowpea.client.ui.patches import changed_lines
from snowpea.client.ui.words import counted, output_of, rounded
from snowpea.config.text import subject_of
from snowpea.desktop.chat.cards import Card
from snowpea.desktop.chat.pictures import Pictures, stored_images_in
from snowpea.desktop.chat.sheet import MOST_LINES, Sheet, excerpt
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.icons import Glyph

LIVE_LINES, ERROR_LINES, DIFF_LINES, ARGUMENT_LINES = 6, 3, 16, 40
CHILDREN_SHOWN = 20
STEP_INDENT = 24

_STATES = {
    "queued": ("ring", "muted"),
    "running": ("running", "warning"),
    "ok": ("check", "accent"),
    "failed": ("close", "danger"),
    "refused": ("refused", "danger"),
    "unknown": ("alert", "warning"),
}


class Step(Card):
    """One line, with details under it that a click unfolds."""

    def __init__(self, details_role: str = "well") -> None:
        super().__init__()
        self.mark, self.chevron = Glyph("ring"), Glyph("right", size=12)
        self.name, self.subject = w.Line("", "strong"), w.Line("", "code")
        self.added, self.removed = w.Label("", "accent"), w.Label("", "danger")
        self.remark = w.Line("", "small")
        self.details = Sheet(details_role)
        parts = (self.subject, self.added, self.removed, self.remark, self.chevron, w.STRETCH)
        self.head = w.frame(w.row(self.mark, self.name, *parts))
        self.head.setFixedHeight(26)
        self.head.setCursor(Qt.CursorShape.PointingHandCursor)
        self.body = w.column(self.details, margins=(STEP_INDENT, 0, 0, 0), gap=4)
        self.setLayout(w.column(self.head, self.body, gap=2))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_on_head = self.head.geometry().contains(event.position().toPoint())
        if is_on_head and event.button() == Qt.MouseButton.LeftButton:
            self.toggled.emit()

    def finish(self, *, unfolded: bool) -> None:
        self.chevron.set("down" if unfolded else "right")
        self.details.setVisible(not self.details.document().isEmpty())
        for label in (self.subject, self.added, self.removed, self.remark):
            label.setVisible(bool(label.text()))


class ReasoningCard(Step):
    def __init__(self) -> None:
        super().__init__(details_role="")
        self.mark.set("thought")

    def draw(self, entry: Entry, *, unfolded: bool) -> None:
        assert isinstance(entry, Reasoning)
        text = entry.text.strip()
        gist = text[-200:].rpartition("\n")[2] if entry.streaming else text[:200].partition("\n")[0]
        self.name.set("Thinking" if entry.streaming else "Thought", "muted")
        self.subject.set("" if unfolded else gist.replace("**", ""), "muted")
        most = 2 * LIVE_LINES if entry.streaming else MOST_LINES
        self.details.show_prose(excerpt(text, most, end=True) if unfolded else "", "muted", 13)
        self.finish(unfolded=unfolded)


class CallCard(Step):
    def __init__(self) -> None:
        super().__init__()
        self._diff, self._pictures = Sheet("well"), Pictures()
        self.body.insertWidget(0, self._diff)
        self.body.addWidget(self._pictures)

    def draw(self, entry: Entry, *, unfolded: bool) -> None:
        assert isinstance(entry, ToolCall)
        output = output_of(entry)
        self.mark.set(*_STATES[entry.state])
        self.name.set(entry.name)
        self.subject.set(subject_of(entry.args))
        self._draw_diffs(entry, unfolded)
        is_ok = entry.state == "ok"
        self._pictures.set(self.attachments, stored_images_in(output) if is_ok else ())
        lines = counted(output.count("\n") + 1, "line")
        self.remark.set(lines if is_ok and "\n" in output and not entry.diffs else "")
        most = MOST_LINES if unfolded and entry.state != "running" else LIVE_LINES
        shows_output = unfolded or not is_ok or entry.name == "ask_user"
        self.details.show_code(
            (_arguments(entry) if unfolded and not entry.diffs else "", "muted"),
            (excerpt(output, most, end=True) if shows_output else "", "text"),
            (excerpt(entry.error or "", MOST_LINES if unfolded else ERROR_LINES), "danger"),
        )
        self.finish(unfolded=unfolded)

    def _draw_diffs(self, call: ToolCall, unfolded: bool) -> None:
        patch = "".join(diff.patch for diff in call.diffs)
        changed = changed_lines(patch)
        for sign, label in (("+", self.added), ("-", self.removed)):
            label.set(f"{sign}{changed[sign]}" if sign in changed else "")
        most = MOST_LINES if unfolded else DIFF_LINES
        self._diff.show_diff(patch, most, names=len(call.diffs) > 1)
        self._diff.setVisible(bool(patch))


class SubagentCard(Step):
    def __init__(self) -> None:
        super().__init__()
        self._tree = w.column(gap=4)
        self._open = w.Button(
            "Open its session", lambda: self.opened.emit(self._session_id), "chip"
        )
        self._session_id: str | None = None
        self.body.insertLayout(0, self._tree)
        self.body.addWidget(self._open, alignment=Qt.AlignmentFlag.AlignLeft)

    def draw(self, entry: Entry, *, unfolded: bool) -> None:
        assert isinstance(entry, Subagent)
        self._session_id = entry.session_id
        self._open.setVisible(unfolded and entry.session_id is not None)
        self.mark.set(*(("agent", "accent") if entry.state == "ok" else _STATES[entry.state]))
        self.name.set(entry.name or "subagent")
        self.subject.set(entry.title, "")
        self.remark.set(_progress(entry))
        is_open = unfolded or entry.state == "running"
        below = itertools.islice(_descendants(entry), CHILDREN_SHOWN if is_open else 0)
        w.refill(self._tree, *map(_child_line, below))
        self.details.show_code(
            (excerpt(entry.report) if unfolded else "", "text"),
            (excerpt(entry.error or "", MOST_LINES if unfolded else ERROR_LINES), "danger"),
        )
        self.finish(unfolded=unfolded)


def _progress(agent: Subagent) -> str:
    if agent.state in ("queued", "running"):
        return agent.activity or agent.state
    tokens = f"{rounded(agent.input_tokens + agent.output_tokens)} tokens"
    return f"{counted(agent.calls, 'call')} · {tokens}" if agent.calls else tokens


def _descendants(agent: Subagent) -> Iterator[Subagent]:
    for child in agent.children:
        yield child
        yield from _descendants(child)


def _child_line(agent: Subagent) -> QWidget:
    texts = w.Line(agent.title), w.Line(_progress(agent), "small")
    indent = (agent.depth - 1) * STEP_INDENT
    return w.frame(
        w.row(Glyph(*_STATES[agent.state]), *texts, w.STRETCH, margins=(indent, 0, 0, 0))
    )


def _arguments(call: ToolCall) -> str:
    if call.args.keys() == {"command"}:
        return excerpt(f"$ {call.args['command']}", ARGUMENT_LINES)
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in call.args.items())
    return excerpt("\n".join(lines), ARGUMENT_LINES)
