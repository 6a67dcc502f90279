"""Makes a turn of a prompt. What cannot work is refused here, before anything is stored."""

import re
from typing import TYPE_CHECKING

import msgspec
import trio
from msgspec.structs import replace

from snowpea.config.environment import DEFAULT_UMASK
from snowpea.config.errors import ConfigError
from snowpea.config.masking import Masker
from snowpea.config.models.choice import choose
from snowpea.config.models.endpoint import Route
from snowpea.config.projects.file_rules import FileRules
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Warned
from snowpea.rpc.methods.sessions import Prompt
from snowpea.rpc.pipe import Compact, Converse, Delegate, ExecuteCommand, Job, UserInput
from snowpea.rpc.wire import new_id, now_ms
from snowpea.supervisor.sessions import session_files
from snowpea.supervisor.sessions.session import Session, Setup, Turn, Visit
from snowpea.supervisor.store import sessions as stored

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon

MAX_QUEUED = 100

# A path, as in "/usr/bin/env is missing", is no command.
COMMAND = re.compile(r"\s*/(\w[\w:.-]{0,199})(?:\s+|$)")
MENTION = r"\s*\$([^\W\d][\w:.-]{0,199})\s+(?=\S)"


async def accept(
    daemon: "Daemon", session: Session, peer: "Peer", prompt: Prompt, job: Job | None
) -> Turn | str:
    """A new turn, or the id of the one that this prompt has already started."""
    database, key, prompt_id = daemon.database, session.record.key, prompt.prompt_id or None
    if not (prompt.text.strip() or prompt.attachments):
        raise RpcError("invalid_params", "the prompt is empty")
    if session.child:
        raise RpcError("invalid_params", "a subagent takes no prompts until its task has ended")
    limits = (prompt.max_rounds, prompt.max_tokens, prompt.max_cost, prompt.output_schema)
    if prompt.steer and any(limit is not None for limit in limits):
        raise RpcError("invalid_params", "a prompt that steers can have no limit or schema")
    if prompt_id and (known := await database.read(stored.turn_of_prompt, key, prompt_id)):
        return known
    if len(session.queue) >= MAX_QUEUED:
        raise RpcError("overloaded", f"{MAX_QUEUED} prompts are already queued in this session")
    await daemon.require_room()
    text = masked(daemon, session, peer, prompt.text)
    if typed := _command_with_secrets(prompt.text):
        text = " ".join(filter(None, typed.group("name", "kind")))
    turn = Turn(new_id("t"), text, peer, session.visits.get(peer) or Visit())
    if not COMMAND.match(text):
        await prepare(daemon, session, turn, job or Converse(UserInput(text)), prompt)
    daemon.require_open()
    daemon.sessions.get(session.id)  # it may have closed meanwhile
    if turn.job or not session.record.prompted_at:  # a command says little about a session
        session.record.last_prompt = stored.brief(text)
    session.save()
    database.write(stored.open_turn, key, turn.id, prompt_id)
    await database.flush()
    return turn


def masked(daemon: "Daemon", session: Session, peer: "Peer", text: str) -> str:
    return Masker(daemon.secrets(), session.env_for(peer) or {}).mask(text)


def command_of(session: Session, turn: Turn, prompt: Prompt) -> ExecuteCommand | None:
    if not (command := COMMAND.match(turn.text)):
        return None
    typed = _command_with_secrets(prompt.text)
    args = prompt.text[typed.end("name") :] if typed else turn.text[command.end() :]
    return ExecuteCommand(session.id, command[1], args.strip())


def _command_with_secrets(text: str) -> re.Match[str] | None:
    """It may hold a secret, mistyped or not, so nothing after its kind is shown or stored."""
    if not text.lstrip().startswith("/"):
        return None
    mcp = r"(?i)\s*(?P<name>/mcp)(?![\w/.:-])\s*(?P<kind>[a-z-]*(?:\s+\w[\w-]{0,63}(?!\S))?)"
    if found := re.match(mcp, text):
        return found
    name = r"/backend(?![\w/.:-])|/[a-z]\w{0,20}(?=\s*ssh\s*\{)"
    return re.match(rf"(?i)\s*(?P<name>{name})\s*(?P<kind>local|docker|ssh)?", text)


