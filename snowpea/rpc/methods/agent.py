from typing import Literal

from snowpea.config.permissions.rules import Mode
from snowpea.rpc.events import SubagentStatus
from snowpea.rpc.methods.base import Method
from snowpea.rpc.methods.sessions import Name, PromptText
from snowpea.rpc.wire import Wire


class AgentRow(Wire):
    """Each kind fills its own fields: a subagent's, a team's and a named agent's come in turn."""

    name: str
    description: str
    source: str
    kind: Literal["definition", "subagent", "team", "named"]
    path: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    status: SubagentStatus | None = None
    task: str | None = None
    parent_session_id: str | None = None
    active: bool = False
    agents: list[str] = []
    stages: dict[str, str] = {}
    namespace: str | None = None
    workdir: str | None = None
    channel: str | None = None
    channels: list[str] = []
    bindings: list[str] = []
    jobs: list[str] = []


class AgentList(Wire):
    agents: list[AgentRow]
    notices: list[str]  # of the files that were skipped


class ListAgents(Method[AgentList]):
    """Definitions, teams and named agents, and the subagents that are queued or running.

    The project is that of `sessionId`, or of `workdir`, or of the caller's latest session.
    """

    method = "agent.list"
    callers = "both"
    session_id: str | None = None
    workdir: str | None = None


class Spawned(Wire):
    agent_id: str


class Spawn(Method[Spawned]):
    """Give a subagent a task, beside whatever the session is doing, and follow that session.

    An empty `name` is a general agent. The result comes as the session's `subagent.done`.
    """

    method = "agent.spawn"
    task: PromptText
    name: Name = ""
    session_id: str | None = None
    model: Name | None = None


class AgentCreated(Wire):
    name: str
    path: str | None
    session_id: str | None = None


class CreateAgent(Method[AgentCreated]):
    """Write a new definition: in the project, chosen as for `agent.list`, or else in the home.

    With no `prompt`, the description is the prompt. With no `name`, it gives that too. With
    `named` the agent also lasts, with its own session in `mode`, memory, jobs and channels; its
    definition goes in the home, and an empty description uses the one that exists.
    """

    method = "agent.create"
    callers = "both"
    description: PromptText
    name: Name | None = None
    prompt: PromptText | None = None
    tools: list[Name] | None = None
    named: bool = False
    mode: Mode | None = None
    session_id: str | None = None
    workdir: str | None = None
