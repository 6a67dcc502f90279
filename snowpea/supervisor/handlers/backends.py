from typing import TYPE_CHECKING

from snowpea.rpc.methods.backends import BackendInfo, CheckBackend, GetBackend, SetBackend
from snowpea.rpc.methods.base import Ok

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def on_set(daemon: "Daemon", _: object, params: SetBackend) -> Ok:
    daemon.sessions.get(params.session_id)
    choice = await daemon.backends.accept((params.config or {}) | {"kind": params.kind})
    daemon.backends.switch(daemon.sessions.get(params.session_id), choice)
    await daemon.database.flush()
    return Ok()


async def on_get(daemon: "Daemon", _: object, params: GetBackend) -> BackendInfo:
    session = daemon.sessions.get(params.session_id)
    site = daemon.backends.site_of(session)
    return BackendInfo(session.record.backend_kind, site.name if site else "local")


async def on_check(daemon: "Daemon", _: object, params: CheckBackend) -> BackendInfo:
    from snowpea.config.integrations.backends import parse_choice

    choice = parse_choice(params.backend)
    if choice.kind == "local":
        return BackendInfo("local", "local")
    workdir, project, _ = await daemon.configuration.open_project(params.workdir, params.env)
    env = daemon.configuration.environment(params.env)
    place = await daemon.backends.check(choice, workdir, project.root, env)
    if params.remember:
        await daemon.backends.remember(choice)
    return BackendInfo(choice.kind, f"{choice.name}, {place.system}, in {place.workdir}")
