"""Messengers, and the bindings that lead their chats to sessions."""

from typing import Annotated, Literal

from msgspec import Meta

from snowpea.config.integrations.channels import Platform
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.methods.base import Method, Ok
from snowpea.rpc.methods.sessions import Name, PromptText
from snowpea.rpc.wire import Wire

Token = Annotated[str, Meta(max_length=1000)]


class SessionPerChat(Wire):
    workdir: str
    mode: Mode | None = None


class BindingTarget(Wire, rename=None, omit_defaults=True):
    """Exactly one of these."""

    agent: Name | None = None
    session: Name | None = None
    new_session: SessionPerChat | None = None


class Bound(Wire):
    binding_id: str


class Bind(Method[Bound]):
    """Lead a bot's chats, or one of them, to a target.

    `credentialsRef` names the token in `credentials.json` or `daemon.env`; `token` and `appToken`
    are saved under that name. Only `userId` may prompt and approve, or without it the users of
    `gateway.PLATFORM.allowed_user_id`.
    """

    method = "gateway.bind"
    platform: Platform
    credentials_ref: Name
    target: BindingTarget
    channel_id: Name | None = None
    user_id: Name | None = None
    token: Token | None = None
    app_token: Token | None = None


class BindingRow(Wire):
    binding_id: str
    platform: Platform
    target: str
    credentials_ref: str
    channel_id: str | None
    user_id: str | None
    state: Literal["active", "inactive"]
    source: Literal["manual", "settings"]
    users: list[str]
    workdir: str | None
    last_contact_at: str | None
    fault: str | None


class BindingList(Wire):
    bindings: list[BindingRow]


class ListBindings(Method[BindingList]):
    """Each binding. One is active while its platform answers; otherwise `fault` says why not."""

    method = "gateway.list"


class Unbind(Method[Ok]):
    """Remove a binding, and close the sessions that it made. One from the settings is disabled."""

    method = "gateway.unbind"
    binding_id: Name


class Synced(Wire):
    added: list[Platform]
    removed: list[Platform]
    kept: list[Platform]


class SyncBindings(Method[Synced]):
    """Read `gateway.PLATFORM` from the settings again, and retry failed connections now."""

    method = "gateway.sync"


class BotName(Wire):
    bot: str


class CheckToken(Method[BotName]):
    """Try a token, or the stored one, and give the bot's name. Saves nothing."""

    method = "gateway.check"
    platform: Platform
    token: Token | None = None
    app_token: Token | None = None
    base_url: str | None = None


class PairingCode(Wire):
    code: str
    expires_in_sec: float


class Pair(Method[PairingCode]):
    """Make a one-time code. Whoever sends it to the bot joins `allowed_user_id`.

    A `gateway.event` of kind `paired` then gives their `userId` and `channel`.
    """

    method = "gateway.pair"
    platform: Platform


class SendMessage(Method[Ok]):
    """Send Markdown to a channel such as `telegram:123`, or fail with `delivery_failed`."""

    method = "gateway.send"
    callers = "both"
    channel: Name
    text: PromptText
