"""What the sections of `snowpea setup` share: questions, and what is to be saved and said."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from snowpea.cli import keyboard
from snowpea.cli.exits import UsageError
from snowpea.cli.terminal import DIM, YELLOW, complain, stderr, stdout
from snowpea.client.connection import DaemonError
from snowpea.config.home import Home


@dataclass
class Wizard:
    home: Home
    tests: bool = True  # whether keys and servers are tried out
    is_guided: bool = False  # no flag gave an answer, so every question is asked
    can_ask: bool = field(default_factory=keyboard.can_ask)
    patch: dict[str, Any] = field(default_factory=dict)  # for the settings
    report: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def tell(self, text: str, style: str = DIM) -> None:
        if self.can_ask:
            stderr.line(text, style)
            stderr.flush()

    def ask(self, question: str, default: str = "") -> str:
        return keyboard.ask(f"{question} [{default}]" if default else question) or default

    def ask_secret(self, question: str) -> str:
        return keyboard.ask_secret(question)

    def choose(
        self, question: str, options: dict[str, str], default: str, *, or_any: bool = False
    ) -> str:
        """One of `options`, which map names to remarks, by its name or its number."""
        numbered = {str(number): name for number, name in enumerate(options, 1)}
        stderr.line()
        stderr.table([(f"{n:>3}.", name, options[name]) for n, name in numbered.items()])
        while True:
            answer = self.ask(question, default)
            if answer in options or answer in numbered or (or_any and not answer.isdigit()):
                return answer if answer in options else numbered.get(answer, answer)
            self.tell(f"Give a name, or a number from 1 to {len(options)}.", YELLOW)

    def show_outcome(self) -> None:
        for line in self.report:
            stdout.line(line)
        stdout.flush()
        for warning in self.warnings:
            complain(warning, YELLOW)


@contextlib.contextmanager
def unsaved_on(failure_code: str) -> Iterator[None]:
    """Around the call that tries a setting out."""
    try:
        yield
    except DaemonError as error:
        if error.code != failure_code:
            raise
        raise UsageError(f"{error}. It was not saved; --no-test saves it untried") from None


class Section(Protocol):
    """A dataclass whose fields are its flags. One that is None has not been given."""

    def run(self, wizard: Wizard) -> None: ...