async def prepare(daemon: "Daemon", session: Session, turn: Turn, job: Job, prompt: Prompt) -> None:
    """Give the turn its job, and all that it will run with."""
    configuration, visit = daemon.configuration, turn.visit
    project = await configuration.project_of(session)
    if session.record.backend is None and (default := project.default_backend(visit.trust)):
        daemon.backends.switch(session, await daemon.backends.accept(default))
    snapshot = configuration.snapshot
    session.rules = session.rules.tightened(FileRules.of(snapshot.settings, project))
    source = session.first_visit if visit.env is None else visit
    if source.env is None and session.record.needs_env:
        raise ConfigError(
            "this session ran in its client's environment, which is never stored;"
            " send `env` with session.resume"
        )
    env = configuration.environment(source.env)
    setup = Setup(snapshot, project, env, DEFAULT_UMASK if source.umask is None else source.umask)
    may_mention = type(job) is Converse and turn.text.lstrip().startswith("$")
    mention = re.match(MENTION, turn.text) if may_mention else None
    if mention or session.record.agent:
        job, setup = await _with_agents(daemon, session, job, setup, mention)
    await equip(daemon, session, turn, job, prompt, setup)


async def equip(
    daemon: "Daemon", session: Session, turn: Turn, job: Job, prompt: Prompt, setup: Setup
) -> None:
    """Choose the turn's models, and give its job the prompt's limits and attachments."""
    routes = _routes(daemon, session, setup) if isinstance(job, Converse | Compact) else []
    if setup.agent:
        from snowpea.supervisor import agents

        if setup.agent.hooks:
            from snowpea.supervisor.turns.front_matter import adopt_agent

            await adopt_agent(daemon.home, session, turn, setup)
        routes = agents.with_thinking(routes, setup.agent)
        prompt = replace(prompt, max_rounds=prompt.max_rounds or setup.agent.max_rounds)
    if isinstance(job, Converse):
        job = await _conversation(daemon, session, job, prompt, routes)
        session.record.prompted_at = now_ms()
        turn.steers = prompt.steer and type(job) is Converse
    turn.job, turn.setup = job, replace(setup, routes=routes)


async def _with_agents(
    daemon: "Daemon", session: Session, job: Job, setup: Setup, mention: re.Match[str] | None
) -> tuple[Job, Setup]:
    """Apply the session's own agent, and the one that a prompt such as `$explore …` names."""
    from snowpea.supervisor import agents

    record = session.record
    catalogue = await agents.Catalogue.load(daemon.home, setup.env, session.root, record.workdir)
    if mention and catalogue.get(mention[1]):  # `$PATH is empty` stays a plain prompt
        job = Delegate(UserInput(mention.string[mention.end() :]), agent=mention[1])
    if record.agent:
        agent = catalogue.require(record.agent)
        setup = replace(setup, agent=agent, role=agents.role_of(agent))
    return job, setup


def _routes(daemon: "Daemon", session: Session, setup: Setup) -> list[Route]:
    record, env = session.record, setup.env
    choice = choose(setup.snapshot, setup.project, env, record.pin, record.provider)
    first = choice.routes[0].endpoint
    record.provider, record.last_model = first.vendor.id, first.model
    if first.base_url.startswith("https:"):
        daemon.pool.expect_https(env)
    for notice in choice.notices:
        session.journal.emit(Warned("model_choice", notice))
    return [route.cached_as(session.id) for route in choice.routes]


async def _conversation(
    daemon: "Daemon", session: Session, job: Converse, prompt: Prompt, routes: list[Route]
) -> Converse:
    for route in routes if prompt.max_cost else ():
        if route.price is None:
            name = f"{route.endpoint.vendor.id}:{route.endpoint.model}"
            raise ConfigError(f"a cost limit needs the price of {name}; set it under `prices`")
    if prompt.attachments:
        job.prompt.attachments = await trio.to_thread.run_sync(
            session_files.attach,
            daemon.home,
            session.id,
            session.record.workdir,
            prompt.attachments,
        )
    schema = None if prompt.output_schema is None else msgspec.json.encode(prompt.output_schema)
    return replace(
        job,
        max_rounds=prompt.max_rounds,
        max_tokens=prompt.max_tokens,
        max_cost=prompt.max_cost,
        output_schema=schema,
    )
