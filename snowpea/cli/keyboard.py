"""What the user types at a terminal, and the secrets that are piped in."""

import contextlib
import os
import sys
import termios
from collections.abc import Iterator

from snowpea.cli.exits import UsageError
from snowpea.cli.terminal import BOLD, stderr

MAX_TYPED_BYTES = 2**16
INPUT_MODES, LOCAL_MODES = 0, 3  # of a terminal's attributes


def can_ask() -> bool:
    return os.isatty(0) and stderr.is_terminal


def read_line() -> str | None:
    """None once the input has ended. A terminal gives one line for each read."""
    try:
        line = os.read(0, MAX_TYPED_BYTES).decode(errors="replace")
    except OSError:
        line = ""
    stderr.at_line_start = line.endswith("\n")
    stderr.end_line()
    return line.strip() if line else None


def forget_typing() -> None:
    """A key pressed before a question was shown is no answer to it."""
    with contextlib.suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)


def confirm(question: str) -> bool:
    forget_typing()
    return (_answer_to(f"{question} [y/n] ") or "").lower() in ("y", "yes")


def ask(question: str) -> str:
    if (answer := _answer_to(f"{question}: ")) is None:
        raise UsageError("set-up was cancelled, and nothing was saved")
    return answer


def ask_secret(question: str) -> str:
    with unechoed():
        return ask(question)


def given_secret(given: str, name: str = "API key", *, one_line: bool = False) -> str:
    """The value of a flag, in which - stands for standard input, or for its next line."""
    if given == "-" and os.isatty(0):
        given = ask_secret(name[0].upper() + name[1:])
    elif given == "-":
        given = _piped(name, one_line)
    if not (secret := given.strip()):
        raise UsageError(f"the {name} is empty")
    if not secret.isprintable():
        raise UsageError(f"the {name} holds a line break or another invisible character")
    return secret


@contextlib.contextmanager
def unechoed(*, keeps_enter: bool = False) -> Iterator[None]:
    """With `keeps_enter`, a later reader gets Enter as it was typed, and not as Ctrl+J."""
    usual, silent = termios.tcgetattr(0), termios.tcgetattr(0)
    silent[LOCAL_MODES] = silent[LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
    if keeps_enter:
        silent[INPUT_MODES] &= ~termios.ICRNL
    termios.tcsetattr(0, termios.TCSANOW, silent)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, usual)


def _answer_to(prompt: str) -> str | None:
    stderr.write(prompt, BOLD)
    stderr.flush()
    return read_line()


def _piped(name: str, one_line: bool) -> str:
    if sys.stdin is None:  # it is closed
        return ""
    read = sys.stdin.buffer.readline if one_line else sys.stdin.buffer.read
    try:
        return read(MAX_TYPED_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"the {name} is not UTF-8 text") from None
