"""Tracebacks for the log, from processes that do not know every secret and so can mask none."""

import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_ABOUT_CODE = (ImportError, NameError, AttributeError)


def log_crash(error: BaseException) -> None:
    """Where it happened, without the messages that may quote a key, a header or a URL."""
    _write("".join(_lines(error, set())))


def withhold_libraries_words() -> None:
    """Left alone, Python prints their warnings and stray errors to the log, messages and all."""
    logging.root.addHandler(_Places(logging.WARNING))
    warnings.showwarning = _log_warning
    threading.excepthook = lambda stray: _log_if_any(stray.exc_value)
    sys.unraisablehook = lambda stray: _log_if_any(stray.exc_value)


class _Places(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write(f"{record.levelname} at {record.pathname}:{record.lineno}\n")
        _log_if_any(record.exc_info[1] if record.exc_info else None)


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    _write(f"{category.__name__} at {filename}:{lineno}\n")


def _write(text: str) -> None:
    with suppress(OSError):  # a full disk must not fail the caller
        print(text, end="", file=sys.stderr, flush=True)


def _log_if_any(error: BaseException | None) -> None:
    if error:
        log_crash(error)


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
