"""What comes before a UI opens a session."""

from collections.abc import Awaitable, Callable

from snowpea.client.connection import DaemonError
from snowpea.client.sdk import Client
from snowpea.rpc.methods import sessions
from snowpea.rpc.methods.permissions import GrantTrust, ShowTrust, TrustRequest


async def find_session(client: Client, session_id: str) -> sessions.SessionRow:
    listed = await client.call(sessions.List(include_closed=True, session_id=session_id))
    if not listed.sessions:
        raise DaemonError("not_found", f"There is no session {session_id}.")
    return listed.sessions[0]


async def offer_trust(
    client: Client, workdir: str, agrees: Callable[[list[TrustRequest]], Awaitable[bool]]
) -> None:
    files = [file for file in (await client.call(ShowTrust(workdir))).files if not file.trusted]
    if files and await agrees(files):
        await client.call(GrantTrust(workdir, [file.digest for file in files]))
