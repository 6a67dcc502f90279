"""Where a job reports: a messenger's chat, or with no channel `logs/jobs.log`."""

import contextlib
from typing import TYPE_CHECKING

import trio

from snowpea.config.masking import Masker
from snowpea.rpc.errors import RpcError
from snowpea.rpc.wire import iso_time
from snowpea.supervisor.log import append_rotating
from snowpea.supervisor.scheduler import clock

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

_log_writer = trio.CapacityLimiter(1)


async def checked_channel(daemon: "Daemon", channel: str | None) -> str | None:
    if channel is None or channel.strip().lower() == "log":
        return None
    from snowpea.config.integrations.channels import parse_channel

    await daemon.gateways.check(channel)
    return str(parse_channel(channel))


async def send(daemon: "Daemon", channel: str | None, text: str) -> None:
    """Raises RpcError if the text did not arrive."""
    if channel:
        return await daemon.gateways.deliver(channel, text)
    path = f"{daemon.home.logs}/jobs.log"
    entry = f"{iso_time(clock.now())} {Masker(daemon.secrets(), {}).mask(text)}\n\n".encode()
    try:
        await trio.to_thread.run_sync(append_rotating, path, entry, limiter=_log_writer)
    except OSError as error:
        raise RpcError("delivery_failed", f"cannot write {path}: {error.strerror}") from None


def asking_in(
    daemon: "Daemon", channel: str | None, session_id: str
) -> contextlib.AbstractContextManager[object]:
    """Meanwhile, the channel's user is asked for the session's approvals too."""
    return daemon.gateways.asking_in(channel, session_id) if channel else contextlib.nullcontext()


def channel_of(daemon: "Daemon", session_id: str) -> str | None:
    """The chat in which a session is being prompted. Loads no messenger to find that out."""
    has_chats = any(kind.__name__ == "Gateways" for kind in daemon.parts)
    return daemon.gateways.channel_of(session_id) if has_chats else None
