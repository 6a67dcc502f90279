"""What all messages of the public protocol share."""

import os
import re
import time
from typing import Literal

import msgspec

Scope = Literal["once", "session", "project", "always"]
TurnReason = Literal["complete", "interrupted", "error", "denied", "timeout", "budget"]

# An escaped backslash and a whole pair are matched first, so that group 1 is a lone half.
_SURROGATE_ESCAPES = rb"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})"


class Wire(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    pass


def new_id(prefix: str) -> str:
    return f"{prefix}-{os.urandom(6).hex()}"


def iso_time(milliseconds: int) -> str:
    seconds, rest = divmod(milliseconds, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{rest:03}Z"


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def without_lone_surrogates(json: bytes) -> bytes:
    """Replace escaped halves of surrogate pairs, which JSON allows and UTF-8 cannot hold."""
    mended = bytearray(json)  # in place, since `sub` would hold every piece at once
    for found in re.finditer(_SURROGATE_ESCAPES, json):
        if found[1]:
            mended[found.start() : found.end()] = rb"\ufffd"
    return bytes(mended)
