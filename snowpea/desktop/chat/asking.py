"""Approvals, questions and trust, as cards above the prompt."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QTextOption
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QFrame, QPlainTextEdit, QRadioButton, QWidget

from snowpea.client.ui.choices import fault_in_pattern, preview_of
from snowpea.client.ui.patches import is_diff
from snowpea.config.text import harmless
from snowpea.desktop.chat.sheet import Sheet, excerpt
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.icons import Glyph
from snowpea.desktop.look.theme import monospaced
from snowpea.rpc.asking import Answer, Answers, ApprovalAnswer, ApprovalRequest, Question
from snowpea.rpc.methods.permissions import TrustRequest
from snowpea.rpc.wire import Scope

GRACE_MS = 400  # a click that comes sooner was meant for whatever was there before
BODY_SHARE = 0.36  # of the window's height
LONG_TEXT_HEIGHT = 170
OPTION_CHARS = 56

T = TypeVar("T")


class Body(w.Scrolling):
    """As tall as its content while that is short. The rest is scrolled to, never cut off."""

    def __init__(self, *parts: w.Part) -> None:
        super().__init__(w.column(*parts, w.STRETCH, gap=6))
        self._wanted = 1

    def sizeHint(self) -> QSize:
        return QSize(0, self._wanted)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 1)  # in a small window it gives way, so that the buttons stay whole

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        QTimer.singleShot(0, self, self._fit)

    def _fit(self) -> None:
        needed = self.content.heightForWidth(self.viewport().width())
        self._wanted = min(needed, int(self.window().height() * BODY_SHARE))
        self.updateGeometry()


class AskCard(QFrame, Generic[T]):
    """It never takes the focus, so no key that was meant for the prompt can answer it."""

    def __init__(self, glyph: str, title: str, *badges: QWidget) -> None:
        super().__init__()
        w.set_role(self, "ask")
        self.outcome: asyncio.Future[T] = asyncio.Future()
        head = w.row(Glyph(glyph, "warning", 18), w.Line(title, "heading"), *badges, w.STRETCH)
        self.setLayout(layout := w.column(head, gap=10, margins=(16, 14, 16, 14)))
        self._layout = layout

    def finish(self, outcome: T) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def _add(self, *parts: w.Part, buttons: list[w.Button]) -> None:
        self.buttons = w.frame(w.row(w.STRETCH, *buttons))
        self.buttons.setEnabled(False)
        w.add(self._layout, *parts, self.buttons)
        QTimer.singleShot(GRACE_MS, self, lambda: self.buttons.setEnabled(True))


class ApprovalCard(AskCard[ApprovalAnswer]):
    def __init__(self, request: ApprovalRequest) -> None:
        risk = [w.badge("high risk", "danger")] if request.risk == "high" else []
        super().__init__("mode", f"Allow {request.tool}?", *risk)
        self.reason = w.field("If you deny it: what should it do instead?")
        self.reason.returnPressed.connect(self._deny)
        self.widens = QCheckBox("Remember all that match")
        self.pattern = w.field("A pattern", request.suggested_pattern or "")
        self._fault = w.Label("", "danger", wraps=True)
        parts: list[w.Part] = [Body(*_preview(request))]
        buttons = [w.Button("Deny", self._deny)]
        if request.rules:
            buttons.append(w.Button("Always in this project", lambda: self._allow("project")))
            buttons.append(w.Button("For this session", lambda: self._allow("session")))
            if request.suggested_pattern:
                parts.append(w.row(self.widens, self.pattern))
        buttons.append(w.Button("Allow once", lambda: self._allow("once"), "primary"))
        self._add(*parts, self._fault, self.reason, buttons=buttons)
        self._fault.hide()

    def _allow(self, scope: Scope) -> None:
        pattern = self.pattern.text() if scope != "once" and self.widens.isChecked() else None
        if pattern is not None and (fault := fault_in_pattern(pattern)):
            self._fault.set(fault)
            self._fault.show()
        else:
            self.finish(ApprovalAnswer(decision="allow", scope=scope, pattern=pattern))

    def _deny(self) -> None:
        self.finish(ApprovalAnswer(decision="deny", reason=self.reason.text().strip() or None))


class QuestionForm(QWidget):
    def __init__(self, question: Question) -> None:
        super().__init__()
        self.own_words = w.field("Your answer", secret=question.secret)
        self._question = question
        self._options = QButtonGroup(self, exclusive=not question.multi)
        self.setLayout(layout := w.column(_prose(question.question), gap=6))
        for number, option in enumerate(question.options):
            label = option.label.partition("\n")[0][:OPTION_CHARS]  # a button cannot wrap
            whole = option.label if label != option.label else ""
            kind = QCheckBox if question.multi else QRadioButton
            button = kind(w.caption(label) + "…" * bool(whole))
            self._options.addButton(button, number)
            layout.addWidget(button)
            for note in filter(None, (whole, option.description, option.preview)):
                w.add(layout, w.row(25, _prose(note, "muted", 12), gap=0))
        if question.allow_other or not question.options:
            layout.addWidget(self.own_words)

    @property
    def answer(self) -> Answer:
        pairs = zip(self._question.options, self._options.buttons(), strict=True)
        selected = tuple(option.label for option, button in pairs if button.isChecked())
        return Answer(selected, self.own_words.text() or None)


class QuestionCard(AskCard[Answers]):
    def __init__(self, questions: list[Question]) -> None:
        headers = " · ".join(filter(None, (each.header for each in questions)))
        super().__init__("thought", headers or "A question")
        self.forms = [QuestionForm(each) for each in questions]
        self._fault = w.Label("Answer each question, or decline.", "danger")
        decline = w.Button("Decline", lambda: self.finish(Answers([])))
        buttons = [decline, w.Button("Answer", self._answer, "primary")]
        self._add(Body(*self.forms), self._fault, buttons=buttons)
        self._fault.hide()
        for form in self.forms:
            form.own_words.returnPressed.connect(self._answer)

    def _answer(self) -> None:
        answers = [form.answer for form in self.forms]
        if all(each.selected or each.text for each in answers):
            self.finish(Answers(answers))
        else:
            self._fault.show()


class TrustCard(AskCard[bool]):
    def __init__(self, files: list[TrustRequest]) -> None:
        super().__init__("folder", "Trust this project's settings?")
        wishes = ("\n  • ".join((f"{file.path} asks for:", *file.wants)) for file in files)
        decline = w.Button("Go on without them", lambda: self.finish(False))
        trust = w.Button("Trust them", lambda: self.finish(True), "primary")
        self._add(Body(_prose("\n".join(wishes), pixels=13)), buttons=[decline, trust])


class Asks(QWidget):
    """Shows one card at a time. A card goes when its request is answered here or elsewhere."""

    changed = Signal()
    answered = Signal()  # by a card that had the focus

    def __init__(self) -> None:
        super().__init__()
        self._floor = asyncio.Lock()
        self.setLayout(layout := w.column())
        self._layout = layout
        self.hide()

    async def ask(self, make_card: Callable[[], AskCard[T]]) -> T:
        async with self._floor:
            w.refill(self._layout, card := make_card())
            self.show()
            self.changed.emit()
            try:
                return await card.outcome
            finally:
                if card.isAncestorOf(self.window().focusWidget() or self):
                    self.answered.emit()
                self.hide()
                w.refill(self._layout)
                self.changed.emit()


def _preview(request: ApprovalRequest) -> list[QWidget]:
    notes = [_prose(request.note, "muted", 13)] if request.note else []
    return [*notes, whole_text(preview_of(request), may_be_diff="command" not in request.args)]


def whole_text(text: str, *, may_be_diff: bool = False) -> QWidget:
    """For what the user approves: nobody can judge a part."""
    if excerpt(text) != text:  # this widget lays out only what is in view
        box = QPlainTextEdit(harmless(text), readOnly=True)
        box.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        box.setFont(monospaced())
        box.setFixedHeight(LONG_TEXT_HEIGHT)
        w.set_role(box, "field")
        return box
    sheet = Sheet("well")
    if may_be_diff and is_diff(text):
        sheet.show_diff(text)
    else:
        sheet.show_code((text, "text"))
    return sheet


def _prose(text: str, tint: str = "text", pixels: int = 14) -> QWidget:
    if excerpt(text) != text:
        return whole_text(text)
    (sheet := Sheet()).show_prose(text, tint, pixels)
    return sheet
