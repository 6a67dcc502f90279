"""A pattern that any `grep -E` takes, and that matches at least the lines that Python's does."""

import re
import string
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

_ANYTHING = ".*"
_OTHER_BYTES = "[^ -~]+"  # grep sees bytes, so a character may be several
_SPECIAL = re.compile(r"[.\[\\()*+?{|^$]")


def loosened(regex: str, *, ignore_case: bool) -> tuple[str, str]:
    """Grep's options and pattern. A broken expression gives a pattern that matches nothing."""
    try:
        pattern = _sequence(_parser.parse(regex))
    except (re.error, RecursionError, OverflowError):
        pattern = "a^"
    return "-aEi" if ignore_case or re.search(r"\(\?[a-z]*i", regex) else "-aE", pattern


def _sequence(items: Any) -> str:
    parts: list[str] = []
    for item in items:
        if (part := _item(item, items.state)) != _ANYTHING or parts[-1:] != [_ANYTHING]:
            parts.append(part)
    return "".join(parts) or _ANYTHING


def _item(item: Any, state: Any) -> str:
    operation, value = item
    match operation.name:
        case "LITERAL" if " " <= chr(value) <= "~":
            return _SPECIAL.sub(r"\\\g<0>", chr(value))
        case "IN":
            return _one_of(_compiler.compile(_parser.SubPattern(state, [item])))
        case "AT":
            return "^" if value.name == "AT_BEGINNING" else ""
        case "SUBPATTERN":
            return _sequence(value[-1])
        case "BRANCH":
            return f"({'|'.join(map(_sequence, value[1]))})"
        case "MAX_REPEAT" | "MIN_REPEAT" if value[0]:
            return f"({_sequence(value[2])})+"
    return _ANYTHING


def _one_of(characters: re.Pattern[str]) -> str:
    members = "".join(filter(characters.match, f" {string.ascii_letters}{string.digits}"))
    if any(map(characters.match, string.punctuation)):
        members += "[:punct:]"
    return f"([{members}]|{_OTHER_BYTES})" if members else _OTHER_BYTES
