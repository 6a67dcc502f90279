"""Text for people to read. Headless runs import this, so it imports only what `json` does."""

import re
from collections.abc import Sequence
from itertools import zip_longest

# Controls but for tab and line feed, the marks that break or reorder a line, and lone surrogates.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SUBJECTS = ("command", "pattern", "path", "question", "message", "url", "query", "id")


def harmless(text: str) -> str:
    """With a visible escape for each character that a screen would obey."""
    text = text.replace("\r\n", "\n")
    if text.replace("\n", "").isprintable():  # which spares most runs the pattern's compiling
        return text
    return re.sub(_UNSAFE, _escaped, text)


def one_line(text: str, width: int) -> str:
    text = " ".join(text[: 4 * width].split())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, whose last cells may be missing."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def subject_of(args: dict[str, object]) -> str:
    """The argument that says most about a tool call."""
    return next((str(args[key]) for key in _SUBJECTS if args.get(key)), "")


def _escaped(found: re.Match[str]) -> str:
    return f"\\x{code:02x}" if (code := ord(found[0])) < 256 else f"\\u{code:04x}"
