"""What surrounds the prompt: the activity above it, and the status line below."""

import os
import time

from rich.text import Text
from textual.strip import Strip

from snowpea.client.transcript import Status
from snowpea.client.ui.words import NEARLY_FULL, dollars, offers_plan, rounded
from snowpea.config.permissions.rules import Mode
from snowpea.tui.desk import Desk
from snowpea.tui.lines import ACCENT, CODE, FAILURE, MUTED, WARNING, Part, row, spread, styled, wrap

TICK_SEC = 0.2
TASKS_SHOWN, QUEUED_SHOWN = 5, 3

_SPINNER = "◐◓◑◒"
_MODE_COLOURS = {"accept": ACCENT, "plan": CODE, "auto": FAILURE}
_TASK_MARKS = {"pending": ("☐", ""), "in_progress": ("▸", "bold"), "done": ("✓", MUTED)}
_LINK = {
    "reconnecting": "Reconnecting to the daemon…",
    "stopped": "The daemon was stopped. Enter starts it again.",
}


def activity_rows(desk: Desk, width: int, *, folds_tasks: bool, draft: str) -> list[Strip]:
    status, shown = desk.status, desk.conversation
    rows = _task_rows(status, width, folds_tasks)
    for queued in status.queue[:QUEUED_SHOWN]:
        label = "Steering" if shown and shown.outbox.steers(queued.turn_id) else "Queued"
        if queued.waiting_for == "worker":
            label = "Waits for a free worker"
        rows.append(row((f"↳ {label}: ", MUTED), queued.prompt[: 2 * width], width=width))
    if len(status.queue) > QUEUED_SHOWN:
        rows.append(row((f"  and {len(status.queue) - QUEUED_SHOWN} more", MUTED)))
    for banner in filter(None, (desk.updates.banner(draft), desk.voice.banner)):
        rows.append(row((banner, CODE), width=width))
    for notice in desk.notices:
        rows += wrap(notice, width=width)
    if desk.attachments:
        names = ", ".join(map(os.path.basename, desk.attachments))
        rows.append(row(("+ Attached: ", MUTED), names, width=width))
    if link := _LINK.get(desk.client.state):
        rows.append(row((link, WARNING), width=width))
    elif shown and status.running:
        keys = "Enter steers · Tab queues" if draft else "Esc interrupts"
        rows.append(row(*_working(shown.turn_began), (f" · {keys}", MUTED), width=width))
    elif offers_plan(desk.page.transcript) and not draft:
        offer = " accepts this plan and starts on it; or reply to refine it"
        rows.append(row(("Ctrl+Y", f"bold {CODE}"), (offer, CODE), width=width))
    return rows


def status_row(desk: Desk, width: int, mode: Mode | None) -> Strip:
    status = desk.status
    if mode is None:
        return row(("Starting…", MUTED))
    model = " ".join(filter(None, (status.model or "no model: /setup", status.effort)))
    left = styled(
        (mode, f"bold {_MODE_COLOURS.get(mode, WARNING)}"),
        (f" · {status.backend} · {model}", MUTED),
    )
    cost = "" if status.cost is None else f" · {dollars(status.cost)}"
    return spread(left, styled(_context(status), (cost, MUTED)), width)


def rule(width: int, left: Text | None = None, right: Text | None = None) -> Strip:
    """A line across the screen, with labels set into it."""
    start, end = (styled(" ", label, " ") if label else styled() for label in (left, right))
    end.truncate(max(0, width - start.cell_len - 6), overflow="ellipsis")
    middle = "─" * (width - start.cell_len - end.cell_len - 2)
    return row(("─", MUTED), start, (middle, MUTED), end, ("─", MUTED))


def elsewhere(desk: Desk) -> Text:
    """What the other sessions are doing."""
    waiting = sum(each.waiting for each in desk.roster.others)
    working = sum(each.running for each in desk.roster.others) - waiting
    parts: list[Part] = [(f"{waiting} waiting for you · ", WARNING)] if waiting else []
    parts += [(f"{working} working · ", MUTED)] if working else []
    return styled(("Other sessions: ", MUTED), *parts, ("Ctrl+S", MUTED)) if parts else styled()


def _working(began: float | None) -> list[Part]:
    now = time.monotonic()
    parts: list[Part] = [(f"{_SPINNER[int(now / TICK_SEC) % len(_SPINNER)]} Working", ACCENT)]
    if began is None:
        return parts
    minutes, seconds = divmod(int(now - began), 60)
    return [*parts, (f" {minutes}m {seconds:02}s" if minutes else f" {seconds}s", MUTED)]


def _context(status: Status) -> Part:
    used, window = status.context_used, status.context_window
    if not (used and window):
        return f"context {rounded(used)}", MUTED
    text = f"context {rounded(used)}/{rounded(window)} ({used / window:.0%})"
    return text, WARNING if used / window >= NEARLY_FULL else MUTED


def _task_rows(status: Status, width: int, folded: bool) -> list[Strip]:
    if not (tasks := status.tasks_at_hand(TASKS_SHOWN)):
        return []
    count = f"Tasks: {status.tasks_done} of {len(status.tasks)} done"
    rows = [row((f"{count} · Ctrl+T {'shows' if folded else 'folds'}", MUTED), width=width)]
    for task in () if folded else tasks:
        mark, style = _TASK_MARKS.get(task.status, ("?", ""))
        rows.append(row((f"  {mark} {task.text}", style), width=width))
    return rows
