"""All that tools need from the place where they act."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol

import trio
from msgspec import Struct

Kind = Literal["file", "folder", "link", "special"]
Stream = Literal["stdout", "stderr"]
OutputSink = Callable[[Stream, bytes], None]
SignalName = Literal["TERM", "KILL", "INT", "HUP", "QUIT", "USR1", "USR2"]

MAX_READ_BYTES = 10 << 20
LOST_CODE = 255  # of a command whose backend was lost


def printed_line(output: bytes) -> str:
    """A command's one line, such as a path, which may end in a space or not be UTF-8."""
    return os.fsdecode(output.removesuffix(b"\n"))


class Entry(Struct, frozen=True):
    name: str
    kind: Kind
    size: int
    mode: int  # the permission bits
    shared: bool  # a file that has other hard links
    modified: float  # by the daemon's clock
    stamp: int  # differs once the entry has been changed or replaced
    recent: bool  # changed so lately that one more change might leave the stamp as it is


class FileChangedError(OSError):
    """A file no longer holds what its writer meant to replace."""


class Process(Protocol):
    """A program that leads a process group of its own."""

    pid: int
    code: int | None  # negative for a signal
    exited: trio.Event  # the program has ended, and its output has reached the sink
    gone: trio.Event  # so has everything else in its group

    async def signal(self, name: SignalName) -> None:
        """Signal whatever is left of the group."""


class Files(Protocol):
    """Paths are absolute, except in `resolve`. Every failure is an OSError."""

    async def which(self, program: str) -> str | None:
        """Where a program is on the session's PATH."""

    async def resolve(self, path: str, cwd: str) -> str:
        """Make a path absolute, expand `~` and follow every link, dangling ones too."""

    async def find(self, path: str, cwd: str) -> tuple[str, Kind | None]:
        """Resolve a path and tell what is there, in one round trip."""

    async def stat(self, path: str) -> Entry | None:
        """What is at a path, without following a last link."""

    async def entries(self, path: str) -> list[Entry]:
        """What a folder holds, ordered by the bytes of the names."""

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ_BYTES) -> bytes:
        """Read from a regular file. Fewer than `limit` bytes means that it ends there."""

    async def entries_of_each(self, folders: list[str]) -> list[list[Entry]]:
        """Several `entries` in one round trip. It fails if any would."""

    async def read_each(self, paths: list[str]) -> list[bytes]:
        """Several small regular files, whole, in one round trip. It fails if any would."""

    async def write(
        self, path: str, data: bytes, *, replacing: bytes | None, new_mode: int = 0o666
    ) -> None:
        """Write a whole file at a resolved path, keeping its mode, owner and hard links.

        Raises FileChangedError unless it holds `replacing` (None: it does not exist yet).
        A new file gets `new_mode` less the umask, and missing folders are made.
        Cancellation leaves the old content or the new.
        """

    async def read_link(self, path: str) -> str:
        """A symbolic link's target, as it is spelled."""

    async def make_link(self, path: str, target: str) -> None:
        """Make a symbolic link where nothing is, and any missing folders."""

    async def make_folder(self, path: str) -> None:
        """Make a folder where nothing is, and any missing above it."""

    async def set_mode(self, path: str, mode: int) -> None:
        """Set the permission bits of a file or folder."""

    async def remove(self, path: str) -> None:
        """Remove a file, a link or an empty folder."""

    async def copy(self, source: str, target: str) -> None:
        """Copy a regular file with its time of modification."""

    async def scratch(self, folder: str) -> str:
        """Clear a private place that the backend's programs can reach, and return its path.

        That is `folder`, which is in the home, if they see the daemon's disk.
        """


class Backend(Files, Protocol):
    async def start(
        self,
        argv: Sequence[str],
        cwd: str,
        sink: OutputSink,
        *,
        stdin: bytes = b"",
        extra_env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a program, whose group dies with this backend's owner at the latest."""
