"""Copies a skill's files to a container or an ssh host, so that its scripts can run there."""

import io
import os
import tarfile

import trio

from snowpea.config.paths import is_within
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.running import capture

MAX_BYTES = 20 * 2**20
UNPACK_SEC = 60

_UNPACK = 'mkdir "$0" && tar -xzof - -C "$0"'


async def ship(state: SessionState, folder: str) -> str:
    """Where the backend's programs find this folder of ours. Raises OSError and ToolError."""
    site, backend = state.sites.wanted, state.workspace.backend
    if site is None or (site.mirrors_workdir and is_within(folder, state.policy.roots[0])):
        return folder
    archive = await trio.to_thread.run_sync(_packed, state, folder)
    copy = await backend.scratch(folder)
    done = await capture(
        backend, ["sh", "-c", _UNPACK, copy], "/", timeout=UNPACK_SEC, stdin=archive
    )
    if done.code != 0:
        raise ToolError(done.stderr.decode(errors="replace").strip()[:500])
    return copy


def _packed(state: SessionState, folder: str) -> bytes:
    """Links stay links, so nothing from outside the folder goes along."""
    archive, size = io.BytesIO(), 0

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal size
        path = os.path.normpath(f"{folder}/{member.name}")
        if path.endswith("/.git") or member.isdev() or state.gate.hidden(path):
            return None
        if (size := size + tarfile.BLOCKSIZE + member.size) > MAX_BYTES:
            raise ToolError(f"they are larger than {MAX_BYTES >> 20} MiB")
        return member

    with tarfile.open(
        fileobj=archive, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT
    ) as tar:
        tar.add(folder, ".", filter=admit)
    return archive.getvalue()
