import os

from snowpea.config.integrations.channels import parse_channel, parse_platform
from snowpea.rpc.methods import gateway as methods
from snowpea.rpc.words import gateways as gateway_words
from snowpea.workers.commands.base import Command, Invocation, table


async def gateway(call: Invocation) -> str:
    """List the messengers' bindings, lead a chat to this session, or pair a user."""
    verb, *words = call.args.split(maxsplit=2) or ["list"]
    match [verb.lower(), *words]:
        case ["list"]:
            return await _listing(call)
        case ["bind", channel]:
            return await _bind(call, channel, f"session:{call.session_id}")
        case ["bind", channel, target]:
            return await _bind(call, channel, target)
        case ["unbind", binding_id]:
            await call.link.call(methods.Unbind(binding_id))
            return f"Unbound {binding_id}."
        case ["pair", platform]:
            offer = await call.link.call(methods.Pair(parse_platform(platform)))
            minutes = offer.expires_in_sec / 60
            return f"Whoever sends the bot {offer.code} within {minutes:.0f} minutes may use it."
    raise call.misused()


async def _listing(call: Invocation) -> str:
    if rows := (await call.link.call(methods.ListBindings())).bindings:
        return table((name, ", ".join(rest)) for name, *rest in map(gateway_words.cells, rows))
    return "No messenger is bound; `snowpea setup gateway` sets one up."


async def _bind(call: Invocation, channel: str, target: str) -> str:
    (platform, chat), here = parse_channel(channel), (await call.session()).workdir
    aim = gateway_words.parse_target(target, lambda path: os.path.join(here, path))
    bound = await call.link.call(methods.Bind(platform, platform, aim, chat))
    return (
        f"{platform}:{chat} now leads to {target}; `/gateway unbind {bound.binding_id}` ends that."
    )


COMMANDS = (Command("gateway", "[list | bind CHANNEL [TARGET] | unbind ID | pair APP]", gateway),)
