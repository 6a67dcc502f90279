"""The window: its parts from top to bottom, and when they are drawn."""

import asyncio
import contextlib
import functools
import signal
import time
import traceback
from collections.abc import Coroutine

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal

from snowpea.client.ui.words import counted
from snowpea.tui import status
from snowpea.tui.completion import Completion
from snowpea.tui.desk import Desk, Start
from snowpea.tui.dialogs import Dialogs
from snowpea.tui.keys import Keys
from snowpea.tui.lines import ACCENT, BLANK, FAILURE, MUTED, WARNING, Rows, row, styled
from snowpea.tui.prompt import Prompt
from snowpea.tui.view import TranscriptView

FRAME_SEC = 0.04
FLASH_SEC = 3
MENU_ROWS = 8
ROWS_BESIDE_A_DIALOG = 7  # the prompt, the status line, and a little of the transcript


class SnowpeaApp(App[str]):
    """Its result is a line to print once the screen is restored."""

    ENABLE_COMMAND_PALETTE = False
    CSS = """
    Screen { overflow: hidden; }
    #entry { height: auto; }
    #mark { width: 2; }
    """

    def __init__(self, start: Start) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # which leaves the colours to the terminal, light or dark
        self.view = TranscriptView()
        self.prompt = Prompt()
        self.desk = Desk(start, self, Dialogs(self.prompt, self.changed))
        self.completion = Completion(self.prompt, self.desk)
        self.keys = Keys(self)
        self._above, self._mark, self._below = Rows(), Rows(id="mark"), Rows()
        self._work: set[asyncio.Task[object]] = set()
        self._is_stale = asyncio.Event()
        self._flash = ("", 0.0)  # and when it ends

    def compose(self) -> ComposeResult:
        self._draw_surroundings()
        yield self.view
        yield self._above
        yield Horizontal(self._mark, self.prompt, id="entry")
        yield self._below

    def on_load(self) -> None:
        self.desk.start.on_load()

    def on_mount(self) -> None:
        if not self.is_headless:
            terminated = functools.partial(self.exit, return_code=128 + signal.SIGTERM)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))  # after Ctrl+Z
        self.prompt.focus()
        self.spawn(self._keep_drawing())
        self.spawn(self.desk.run())

    async def on_unmount(self) -> None:
        for task in self._work:
            task.cancel()
        await self.desk.client.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            await self.keys.press(event)
        elif isinstance(event, events.Paste):
            await self.keys.paste(event.text)
        else:
            return await super().on_event(event)
        self._draw_surroundings()

    def on_resize(self) -> None:
        self.changed()

    def on_transcript_view_scrolled(self) -> None:
        self.changed()

    def on_transcript_view_selected(self, selected: TranscriptView.Selected) -> None:
        self.copy(selected.text)

    def changed(self) -> None:
        self._is_stale.set()

    def spawn(self, work: Coroutine[None, None, object]) -> None:
        task = asyncio.create_task(work)
        self._work.add(task)
        task.add_done_callback(self._reap)

    def close(self, farewell: str = "") -> None:
        self.exit(farewell)

    def flash(self, text: str, seconds: float = FLASH_SEC) -> None:
        self._flash = text, time.monotonic() + seconds
        self.changed()

    def copy(self, text: str) -> None:
        from snowpea.tui import clipboard

        self.copy_to_clipboard(text)
        self.spawn(asyncio.to_thread(clipboard.copy, text))
        self.flash(f"Copied {counted(len(text), 'character')}")

    def give_back(self, text: str) -> None:
        """A line that came to nothing returns to the prompt, if that is free. Else ↑ has it."""
        if not (self.prompt.text or self.desk.dialogs.has_keys):
            self.prompt.set(self.prompt.folded(text))
            self.desk.dialogs.notice_typing()
            self.changed()

    def open_editor(self) -> None:
        from snowpea.tui.editor import edited

        with self.suspend():
            text = edited(self.prompt.whole_text)
        if text is None:
            return self.desk.say("The editor failed; $VISUAL or $EDITOR names it.", FAILURE)
        self.prompt.set(self.prompt.folded(text))

    def _reap(self, task: asyncio.Task[object]) -> None:
        self._work.discard(task)
        try:
            task.result()
        except asyncio.CancelledError:
            pass
        except Exception as error:
            self._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, and those hold keys."""
        self.panic(Text(traceback.format_exc()))

    async def _keep_drawing(self) -> None:
        """However many changes come, they cost one frame. With none, nothing runs."""
        while True:
            self._is_stale.clear()
            self._draw()
            await asyncio.sleep(FRAME_SEC)
            is_working = self.desk.status.running and self.desk.client.state == "connected"
            moves = self._flash[0] or (is_working and not self.desk.dialogs.current)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(status.TICK_SEC if moves else None):
                    await self._is_stale.wait()

    def _draw(self) -> None:
        page = self.desk.page
        page.forget_changed()
        if self.view.page is not page:
            self.view.open(page)
        self.view.redraw()
        self._draw_surroundings()
        if self.desk.conversation and page.transcript.has_older and self.view.is_near_top:
            self.spawn(self.desk.attempt(self.desk.conversation.load_older))

    def _draw_surroundings(self) -> None:
        desk, (width, height) = self.desk, self.size
        above = (
            desk.dialogs.rows(width, height - ROWS_BESIDE_A_DIALOG)
            or status.activity_rows(
                desk, width, folds_tasks=self.keys.folds_tasks, draft=self.prompt.text
            )[-height // 2 :]
        )
        scrolled = None if self.view.is_at_end else styled(("↓ More below · Ctrl+End", WARNING))
        title = styled(((desk.roster.shown and desk.roster.shown.title) or "", MUTED))
        self._above.show([BLANK, *above, status.rule(width, scrolled, title)])

        self._mark.show([BLANK if self.prompt.read_only else row(("❯", f"bold {ACCENT}"))])

        if time.monotonic() > self._flash[1]:
            self._flash = "", 0
        menu = [] if desk.dialogs.has_keys else self.completion.menu.rows(width, MENU_ROWS)
        rule = status.rule(width, styled((self._flash[0], WARNING)), status.elsewhere(desk))
        mode = self.keys.wanted_mode or desk.status.mode
        self._below.show([rule, *(menu or [status.status_row(desk, width, mode)])])
