"""What stands between the conversation and the prompt: remarks, tasks, the queue and the turn."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from snowpea.client.transcript import Status
from snowpea.client.ui.conversation import Conversation
from snowpea.client.ui.words import offers_plan
from snowpea.desktop.host import Host
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.icons import Glyph
from snowpea.rpc.events import TurnQueued

TASKS_SHOWN, QUEUED_SHOWN = 5, 3

_TASK_MARKS = {
    "pending": ("ring", "muted", ""),
    "in_progress": ("right", "accent", "strong"),
    "done": ("check", "accent", "muted"),
}


class Activity(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._conversation: Conversation | None = None
        self._drawn: object = None
        self._rows = w.column(gap=6)
        self._clock = w.Label("", "muted")
        self._working = w.frame(w.row(Glyph("running", "accent"), self._clock, w.STRETCH))
        self._ticker = QTimer(self, interval=1000)
        self._ticker.timeout.connect(self._tick)
        self.setLayout(w.column(self._rows, self._working, gap=6))
        self.hide()

    def refresh(self, conversation: Conversation, *, is_asking: bool) -> None:
        self._conversation = conversation
        status, has_plan = conversation.status, offers_plan(conversation.transcript)
        lacks_model = status.provider is None
        state = (conversation, *conversation.notices, status.tasks, status.queue, has_plan)
        if (state, lacks_model) != self._drawn:
            self._drawn = state, lacks_model
            rows = [_remark(text) for text in conversation.notices]
            if lacks_model:
                set_up = w.Button("Set one up", lambda: self._host.screen_wanted.emit("settings"))
                rows.append(
                    _remark("snowpea needs a model: a vendor's, or a local server's.", set_up)
                )
            rows += _task_list(status)
            rows += [self._queued(conversation, each) for each in status.queue[:QUEUED_SHOWN]]
            if len(status.queue) > QUEUED_SHOWN:
                rows.append(w.Label(f"and {len(status.queue) - QUEUED_SHOWN} more", "small"))
            rows += [self._plan_offer(conversation)] if has_plan else []
            w.refill(self._rows, *rows)
        is_working = status.running and not is_asking
        self._working.setVisible(is_working)
        self.setVisible(not is_asking and (is_working or self._rows.count() > 0))
        if is_working != self._ticker.isActive():
            (self._ticker.start if is_working else self._ticker.stop)()
        self._tick()

    def _tick(self) -> None:
        text = "Working"
        if self._conversation and (began := self._conversation.turn_began):
            minutes, seconds = divmod(int(time.monotonic() - began), 60)
            text += f" for {minutes} min {seconds} s" if minutes else f" for {seconds} s"
        self._clock.set(text)

    def _queued(self, conversation: Conversation, queued: TurnQueued) -> QWidget:
        def drop() -> None:
            self._host.spawn(conversation.session.interrupt(queued.turn_id))

        label = "Steering" if conversation.outbox.steers(queued.turn_id) else "Queued"
        label = "Waits for a worker" if queued.waiting_for == "worker" else label
        button = w.Button("", drop, "quiet", "close", "Take it back")
        line = w.row(
            w.badge(label), w.Line(queued.prompt), w.STRETCH, button, margins=(10, 3, 4, 3)
        )
        return w.frame(line, "tray")

    def _plan_offer(self, conversation: Conversation) -> QWidget:
        accept = w.Button(
            "Accept the plan", lambda: self._host.spawn(conversation.accept_plan()), "primary"
        )
        note = w.Line("Start on this plan, or reply to refine it.", "muted")
        return w.frame(w.row(note, w.STRETCH, accept, margins=(14, 8, 8, 8)), "tray")


def _remark(text: str, *buttons: w.Button) -> QWidget:
    line = w.row(Glyph("alert", "warning"), label := w.Label(text, wraps=True), *buttons)
    line.setContentsMargins(12, 8, 8, 8)
    line.setStretchFactor(label, 1)
    return w.frame(line, "remark")


def _task_list(status: Status) -> list[QWidget]:
    if not (tasks := status.tasks_at_hand(TASKS_SHOWN)):
        return []
    count = w.Label(f"{status.tasks_done} of {len(status.tasks)} tasks done", "small")
    layout = w.column(count, gap=5, margins=(14, 9, 14, 10))
    for task in tasks:
        glyph, tint, role = _TASK_MARKS.get(task.status, _TASK_MARKS["pending"])
        w.add(layout, w.row(Glyph(glyph, tint, 14), w.Line(task.text, role)))
    return [w.frame(layout, "tray")]
