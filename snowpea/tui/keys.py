"""What each key does. Keys are taken one at a time, in the order in which they were typed."""

import asyncio
import time
from typing import TYPE_CHECKING

from textual import events

from snowpea.client.connection import DaemonError
from snowpea.client.ui.words import offers_plan
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.methods import sessions
from snowpea.tui import commands
from snowpea.tui.dialogs import Dialog
from snowpea.tui.history import History
from snowpea.tui.menu import STEPS, Choice

if TYPE_CHECKING:
    from snowpea.tui.app import SnowpeaApp

TWICE_SEC = 2
PASSING_SEC = 0.6  # a mode that is left sooner was only on the way to another

_NEXT_MODE: dict[Mode, Mode] = {"accept": "plan", "plan": "auto", "auto": "accept"}
_NEW_LINE = ("ctrl+j", "shift+enter", "alt+enter", "ctrl+enter")


class Keys:
    def __init__(self, app: "SnowpeaApp") -> None:
        self.wanted_mode: Mode | None = None  # until the daemon has been told
        self.folds_tasks = False
        self._app = app
        self._desk = app.desk
        self._prompt = app.prompt
        self._history = History(app.desk)
        self._cancelled_at = -float("inf")

    async def press(self, event: events.Key) -> None:
        key, dialogs, completion = event.key, self._desk.dialogs, self._app.completion
        if dialogs.takes(key):
            return await dialogs.press(event)
        if key in ("tab", "enter"):
            await completion.settled()
        if completion.menu.choices and self._complete(key):
            return None
        dialogs.notice_typing(invites=key == "tab" and bool(dialogs.current))
        if not (self._control(key) or await self._recall(key) or dialogs.has_keys):
            await self._prompt.edit_with(event)
            completion.update()

    async def paste(self, text: str) -> None:
        if self._desk.dialogs.has_keys:
            return await self._desk.dialogs.paste(text)
        self._desk.dialogs.notice_typing()
        self._prompt.paste(text)
        self._app.completion.close()

    def _complete(self, key: str) -> bool:
        completion = self._app.completion
        if key in STEPS:
            completion.menu.move(STEPS[key])
        elif key == "escape":
            completion.close()
        elif key in ("tab", "enter"):
            sends = key == "enter" and completion.enter_sends
            completion.accept(by_enter=key == "enter")
            return not sends
        else:
            return False
        return True

    def _control(self, key: str) -> bool:
        """Whether the key was one that does more than edit."""
        app, desk, prompt = self._app, self._desk, self._prompt
        match key:
            case "enter" if prompt.before_cursor.endswith("\\"):
                prompt.type("\n", over=1)
            case "enter":
                self._submit(steer=True)
            case "tab" if app.completion.claims_tab:
                pass
            case "tab" if desk.status.running and not desk.dialogs.current:
                self._submit(steer=False)
            case _ if key in _NEW_LINE:
                prompt.type("\n")
            case "escape":
                self._escape()
            case "ctrl+c":
                self._cancel()
            case "ctrl+d" if not prompt.text:
                self._leave()
            case "shift+tab" | "ctrl+y" | "ctrl+s" if desk.client.state == "stopped":
                pass  # its job would wait for a daemon, and hold up all that follow
            case "shift+tab":
                self._next_mode()
            case "ctrl+y" if offers_plan(desk.page.transcript) and not prompt.text:
                desk.later(self._accept_plan)
            case "ctrl+s" if desk.conversation and not desk.dialogs.is_engaged:
                desk.later(lambda: commands.resume(desk, ""))
            case "ctrl+r":
                app.spawn(self._search_history())
            case "ctrl+g":
                app.open_editor()
            case "ctrl+o":
                desk.page.toggle_all()
            case "ctrl+t":
                self.folds_tasks = not self.folds_tasks
            case "ctrl+z":
                app.action_suspend_process()
            case "ctrl+l":
                app.refresh(layout=True)
            case "pageup" | "pagedown":
                app.view.scroll_pages(-1 if key == "pageup" else 1)
            case "ctrl+home":
                app.view.to_start()
            case "ctrl+end":
                app.view.to_end()
            case _:
                return False
        app.changed()
        return True

    async def _recall(self, key: str) -> bool:
        prompt, back = self._prompt, -STEPS.get(key, 0)
        if not back or not (prompt.is_on_first_row if back > 0 else prompt.is_on_last_row):
            return False
        if (text := await self._history.step(back, prompt.whole_text)) is not None:
            prompt.set(prompt.folded(text))
        return True

    async def _search_history(self) -> None:
        prompts = await self._history.prompts()
        choices = [Choice(text, " ".join(text[:500].split())) for text in prompts]
        if not choices:
            return self._desk.say("There are no earlier prompts in this folder.")
        dialog = Dialog("Earlier prompts", choices, typing="Type to search")
        if picked := await self._desk.dialogs.ask_alone(dialog):
            self._history.add(self._prompt.whole_text)
            self._prompt.set(self._prompt.folded(picked))

    def _submit(self, *, steer: bool) -> None:
        desk, prompt = self._desk, self._prompt
        text = desk.updates.meaning_of(prompt.take().strip("\n").rstrip())
        self._app.completion.close()
        self._app.view.to_end()
        self._history.add(text)
        desk.notices.clear()

        async def send() -> None:
            try:
                await commands.send(desk, text, steer=steer)
            except (DaemonError, OSError):
                self._app.give_back(text)
                raise

        if commands.leaves(text) and desk.conversation and desk.client.state != "connected":
            return self._leave()  # not behind jobs that wait for a daemon
        desk.later(send if text else desk.voice.on_bare_enter)
        if desk.client.state == "stopped":
            self._app.spawn(desk.attempt(desk.client.start_daemon))

    def _escape(self) -> None:
        desk = self._desk
        desk.notices.clear()
        self._app.view.to_end()
        if not desk.voice.hush() and desk.conversation and desk.client.state == "connected":
            desk.later(lambda: desk.client.call(sessions.Interrupt(desk.session_id)))

    def _cancel(self) -> None:
        if selected := self._prompt.selected_text:
            self._app.copy(selected)
            self._prompt.move_cursor(self._prompt.cursor_location)
        elif self._prompt.text:
            self._history.add(self._prompt.take())
            self._app.completion.close()
        elif time.monotonic() < self._cancelled_at + TWICE_SEC:
            self._leave()
        else:
            self._cancelled_at = time.monotonic()
            self._escape()
            self._app.flash("Ctrl+C again to leave", TWICE_SEC)

    def _leave(self) -> None:
        desk = self._desk
        if not (desk.status.running and desk.dialogs.is_engaged):
            self._app.spawn(desk.attempt(lambda: commands.leave(desk)))

    def _next_mode(self) -> None:
        desk = self._desk
        shown = self.wanted_mode or desk.status.mode or "accept"
        mode = self.wanted_mode = _NEXT_MODE.get(shown, "accept")

        async def change() -> None:
            if mode == "auto" and desk.status.running:  # a call must not slip through meanwhile
                await asyncio.sleep(PASSING_SEC)
            try:
                if mode == self.wanted_mode:
                    await desk.client.call(sessions.SetMode(desk.session_id, mode))
                    desk.status.mode = mode
            finally:
                if mode == self.wanted_mode:
                    self.wanted_mode = None

        desk.later(change)

    async def _accept_plan(self) -> None:
        if (shown := self._desk.conversation) and offers_plan(shown.transcript):
            await shown.accept_plan()
