"""What a backend's service process says to the supervisor and to workers."""

from typing import Any

import msgspec
from msgspec import Struct

from snowpea.rpc import pipe
from snowpea.rpc.backend import SignalName, Stream
from snowpea.rpc.pipe import Notice, Request


class Place(Struct, frozen=True):
    """A backend's own paths, all resolved."""

    workdir: str
    root: str  # of the project
    user_home: str
    system: str  # as `uname` prints it


class Lease(Struct):
    """One session's use of one backend, from its choice until a switch or the session's close."""

    id: str
    session_id: str
    config: dict[str, Any]
    password: str | None
    workdir: str
    root: str
    env: dict[str, str]
    umask: int
    was_lost: bool = False  # with an earlier service process


class Attach(Notice):
    """Comes with a socket, at whose other end is a worker."""

    lease: Lease


class Release(Request[None]):
    """Answered once its workers have left, and nothing of it remains."""

    lease_id: str


class Check(Request[Place]):
    """Open a backend and close it again."""

    lease: Lease


class CannotOpen(OSError):
    """The backend is out of reach, so the call was not tried."""


class Operate(Request[bytes]):
    """Call a method of the backend.

    The arguments and the result or OSError are pickled: names of files need not be UTF-8.
    """

    number: int  # also of the process that it starts
    method: str
    arguments: bytes


class Abandon(Notice):
    """The worker no longer waits for this call."""

    number: int


class Signal(Notice):
    number: int
    name: SignalName


class Output(Notice):
    number: int
    stream: Stream
    data: bytes


class Exited(Notice):
    number: int
    code: int | None
    is_gone: bool


class Progressed(Notice):
    text: str


class Told(Notice):
    text: str


class MadeContainer(Notice):
    pass


class Opened(Notice):
    """To the supervisor: the lease's login has worked."""

    lease_id: str


class Confirm(Request[bool]):
    subject: str
    question: str


class Asked(pipe.Asked):
    request: Release | Check | pipe.Ping | Operate | Confirm  # type: ignore[assignment]


decode_frame = msgspec.msgpack.Decoder(
    Attach
    | Abandon
    | Signal
    | Output
    | Exited
    | Progressed
    | Told
    | MadeContainer
    | Opened
    | Asked
    | pipe.Answered
).decode
