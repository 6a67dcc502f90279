"""A call may shorten the name of a skill or an agent, which must not get it past a rule."""

from snowpea.config.extensions.agents import load_agents
from snowpea.config.extensions.places import Named, look_up
from snowpea.config.extensions.skills import load_skill
from snowpea.workers.extensions.index import places_of
from snowpea.workers.hooks.ruling import GENERAL_AGENT
from snowpea.workers.state import SessionState
from snowpea.workers.tools.delegating import DelegateTask


def full_name(state: SessionState, tool: str, name: str) -> str:
    places = places_of(state, [])
    found: Named | None
    if tool == DelegateTask.name:
        found = look_up(load_agents(places, []), name := name or GENERAL_AGENT)
    else:
        found = load_skill(places, name.removeprefix("/"), [])
    return found.name if found else name
