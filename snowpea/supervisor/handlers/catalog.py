"""What there is to choose from. The utility worker knows the registries and asks the servers."""

import contextlib
from typing import TYPE_CHECKING, Any

import trio

from snowpea.config.errors import ConfigError
from snowpea.config.models import choice
from snowpea.config.models.edits import as_if_configured
from snowpea.config.models.endpoint import LOCAL_SERVERS, Vendor
from snowpea.config.models.vendors import VENDORS
from snowpea.config.settings.credentials import split_secrets
from snowpea.config.settings.snapshot import Snapshot, key_variable_in
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import catalog, models
from snowpea.rpc.methods.sessions import Accepted, Prompt
from snowpea.supervisor.handlers.sessions import on_prompt
from snowpea.supervisor.turns.intake import COMMAND

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon

CHECK_SEC = 25  # less than the supervisor waits for the utility worker
DISCOVERY_SEC = 2


async def on_list_tools(daemon: "Daemon", _: object, params: catalog.ListTools) -> catalog.ToolList:
    session = daemon.sessions.live.get(params.session_id or "")
    snapshot, env = await _circumstances(daemon, session.first_visit.env if session else params.env)
    workdir = session.record.workdir if session else params.workdir
    return await daemon.utility.call(catalog.DescribeTools(snapshot.settings, env, workdir))


async def on_list_commands(
    daemon: "Daemon", _: object, params: catalog.ListCommands
) -> catalog.CommandList:
    return await daemon.utility.call(params)


async def on_run_command(daemon: "Daemon", peer: "Peer", params: catalog.RunCommand) -> Accepted:
    name = f"/{params.name.removeprefix('/')}"
    if not COMMAND.fullmatch(name):
        raise RpcError("invalid_params", f"{params.name!r} is not a command's name")
    return await on_prompt(daemon, peer, Prompt(params.session_id, f"{name} {params.args}"))


async def on_list_providers(
    daemon: "Daemon", _: object, params: models.ListProviders
) -> models.ProviderList:
    snapshot, env = await _circumstances(daemon, params.env)
    default = None
    with contextlib.suppress(ConfigError):  # set-up, which mends that, starts from this list
        default = _default_vendor(snapshot, env)
    vendors = map(snapshot.settings.vendor, snapshot.settings.vendor_ids())
    return models.ProviderList([_row(snapshot, env, each, each == default) for each in vendors])


async def on_list_models(
    daemon: "Daemon", _: object, params: models.ListModels
) -> models.ModelList:
    snapshot, env = await _circumstances(daemon, params.env)
    settings = snapshot.settings
    vendor = settings.vendor(params.vendor) if params.vendor else _default_vendor(snapshot, env)
    saved, known = settings.provider(vendor.id), choice.known_models(settings, vendor)
    result = models.ModelList(vendor.id, known, known[0], "curated", "", {})
    if saved.models or not vendor.models:
        result.source = "settings"
    try:
        findings = await _probe(daemon, snapshot, env, vendor, CHECK_SEC)
    except ConfigError as error:
        findings = models.Findings("failed", "", str(error))
    if findings.status == "refused":
        raise RpcError("auth_expired", findings.message)
    if not findings.message:
        result.models, result.source = list(findings.models), "live"
    elif not (saved.models or vendor.models):
        raise RpcError("provider_error", findings.message)
    result.detail = findings.message or findings.base_url
    if saved.vision is not None:
        result.vision = dict.fromkeys(result.models, saved.vision)
    return result


async def on_check_provider(
    daemon: "Daemon", _: object, params: models.CheckProvider
) -> models.Findings:
    current, env = await _circumstances(daemon, params.env)
    snapshot = as_if_configured(current, params.vendor.strip().lower(), params.config)
    vendor = snapshot.settings.vendor(params.vendor)
    # What is about to be saved is tested, though the environment would come before it.
    overruled = vendor.key_variables if any(split_secrets(params.config)[1].values()) else ()
    if overruled or params.config.get("base_url"):
        env = {k: v for k, v in env.items() if k not in (*overruled, vendor.url_variable)}
    return await _probe(daemon, snapshot, env, vendor, CHECK_SEC)


async def on_discover(
    daemon: "Daemon", _: object, params: models.DiscoverServers
) -> models.Servers:
    current, _env = await _circumstances(daemon, None)
    chosen = current.settings.setup.local_servers
    addresses: dict[Any, str] = LOCAL_SERVERS if chosen is None else chosen
    found = {}

    async def look(kind: str, url: str) -> None:
        with contextlib.suppress(RpcError, ConfigError):
            snapshot = as_if_configured(current, "local", {"base_url": url, "api_key": None})
            findings = await _probe(daemon, snapshot, {}, VENDORS["local"], DISCOVERY_SEC)
            if findings.status != "failed":
                found[kind] = findings

    async with trio.open_nursery() as nursery:
        for kind, url in addresses.items():
            nursery.start_soon(look, kind, url)
    return models.Servers({kind: found[kind] for kind in addresses if kind in found})


async def on_show_catalog(
    daemon: "Daemon", _: object, params: models.ShowCatalog
) -> models.Catalog:
    from snowpea.supervisor.setup_catalog import catalog_of

    providers = (await on_list_providers(daemon, None, models.ListProviders(params.env))).providers
    snapshot, env = await _circumstances(daemon, params.env)
    built_in = catalog.DescribeTools(snapshot.settings, env, None, with_servers=False)
    return await catalog_of(daemon, env, providers, (await daemon.utility.call(built_in)).tools)


def _row(
    snapshot: Snapshot, env: dict[str, str], vendor: Vendor, is_default: bool
) -> models.ProviderRow:
    url = None
    with contextlib.suppress(ConfigError):
        url = snapshot.url(vendor, env)
    is_stored = url and snapshot.stored_key(vendor, url)
    is_set_up = snapshot.is_set_up(vendor, env)
    known = choice.known_models(snapshot.settings, vendor)
    return models.ProviderRow(
        vendor=vendor.id,
        label=vendor.label,
        default_model=known[0],
        models=known,
        configured=is_set_up,
        default=is_default,
        auth_methods=["api_key"],
        auth_status="active" if is_set_up else "unconfigured",
        preset="local" if vendor.self_hosted else vendor.id,
        custom=vendor.id not in VENDORS,
        supports_effort=vendor.supports_effort,
        base_url=url,
        key_source=key_variable_in(env, vendor) or ("credentials.json" if is_stored else None),
    )


def _default_vendor(snapshot: Snapshot, env: dict[str, str]) -> Vendor:
    if selection := choice.select(snapshot, None, env, choice.Pin(), None):
        return selection.vendor
    raise ConfigError(choice.NO_VENDOR)


async def _circumstances(
    daemon: "Daemon", env: dict[str, str] | None
) -> tuple[Snapshot, dict[str, str]]:
    configuration = daemon.configuration
    await configuration.reload()
    return configuration.snapshot, configuration.environment(env)


async def _probe(
    daemon: "Daemon", snapshot: Snapshot, env: dict[str, str], vendor: Vendor, patience_sec: float
) -> models.Findings:
    route = choice.route_to(snapshot, env, vendor, choice.model_of(snapshot.settings, vendor))
    return await daemon.utility.call(models.Probe(route.endpoint, env, patience_sec))
