"""A binding leads a bot's chats to a target. The settings and credentials say who is who."""

import os
import re
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from snowpea.config.errors import ConfigError
from snowpea.config.files import merged, read_document, write_document
from snowpea.config.integrations.channels import (
    MESSENGERS,
    Platform,
    parse_channel,
    parse_user,
    without_thread,
)
from snowpea.config.projects.folders import existing_directory
from snowpea.config.settings.sections.gateways import MessengerSettings
from snowpea.rpc.methods.gateway import Bind, BindingTarget, CheckToken, SessionPerChat
from snowpea.rpc.methods.models import CatalogEntry
from snowpea.rpc.wire import new_id, now_ms
from snowpea.supervisor.gateways.messenger import Access

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


class Binding(Struct, frozen=True):
    id: str
    platform: Platform
    credentials_ref: str
    target: BindingTarget
    channel: str | None = None  # None is every chat of the bot
    user: str | None = None
    created_at: int | None = None

    @property
    def is_manual(self) -> bool:
        return self.id != settings_id(self.platform)

    @property
    def target_name(self) -> str:
        if self.target.agent:
            return f"agent:{self.target.agent}"
        return f"session:{self.target.session}" if self.target.session else "new_session"

    @property
    def source_name(self) -> str:
        return f"{self.platform}:{self.channel}" if self.channel else self.platform

    def names(self, channel: str) -> bool:
        return self.channel in (channel, without_thread(channel))


def settings_id(platform: Platform) -> str:
    return f"b-{platform}"


def settings_of(daemon: "Daemon", platform: Platform) -> MessengerSettings:
    settings: MessengerSettings = getattr(daemon.settings.gateway, platform)
    return settings


def default_workdir(daemon: "Daemon") -> str:
    return f"{daemon.home.path}/chats"


def of_settings(daemon: "Daemon") -> list[Binding]:
    found = []
    for platform in MESSENGERS:
        if (settings := settings_of(daemon, platform)).enabled:
            workdir = os.path.expanduser(settings.workdir or default_workdir(daemon))
            target = BindingTarget(new_session=SessionPerChat(workdir, settings.mode))
            found.append(Binding(settings_id(platform), platform, platform, target))
    return found


def catalog_entries(daemon: "Daemon") -> tuple[CatalogEntry, ...]:
    return tuple(
        CatalogEntry(
            id=platform,
            label=platform.title(),
            tier="free",
            key="key required",
            default=False,
            description=f"Needs {habits.where_tokens_are}",
            active=settings_of(daemon, platform).enabled,
        )
        for platform, habits in MESSENGERS.items()
    )


def listed_users(daemon: "Daemon", platform: Platform) -> list[str]:
    listed = settings_of(daemon, platform).allowed_user_id
    return _user_ids(" ".join(map(str, listed)) if isinstance(listed, list) else str(listed or ""))


async def checked(daemon: "Daemon", params: Bind) -> Binding:
    target, platform = params.target, params.platform
    if sum(each is not None for each in structs.astuple(target)) != 1:
        raise ConfigError("a target has exactly one of agent, session and new_session")
    if target.new_session:
        workdir = existing_directory(target.new_session.workdir)
        target = BindingTarget(new_session=SessionPerChat(workdir, target.new_session.mode))
    elif target.session is not None:
        await daemon.sessions.saved(target.session)
    else:
        from snowpea.supervisor.named_agents import NamedAgents

        target = BindingTarget(agent=(await daemon.part(NamedAgents).get(target.agent or "")).name)
    chat = parse_channel(f"{platform}:{params.channel_id}").id if params.channel_id else None
    user = parse_user(platform, params.user_id) if params.user_id else None
    return Binding(new_id("b"), platform, params.credentials_ref, target, chat, user, now_ms())


async def save_token(daemon: "Daemon", name: str, token: str, app_token: str | None) -> None:
    _check_name(daemon, name)
    entry = {"token": _checked_token(token), "app_token": app_token and _checked_token(app_token)}
    path = daemon.home.credentials
    await daemon.configuration.change(
        lambda: write_document(path, merged(read_document(path), {name: entry}))
    )


def access(daemon: "Daemon", platform: Platform, name: str) -> Access:
    """A platform's own name stands for the token of its settings too."""
    _check_name(daemon, name)
    credentials = daemon.configuration.snapshot.credentials
    env = daemon.configuration.fixed_environment()
    prefix = f"gateway.{name}"
    stored = credentials.get(f"{prefix}.token") or credentials.get(name)
    if not (token := stored.token if stored else env.get(name)):
        how = f"snowpea setup --gateway {platform}" if name == platform else "--token"
        raise ConfigError(f"credentials.json has no token for {name}; give one with `{how}`")
    second = credentials.get(f"{prefix}.app_token")
    app_token = second.token if second else stored and stored.app_token
    return _access(daemon, platform, token, app_token or None)


def trial_access(daemon: "Daemon", params: CheckToken) -> Access:
    """What is given, and the rest as it is stored."""
    platform = params.platform
    if params.base_url and not params.token:
        raise ConfigError("a stored token goes to no other URL; give the token too")
    try:
        stored: Access | None = access(daemon, platform, platform)
    except ConfigError:
        if not params.token:
            raise
        stored = None
    token = params.token or (stored.token if stored else "")
    app_token = params.app_token or (stored.app_token if stored and not params.base_url else None)
    found = _access(daemon, platform, token, app_token)
    return structs.replace(found, base_url=params.base_url or found.base_url)


def _access(daemon: "Daemon", platform: Platform, token: str, app_token: str | None) -> Access:
    return Access(
        platform,
        _checked_token(token),
        app_token and _checked_token(app_token),
        settings_of(daemon, platform).base_url,
        frozenset(daemon.configuration.fixed_environment().items()),
    )


def _check_name(daemon: "Daemon", name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        # It is not shown, since a token may have been given in place of its name.
        raise ConfigError("a token's name has up to 64 letters, digits, _ and -, as in telegram")
    if name in daemon.settings.vendor_ids():
        raise ConfigError(f"{name} names a vendor's key, which goes to no messenger")


def _checked_token(token: str) -> str:
    if not re.fullmatch(r"[\w.:=+-]{8,}", token.strip(), re.ASCII):
        raise ConfigError("that is no bot token: it is too short, or holds a space or a symbol")
    return token.strip()


def _user_ids(text: str) -> list[str]:
    return list(dict.fromkeys(text.upper().replace(",", " ").split()))
