"""What the browser service does for a session's worker."""

from msgspec import Struct

from snowpea.rpc.methods.base import ServiceCall
from snowpea.rpc.wire import Wire


class Launch(Struct, frozen=True, forbid_unknown_fields=True):
    """Sessions that agree on this share one Chromium."""

    executable: str
    headless: bool
    env: tuple[tuple[str, str], ...]


class Reach(Wire):
    """Where a session's pages may connect, and through what."""

    allow_private: list[str]
    denied: list[str]  # patterns of host names
    env: dict[str, str]  # the variables that choose a proxy and its authorities


class Navigate(Wire, tag=True):
    url: str


class Snapshot(Wire, tag=True):
    offset: int


class Click(Wire, tag=True):
    selector: str


class Type(Wire, tag=True):
    selector: str
    text: str
    submit: bool


class Scroll(Wire, tag=True):
    pixels: int


class Screenshot(Wire, tag=True):
    pass


class ReadConsole(Wire, tag=True):
    pass


Action = Navigate | Snapshot | Click | Type | Scroll | Screenshot | ReadConsole


class View(Wire):
    text: str
    image: bytes = b""


class Browse(ServiceCall[View]):
    service = "browser"
    action: Action
    launch: Launch
    reach: Reach
    patience_sec: float
    idle_sec: float
