"""Gives a session the hooks and the model that a skill or an agent's file names."""

import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.models import pin_written
from snowpea.config.extensions.trust import distrust, layer_of
from snowpea.config.home import Home
from snowpea.config.models.choice import choose
from snowpea.config.models.endpoint import Route
from snowpea.config.permissions.rules import Hook
from snowpea.config.projects.trust import Trust
from snowpea.rpc.events import Warned
from snowpea.rpc.pipe import Converse
from snowpea.supervisor.sessions.session import Session, Setup, Turn


def adopt_skill(
    session: Session, turn: Turn, hooks: tuple[Hook, ...], model: str, effort: str
) -> list[Route]:
    """Its hooks stay for the session. The routes are for the turn, and empty for no change."""
    assert turn.setup
    if hooks := _in_force(session, turn, turn.setup, hooks):
        if session.child:
            _add_to_turn(turn, hooks)
        else:
            others = (hook for hook in session.rules.hooks if hook.source != hooks[0].source)
            session.rules = replace(session.rules, hooks=(*others, *hooks))
            session.hooked_turn = turn
        session.share_policy()
    try:
        return _routes(session, turn, turn.setup, model, effort)
    except ConfigError as error:
        session.top.journal.emit(Warned("model_choice", f"The skill's model is not used: {error}"))
        return []


async def adopt_agent(home: Home, session: Session, turn: Turn, setup: Setup) -> None:
    """Its hooks hold for its own turn, and those of its subagents."""
    assert setup.agent
    notices: list[str] = []
    user_home = setup.env.get("HOME", "/")
    layer = await trio.to_thread.run_sync(
        layer_of, Trust(home), session.top.root, user_home, setup.agent, notices
    )
    if layer.trusted or turn.visit.trust:
        _add_to_turn(turn, _in_force(session, turn, setup, layer.hooks))
    else:
        session.top.journal.emit(Warned("untrusted", distrust(layer)))
    for notice in notices:
        session.top.journal.emit(Warned("hook_failed", notice))


def _in_force(
    session: Session, turn: Turn, setup: Setup, hooks: tuple[Hook, ...]
) -> tuple[Hook, ...]:
    trusted = (layer for layer in setup.project.layers if layer.trusted or turn.visit.trust)
    if any(layer.disables_hooks for layer in (*setup.project.personal, *trusted)):
        return ()
    return tuple(
        replace(hook, event="SubagentStop", matcher="", only_agent=session.child.id)
        if session.child and hook.event == "Stop"
        else hook
        for hook in hooks
    )


def _add_to_turn(turn: Turn, hooks: tuple[Hook, ...]) -> None:
    trusted = turn.visit.trusted
    turn.visit = replace(turn.visit, trusted=replace(trusted, hooks=(*trusted.hooks, *hooks)))


def _routes(session: Session, turn: Turn, setup: Setup, model: str, effort: str) -> list[Route]:
    record, terms = session.record, (setup.snapshot, setup.project, setup.env)
    pin = pin_written(*terms, model, effort, record.pin, record.provider)
    if pin == record.pin:
        return []
    routes = choose(*terms, pin, record.provider).routes
    job = session.child.top_turn.job if session.child else turn.job
    if isinstance(job, Converse) and job.max_cost and not all(each.price for each in routes):
        raise ConfigError("it has no price, and the turn has a cost limit")
    return [each.cached_as(session.id) for each in routes]
