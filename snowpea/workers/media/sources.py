"""What the tools of a session start from: its engines, and its files."""

from msgspec.structs import replace

from snowpea.config.integrations.engines import Engine, Job, engine_for
from snowpea.config.settings.snapshot import load_snapshot
from snowpea.rpc.backend import MAX_READ_BYTES
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools import paths
from snowpea.workers.tools.base import ToolContext, ToolError
from snowpea.workers.tools.files import require_regular


def engine_of(context: ToolContext, job: Job) -> Engine:
    """By the settings that the call was judged by."""
    order, snapshot = context.state.order, load_snapshot(context.workspace.home)
    return engine_for(replace(snapshot, settings=order.settings), order.env, job)


async def reading(context: ToolContext, names: list[str]) -> Access:
    """`read` then takes the very files that were judged."""
    workspace = context.workspace
    for name in names:
        context.found[name] = await paths.find(workspace, name)
    return Access(
        reads=tuple(context.found[name][0] for name in names),
        named=tuple([await paths.named(workspace, name) for name in names]),
    )


async def read(context: ToolContext, name: str, limit: int) -> bytes:
    workspace = context.workspace
    path, kind = paths.require_existing(workspace, *context.found[name])
    require_regular(kind, shown := paths.shown(workspace, path))
    entry = await workspace.backend.stat(path)
    if (size := entry.size if entry else 0) > limit:
        raise ToolError(f"{shown} is over {limit >> 20} MiB")
    offsets = range(0, size, MAX_READ_BYTES)
    return b"".join([await workspace.backend.read(path, offset) for offset in offsets])
