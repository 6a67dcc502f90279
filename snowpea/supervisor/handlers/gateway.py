import contextlib
from typing import TYPE_CHECKING

from snowpea.config.settings import editing
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import gateway
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.wire import iso_time
from snowpea.supervisor.gateways import bindings
from snowpea.supervisor.gateways.bindings import Binding
from snowpea.supervisor.gateways.bot import Bot
from snowpea.supervisor.gateways.hub import Gateways
from snowpea.supervisor.gateways.messenger import MessengerError
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def on_bind(daemon: "Daemon", _: object, params: gateway.Bind) -> gateway.Bound:
    return gateway.Bound((await daemon.gateways.bind(params)).id)


async def on_list(daemon: "Daemon", _: object, params: gateway.ListBindings) -> gateway.BindingList:
    gateways = await daemon.gateways.refreshed()
    return gateway.BindingList([_row(gateways, each) for each in gateways.bindings.values()])


async def on_unbind(daemon: "Daemon", _: object, params: gateway.Unbind) -> Ok:
    gateways = await daemon.gateways.refreshed()
    if (binding := gateways.bindings.get(params.binding_id)) is None:
        raise RpcError("not_found", f"there is no binding {params.binding_id!r}")
    if binding.is_manual:
        await gateways.unbind(binding)
    else:
        patch = {"gateway": {binding.platform: {"enabled": False}}}
        await daemon.configuration.change(lambda: editing.patch_home(daemon.home, patch))
    return Ok()


async def on_sync(daemon: "Daemon", _: object, params: gateway.SyncBindings) -> gateway.Synced:
    before = {each.platform for each in bindings.of_settings(daemon)}
    for bot in (await daemon.gateways.refreshed()).bots.values():
        bot.retry_now()
    after = {each.platform for each in bindings.of_settings(daemon)}
    return gateway.Synced(sorted(after - before), sorted(before - after), sorted(before & after))


async def on_check(daemon: "Daemon", _: object, params: gateway.CheckToken) -> gateway.BotName:
    await daemon.configuration.reload()
    access = bindings.trial_access(daemon, params)
    async with contextlib.aclosing(Bot(daemon, access)) as bot:
        try:
            return gateway.BotName(await (await bot.messenger()).identify())
        except MessengerError as error:
            raise RpcError("delivery_failed", bot.explain(error)) from None


async def on_pair(daemon: "Daemon", _: object, params: gateway.Pair) -> gateway.PairingCode:
    gateways = await daemon.gateways.refreshed()
    return gateways.pairing.begin(gateways.bot_for(params.platform))


async def on_send(daemon: "Daemon", caller: object, params: gateway.SendMessage) -> Ok:
    if isinstance(caller, Session) and caller.record.mode == "plan":
        raise RpcError("mode_denied", "plan mode sends no messages")
    if not params.text.strip():
        raise RpcError("invalid_params", "the message is empty")
    await daemon.gateways.deliver(params.channel, params.text)
    return Ok()


def _row(gateways: Gateways, binding: Binding) -> gateway.BindingRow:
    bot, fault = gateways.bot_of.get(binding.id), gateways.fault_of(binding)
    heard_at = bot.heard_at if bot else None
    return gateway.BindingRow(
        binding_id=binding.id,
        platform=binding.platform,
        target=binding.target_name,
        credentials_ref=binding.credentials_ref,
        channel_id=binding.channel,
        user_id=binding.user,
        state="active" if heard_at and not fault else "inactive",
        source="manual" if binding.is_manual else "settings",
        users=gateways.users_of(binding.platform, binding),
        workdir=binding.target.new_session.workdir if binding.target.new_session else None,
        last_contact_at=iso_time(heard_at) if heard_at else None,
        fault=fault,
    )
