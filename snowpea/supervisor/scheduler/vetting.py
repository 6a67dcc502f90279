"""Refuses now what would otherwise fail later, when nobody watches."""

import contextlib
from typing import TYPE_CHECKING

import msgspec
import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.integrations.backends import typed_choice
from snowpea.config.masking import Masker
from snowpea.config.models import choice
from snowpea.config.models import edits as model_edits
from snowpea.config.models.endpoint import Route
from snowpea.config.permissions.rules import Rule
from snowpea.config.projects.project import Project
from snowpea.rpc.errors import RpcError
from snowpea.supervisor import agents
from snowpea.supervisor.scheduler import zones
from snowpea.supervisor.scheduler.channels import checked_channel
from snowpea.supervisor.scheduler.records import Order

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

Environment = dict[str, str]

_NETWORK_VARIABLES = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "SSL_CERT_FILE")
_BACKEND_VARIABLES = {
    "docker": ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH"),
    "ssh": ("SSH_AUTH_SOCK",),
}


async def zone_for(daemon: "Daemon", given: str | None, env: Environment | None) -> str:
    if given is not None:
        return await trio.to_thread.run_sync(zones.known_name, given)
    env = daemon.configuration.environment(env)
    return await trio.to_thread.run_sync(zones.name_in, env)


async def vetted(
    daemon: "Daemon",
    order: Order,
    env: Environment | None,
    *,
    save_key: bool,
    keeps_model: bool = False,
) -> tuple[Order, list[str]]:
    """The order as it is to be stored, and notices for the user. `env` is the caller's."""
    if not order.task.strip():
        raise ConfigError("the task is empty")
    for rule in (*order.allow, *order.deny):
        Rule.parse(rule)
    workdir, project, notices = await daemon.configuration.open_project(order.workdir, env)
    home, inside = daemon.home.path, f"{workdir}/".startswith
    if inside(f"{home}/") and not inside(f"{home}/chats/"):  # where chats work by default
        raise ConfigError(f"a job cannot work in snowpea's own home, {home}")
    await daemon.require_room()
    order = replace(order, workdir=workdir, channel=await checked_channel(daemon, order.channel))
    document = await _backend(daemon, project, order.backend)
    backend = typed_backend(document) if order.backend is not None else None
    fixed = daemon.configuration.fixed_environment()
    keys = fixed if env is None or keeps_model else env
    model = await _model(daemon, project, order, keys, save_key, notices)
    notices += project.skipped()
    needed = (*_NETWORK_VARIABLES, *_BACKEND_VARIABLES.get(str(document["kind"]), ()))
    if lacking := [name for name in needed if name in (env or ()) and name not in fixed]:
        notices.append(f"jobs run without your {', '.join(lacking)}; set that in daemon.env")
    if not daemon.settings.scheduler.enabled:
        notices.append("no job will run while the setting scheduler.enabled is false")
    task = Masker(daemon.secrets(), env or {}).mask(order.task)
    return replace(order, task=task, model=model, backend=backend), notices


def typed_backend(document: Document) -> str:
    config = {key: value for key, value in document.items() if key != "kind"}
    return f"{document['kind']} {msgspec.json.encode(config).decode()}".removesuffix(" {}")


async def _backend(daemon: "Daemon", project: Project, typed: str | None) -> Document:
    """Without its password, which goes to the credentials."""
    if typed is None:
        return project.default_backend(trust=False) or {"kind": "local"}
    return (await daemon.backends.accept(typed_choice(typed))).document


async def _model(
    daemon: "Daemon",
    project: Project,
    order: Order,
    env: Environment,
    save_key: bool,
    notices: list[str],
) -> str | None:
    """The model that the caller would get now, once the job can reach it without the caller."""
    snapshot = daemon.configuration.snapshot
    pin = choice.pin_for(snapshot, project, env, None, order.model)
    if order.agent:
        catalogue = await agents.Catalogue.load(
            daemon.home, daemon.configuration.fixed_environment(), project.root, order.workdir
        )
        agent = catalogue.require(order.agent)
        pin = pin if order.model else agents.pin_of(agent, snapshot, project, env, pin)
    route = choice.choose(snapshot, project, env, pin, None).routes[0]
    vendor, url, key = route.endpoint.vendor, route.endpoint.base_url, route.endpoint.key
    name = f"{vendor.id}:{route.endpoint.model}"
    if order.max_cost and route.price is None:
        raise ConfigError(f"a cost limit needs the price of {name}; set it under `prices`")
    if not _is_within_reach(daemon, route):
        what = f"the {'key' if key else 'URL'} of {vendor.id}"
        if not save_key:
            replaces = ", in place of the one saved" * (vendor.id in snapshot.credentials)
            raise RpcError(
                "key_not_saved",
                f"{what} is only in your environment, which jobs do not have;"
                f" it would have to be saved in {daemon.home.path}{replaces}",
            )
        is_usual = url == snapshot.url(vendor, {})
        config = ({"api_key": key} if key else {}) | ({} if is_usual else {"base_url": url})
        await daemon.configuration.change(
            lambda: model_edits.configure_vendor(daemon.home, vendor.id, dict(config))
        )
        notices.append(f"{what} is now saved in {daemon.home.path}")
    if order.agent and not order.model:
        return None  # the agent's own
    chosen = choice.select(snapshot, project, env, pin, None)
    return (chosen and chosen.profile) or name


def _is_within_reach(daemon: "Daemon", wanted: Route) -> bool:
    configuration, theirs = daemon.configuration, wanted.endpoint
    snapshot, env = configuration.snapshot, configuration.fixed_environment()
    with contextlib.suppress(ConfigError):
        ours = choice.route_to(snapshot, env, theirs.vendor, theirs.model).endpoint
        return ours.base_url == theirs.base_url and bool(ours.key or not theirs.key)
    return False
