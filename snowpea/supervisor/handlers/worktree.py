from typing import TYPE_CHECKING

from snowpea.config.integrations.backends import typed_choice
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.worktree import OpenedWorktree, OpenWorktree

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

PATIENCE_SEC = 610  # a large checkout is slow, and git's own deadline should come first


async def on_open(daemon: "Daemon", _: object, params: OpenWorktree) -> OpenedWorktree:
    _, project, _ = await daemon.configuration.open_project(params.workdir)
    layer = project.backend_layer
    default = layer.settings.backend_kind if layer else "local"
    if (typed_choice(params.backend)["kind"] if params.backend else default) == "ssh":
        raise RpcError(
            "invalid_params",
            "a worktree here would not keep an ssh session out of the remote checkout;"
            " make one on that host and give it as the backend's `cwd`",
        )
    params.env = params.env or daemon.configuration.fixed_environment()
    return await daemon.utility.call(params, PATIENCE_SEC)
