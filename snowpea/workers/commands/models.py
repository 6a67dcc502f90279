from typing import cast, get_args

from snowpea.config.models.endpoint import Effort
from snowpea.rpc.methods import models as methods
from snowpea.rpc.methods.settings import SetSettings
from snowpea.workers.commands.base import Command, Invocation, table

_EFFORT_SOURCES = {
    "session": "pinned for this session",
    "model": "from agent.effortBy, for this model",
    "vendor": "from agent.effortBy, for this vendor",
    "default": "from agent.effort",
}


async def model(call: Invocation) -> str:
    """Show or pin this session's model; `inherit` unpins, and `default` sets the home's."""
    match call.args.split():
        case []:
            current = await call.link.call(methods.GetModel(call.session_id))
            return _describe(current) + await _profiles(call)
        case ["default", name]:
            await call.link.call(SetSettings({"models": {"default": name}}))
            current = await call.link.call(methods.GetModel(call.session_id))
            return f"The default profile is now {name}.\n{_describe(current)}"
        case [reference] if reference != "default":
            return _describe(await call.link.call(methods.SetModel(call.session_id, reference)))
    raise call.misused()


async def effort(call: Invocation) -> str:
    """Show or pin how hard the model reasons; `auto` unpins."""
    word = call.args.lower()
    if not word:
        current = await call.link.call(methods.GetEffort(call.session_id))
    elif word in (*get_args(Effort), "auto"):
        level = None if word == "auto" else cast(Effort, word)
        current = await call.link.call(methods.SetEffort(call.session_id, level))
    else:
        raise call.misused()
    if current.effort is None:
        return "Effort: the vendor's default"
    return f"Effort: {current.effort} ({_EFFORT_SOURCES[current.effort_source]})"


def _describe(current: methods.CurrentModel) -> str:
    name = f"{current.provider}:{current.model}" if current.provider else "none"
    remarks = [f"profile {current.profile}"] if current.profile else []
    remarks += ["pinned for this session"] if current.pinned else []
    line = f"Model: {name} ({', '.join(remarks)})" if remarks else f"Model: {name}"
    return "\n".join((line, *(f"Note: {notice}" for notice in current.notices)))


async def _profiles(call: Invocation) -> str:
    listed = await call.link.call(methods.ListProfiles((await call.session()).workdir))
    rows = [
        (f"  {name}", ":".join(filter(None, (profile.provider, profile.model))))
        for name, profile in listed.profiles.items()
    ]
    return f"\nProfiles:\n{table(rows)}" if rows else ""


COMMANDS = (
    Command("model", "[PROFILE|VENDOR[:MODEL]|inherit|default PROFILE]", model),
    Command("effort", "[low|medium|high|max|auto]", effort),
)
