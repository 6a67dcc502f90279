"""The text box. It holds the draft, and lends itself to a dialog that needs some text."""

import contextlib
import re
from collections.abc import Iterator

from rich.style import Style
from rich.text import Text
from textual import events
from textual.actions import SkipAction
from textual.content import Content
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from snowpea.client.ui.words import counted
from snowpea.config.text import harmless
from snowpea.tui.lines import MUTED

PLACEHOLDER = Content.styled("Ask anything. / for commands, @ for files, ! for the shell", MUTED)
LARGE_LINES, LARGE_CHARS = 10, 1000

_REVERSED = Style(reverse=True)
_THEME = TextAreaTheme("plain", cursor_style=_REVERSED, selection_style=_REVERSED)
_FOLDED = r"\[Pasted text #\d+, [\d,]+ lines?\]"
_EMACS_KEYS = {"ctrl+b": "left", "ctrl+f": "right", "alt+b": "ctrl+left", "alt+f": "ctrl+right"}
_EMACS_KEYS |= {"alt+d": "alt+delete", "ctrl+underscore": "ctrl+z", "ctrl+h": "backspace"}


class Prompt(TextArea):
    DEFAULT_CSS = """
    Prompt, Prompt:focus {
        height: auto; max-height: 8; border: none; padding: 0; scrollbar-size: 0 0;
    }
    #prompt .text-area--placeholder { color: ansi_default; }
    """

    def __init__(self) -> None:
        self._is_secret = False
        self._pastes: dict[str, str] = {}
        super().__init__(id="prompt", placeholder=PLACEHOLDER, highlight_cursor_line=False)
        self.register_theme(_THEME)
        self.theme = _THEME.name
        self.cursor_blink = False  # which would need a timer
        self.show_cursor = False  # while it is read-only
        self.match_cursor_bracket = False

    @property
    def whole_text(self) -> str:
        """With the pastes unfolded."""
        return re.sub(_FOLDED, lambda found: self._pastes.get(found[0], found[0]), self.text)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def is_on_first_row(self) -> bool:
        return self.navigator.is_first_wrapped_line(self.cursor_location)

    @property
    def is_on_last_row(self) -> bool:
        return self.navigator.is_last_wrapped_line(self.cursor_location)

    def set(self, text: str) -> None:
        self.replace(harmless(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def take(self) -> str:
        text = self.whole_text
        self.load_text("")
        return text

    def type(self, text: str, *, over: int = 0) -> None:
        """Writes at the cursor, in place of the selection or of the last `over` characters."""
        start, end = sorted(self.selection)
        self.replace(text, (start[0], start[1] - over), end, maintain_selection_offset=False)

    def paste(self, text: str) -> None:
        self.type(self.folded(text.replace("\r\n", "\n").replace("\r", "\n")))

    def folded(self, text: str) -> str:
        """A label for a text that is too large to edit here."""
        count = len(text.splitlines())
        if count <= LARGE_LINES and len(text) <= LARGE_CHARS and harmless(text) == text:
            return text
        label = f"[Pasted text #{len(self._pastes) + 1}, {counted(count, 'line')}]"
        self._pastes[label] = text
        return label

    async def edit_with(self, event: events.Key) -> None:
        """Acts at once. Left to Textual, a letter can overtake the Backspace before it."""
        key = _EMACS_KEYS.get(event.key, event.key)
        if key == "backspace" and (label := re.search(f"{_FOLDED}\\Z", self.before_cursor)):
            self.type("", over=len(label[0]))
        elif bindings := self._bindings.key_to_bindings.get(key):
            with contextlib.suppress(SkipAction):
                await self.run_action(bindings[0].action)
        elif event.is_printable and event.character:
            self.type(event.character)

    @contextlib.contextmanager
    def lent(self, text: str, placeholder: str | None, *, secret: bool) -> Iterator[None]:
        """With no placeholder, it takes no text."""
        draft, selection = self.text, self.selection
        self._is_secret, self.placeholder = secret, Content.styled(placeholder or "", MUTED)
        self.read_only = placeholder is None
        self.load_text(harmless(text))  # this also forgets what could be undone
        self.move_cursor(self.document.end)
        try:
            yield
        finally:
            if self.app.screen_stack:  # else the UI has closed under the dialog
                self._is_secret, self.placeholder, self.read_only = False, PLACEHOLDER, False
                self.load_text(draft)
                self.selection = selection

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if self._is_secret:
            line.plain = "•" * len(line)
        line.highlight_regex(_FOLDED, "cyan")
        return line
