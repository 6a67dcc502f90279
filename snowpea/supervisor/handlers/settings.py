"""The files of the home and the project."""

from typing import TYPE_CHECKING

import msgspec
import trio

from snowpea.config.files import merged, read_document
from snowpea.config.models import edits as model_edits
from snowpea.config.projects.folders import SETTINGS_FILES
from snowpea.config.projects.project import Project
from snowpea.config.settings import editing
from snowpea.config.settings.credentials import split_secrets
from snowpea.config.settings.schema import ProjectSettings, Settings
from snowpea.config.settings.validation import spelled_as_known, validate
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.methods.models import (
    ConfigureProvider,
    RemoveProfile,
    RemoveProvider,
)
from snowpea.rpc.methods.settings import GetSettings, SetSettings, SettingsView
from snowpea.rpc.notifications import SettingsChanged

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def on_get(daemon: "Daemon", _: object, params: GetSettings) -> SettingsView:
    if params.scope == "global":
        await daemon.configuration.reload()
        return await trio.to_thread.run_sync(_view, daemon.home.settings, Settings)
    path = f"{(await _project(daemon, params.workdir)).root}/{SETTINGS_FILES[0]}"
    return await trio.to_thread.run_sync(_view, path, ProjectSettings)


async def on_set(daemon: "Daemon", _: object, params: SetSettings) -> SettingsView:
    home, patch = daemon.home, params.patch
    if params.scope == "global":
        await daemon.configuration.change(lambda: editing.patch_home(home, patch))
    else:
        project = await _project(daemon, params.workdir)
        await daemon.configuration.change(lambda: editing.patch_project(home, project, patch))
        daemon.broadcast(SettingsChanged("project", sorted(patch)))
    return await on_get(daemon, None, GetSettings(params.scope, params.workdir))


async def on_configure_provider(daemon: "Daemon", _: object, params: ConfigureProvider) -> Ok:
    vendor_id = params.vendor.strip().lower()
    await daemon.configuration.change(
        lambda: model_edits.configure_vendor(daemon.home, vendor_id, params.config)
    )
    return Ok()


async def on_remove_provider(daemon: "Daemon", _: object, params: RemoveProvider) -> Ok:
    await daemon.configuration.reload()
    vendor_id = daemon.configuration.snapshot.settings.vendor(params.vendor).id
    await daemon.configuration.change(lambda: model_edits.remove_vendor(daemon.home, vendor_id))
    return Ok()


async def on_remove_profile(daemon: "Daemon", _: object, params: RemoveProfile) -> Ok:
    project = await _project(daemon, params.workdir) if params.scope == "project" else None
    await daemon.configuration.change(
        lambda: model_edits.remove_profile(daemon.home, project, params.name)
    )
    if project:
        daemon.broadcast(SettingsChanged("project", ["models"]))
    return Ok()


async def _project(daemon: "Daemon", workdir: str | None) -> Project:
    if workdir is None:
        raise RpcError("invalid_params", "the project scope needs a workdir")
    return (await daemon.configuration.open_project(workdir))[1]


def _view(path: str, schema: type) -> SettingsView:
    written = spelled_as_known(read_document(path), schema)
    known = msgspec.to_builtins(validate(path, written, schema, []))
    return SettingsView(split_secrets(known | merged(written, known))[0])
