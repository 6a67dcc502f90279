from typing import TYPE_CHECKING

from snowpea.config.integrations.channels import parse_channel
from snowpea.rpc.methods import agent_named as methods
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.methods.gateway import Bind, BindingTarget
from snowpea.supervisor.named_agents import NamedAgents

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def on_bind_channel(daemon: "Daemon", _: object, params: methods.BindChannel) -> Ok:
    platform, chat = parse_channel(params.channel)
    target = BindingTarget(agent=params.name)
    await daemon.gateways.bind(Bind(platform, params.credentials_ref or platform, target, chat))
    return Ok()


async def on_renew(
    daemon: "Daemon", _: object, params: methods.RenewSession
) -> methods.AgentSession:
    return methods.AgentSession(await daemon.part(NamedAgents).renew(params.name))


async def on_delete(daemon: "Daemon", _: object, params: methods.DeleteAgent) -> Ok:
    await daemon.part(NamedAgents).delete(params.name, keep_memories=params.keep_memories)
    return Ok()
