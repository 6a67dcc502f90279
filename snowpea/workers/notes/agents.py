"""Tells the model of the user's own agents, and an agent of the skills that its file names."""

from snowpea.config.extensions.places import Place, search_order
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Warned
from snowpea.workers.extensions.index import index_of
from snowpea.workers.state import SessionState
from snowpea.workers.tools.delegating import DelegateTask


async def introduce_agents(state: SessionState) -> None:
    if state.order.role.skills:
        await _load_skills(state)
    if state.prefix.offers(DelegateTask.name):
        _list_agents(state)


def _list_agents(state: SessionState) -> None:
    project = state.order.child.top_places if state.order.child else state.sites.host_places
    every = search_order(state.workspace.home, state.user_home, *project, [])
    places = [place for place in every if place.source != "builtin"]
    if listing := index_of(state, ["agents"], _describe, places, []).listing:
        state.tell("agents", f"delegate_task also has these agents:\n{listing}")


def _describe(places: list[Place], problems: list[str]) -> dict[str, str]:
    from snowpea.config.extensions.agents import load_agents

    agents = sorted(load_agents(places, problems).items())
    return {agent.name: agent.description for _, agent in agents}


async def _load_skills(state: SessionState) -> None:
    from snowpea.workers.extensions.skills import find_skill, use

    for name in state.order.role.skills:
        try:
            text = await use(state, find_skill(state, name), "")
        except RpcError as error:
            if error.code != "not_found":
                raise
            state.emit(Warned("broken_skill", state.safe(error.message)))
        else:
            state.tell(f"skill {name}", text)
