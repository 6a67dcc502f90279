"""What a remote backend implements inside its service process, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Protocol

import trio
from msgspec import Struct

from snowpea.config.home import Home
from snowpea.rpc.backend import Files, Process, Stream
from snowpea.rpc.services.remote import Place

# Waits while the worker is behind, so that a flood of output stays on the far side.
PacedSink = Callable[[Stream, bytes], Awaitable[None]]


class Reporter(Protocol):
    """Reaches the worker whose call is being served."""

    def progress(self, text: str) -> None:
        """Show the user how a long wait is going."""

    def tell(self, text: str) -> None:
        """Give the model and the user a notice, such as that a connection was reopened."""

    def made_container(self) -> None:
        """Only the session's history knows whether it replaces another."""

    async def confirm(self, subject: str, question: str) -> bool:
        """Ask the user for approval. False with nobody to ask, too."""


class Tenant(Struct, frozen=True):
    """The session that a remote backend serves."""

    session_id: str
    workdir: str  # on the daemon's disk, like `root`
    root: str
    home: Home
    env: dict[str, str]  # the client's, for reaching the far side and never passed to it
    umask: int
    password: str | None
    nursery: trio.Nursery  # cancelled after `close`
    report: Reporter


class Remote(Files, Protocol):
    """Made without any I/O. Calls come concurrently, and every failure is an OSError."""

    async def open(self) -> Place:
        """Awaited before every other call, one at a time: connect, unless that still holds."""

    async def start(
        self,
        argv: Sequence[str],
        cwd: str,
        sink: PacedSink,
        *,
        stdin: bytes = b"",
        extra_env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a program, whose group dies with this process at the latest."""

    async def close(self) -> None:
        """Leave nothing on the far side. Also called if `open` never was, or failed."""
