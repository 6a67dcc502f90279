"""What a turn did to files, in the form that the event log keeps. Content is in the store."""

import os
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

_UNSAFE_IN_JSON = r"[%\udc80-\udcff]"
_ESCAPED = rb"%([0-9A-F]{2})"


class State(Struct, frozen=True, omit_defaults=True):
    kind: Literal["absent", "file", "link", "folder"]
    mode: int = 0  # the permission bits of a file or folder
    digest: str = ""  # of a file's bytes or a link's target


ABSENT = State("absent")


class FileChange(Struct, frozen=True):
    path: str  # absolute, as `escape` spells it
    before: State
    after: State
    by_command: bool  # not the work of this session's file tools alone

    def then(self, later: "FileChange") -> "FileChange":
        others_wrote = later.before != self.after
        by_command = self.by_command or later.by_command or others_wrote
        return FileChange(self.path, self.before, later.after, by_command)


class Changes(Struct, frozen=True):
    files: list[FileChange]
    uncaptured: list[str]  # sentences for the user


def combined(parts: Iterable[Changes]) -> Changes:
    """The net effect of changes that were made in this order."""
    files: dict[str, FileChange] = {}
    notes: list[str] = []
    for part in parts:
        notes += part.uncaptured
        for change in part.files:
            earlier = files.get(change.path)
            files[change.path] = earlier.then(change) if earlier else change
    net = [change for _, change in sorted(files.items()) if change.before != change.after]
    return Changes(net, list(dict.fromkeys(notes)))


def escape(path: str) -> str:
    """JSON cannot hold bytes that are not UTF-8, so those, and %, become %XX."""
    return re.sub(_UNSAFE_IN_JSON, lambda found: f"%{ord(found[0]) & 0xFF:02X}", path)


def unescape(path: str) -> str:
    raw = re.sub(_ESCAPED, lambda found: bytes([int(found[1], 16)]), os.fsencode(path))
    return os.fsdecode(raw)
