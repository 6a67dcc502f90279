"""Tracebacks for the log, from processes that do not know every secret and so can mask none."""

import sys
import traceback
from collections.abc import Iterator

_ABOUT_CODE = (ImportError, NameError, AttributeError)


def log_crash(error: BaseException) -> None:
    """Where it happened, without the messages that may quote a key, a header or a URL."""
    print("".join(_lines(error, set())), end="", file=sys.stderr, flush=True)


def _lines(error: BaseException, seen: set[int]) -> Iterator[str]:
    """What led to it comes first."""
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in (error.__cause__ or error.__context__, *members):
        if inner is not None and id(inner) not in seen:
            yield from _lines(inner, seen)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__name__}{_harmless_cause(error)}\n"


def _harmless_cause(error: BaseException) -> str:
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f": errno {error.errno}"
    return f": {error}" if isinstance(error, _ABOUT_CODE) else ""
