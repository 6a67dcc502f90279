"""The standard streams. Text from models and tools is shown, never obeyed."""

import json
import os
import select

from snowpea.config.text import harmless, in_columns

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"


class OutputClosed(Exception):
    def __init__(self, error: OSError) -> None:
        self.exit_code = 141 if isinstance(error, BrokenPipeError) else 1
        super().__init__(f"cannot write the output: {error.strerror}")


class Output:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.is_terminal = os.isatty(descriptor)
        self.at_line_start = True
        self._styled = (
            self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        self._unwritten: list[str] = []

    def write(self, text: str, style: str = "") -> None:
        if text:
            self.at_line_start = text.endswith("\n")
            text = harmless(text)
            self._unwritten.append(
                f"\x1b[{style}m{text}\x1b[0m" if style and self._styled else text
            )

    def line(self, text: str = "", style: str = "") -> None:
        self.write(text, style)
        self.write("\n")

    def clear(self) -> None:
        self._unwritten.append("\x1b[H\x1b[J" if self.is_terminal else "\n")

    def fit(self) -> None:
        """Cut what is unwritten to the height of the terminal."""
        if self.is_terminal and (height := os.get_terminal_size(self.descriptor).lines):
            self._unwritten = ["\n".join("".join(self._unwritten).split("\n")[:height])]

    def end_line(self) -> None:
        if not self.at_line_start:
            self.line()

    def table(self, rows: list[tuple[str, ...]]) -> None:
        for line in in_columns(rows):
            self.line(line)

    def flush(self) -> None:
        data = memoryview("".join(self._unwritten).encode())
        self._unwritten.clear()
        while data:
            try:
                data = data[os.write(self.descriptor, data) :]
            except BlockingIOError:
                select.select([], [self.descriptor], [])
            except OSError as error:
                if self is stdout:
                    raise OutputClosed(error) from None
                return  # nobody reads the progress, and the run goes on


stdout, stderr = Output(1), Output(2)


def complain(message: str, style: str = RED) -> None:
    stderr.end_line()
    stderr.line(f"snowpea: {message}", style)
    stderr.flush()


def print_json(value: object) -> None:
    stdout.line(json.dumps(value, indent=2))
