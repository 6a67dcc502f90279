"""Using a skill in a session: its rules, hooks and model, and where its instructions go."""

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.skills import Skill, load_skill
from snowpea.config.extensions.template import with_variables
from snowpea.config.extensions.trust import distrust, layer_of
from snowpea.config.permissions.claude_rules import gate_rules
from snowpea.config.permissions.rules import Rule
from snowpea.config.projects.trust import Trust
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Warned
from snowpea.rpc.pipe import AdoptSkill
from snowpea.workers.children import run_child
from snowpea.workers.extensions.index import places_of
from snowpea.workers.extensions.rendering import Rendering
from snowpea.workers.records import Note
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import Outcome, ToolContext
from snowpea.workers.tools.delegating import DelegateTask


def find_skill(state: SessionState, name: str) -> Skill:
    problems: list[str] = []
    if skill := load_skill(places_of(state, problems), name.removeprefix("/"), problems):
        return skill
    causes = "".join(f" {problem}" for problem in problems if name in problem)
    raise RpcError("not_found", f"there is no skill {name[:100]!r}.{causes}")


async def begin_with(state: SessionState, name: str, arguments: str) -> None:
    """For a skill that the user typed as a command, or that was forked into this subagent."""
    skill = find_skill(state, name)
    if state.order.child:  # whose task is the skill's text
        return await (await _Use.of(state, skill)).take_over()
    text = await invoke(state, skill, arguments)
    state.emit(Note(state.safe(f"The user invoked this skill.\n{text}")))


async def invoke(state: SessionState, skill: Skill, arguments: str) -> str:
    """Put it in force and give its instructions, or else the report of the agent that ran it."""
    using = await _Use.of(state, skill)
    can_delegate = state.prefix.offers(DelegateTask.name)
    if skill.fork_agent is None or state.order.child or not can_delegate:
        await using.take_over()
        return await using.text(arguments)
    using.add_rules(denies=False)  # for its commands, which run here
    task = await using.text(arguments)
    assert state.calls
    fork = _Fork(task, skill.fork_agent or None, f"/{skill.name}", skill=skill.name)
    outcome = await state.calls.run_own(fork, is_vouched=True)
    ending = f"did not finish: {outcome.error}" if outcome.error else "has finished"
    return f"Pass on this report. The subagent for {skill.name} {ending}.\n\n{outcome.output}"


async def use(state: SessionState, skill: Skill, arguments: str) -> str:
    """For one that an agent starts with, which brings only its rules and its instructions."""
    using = await _Use.of(state, skill)
    using.add_rules()
    return await using.text(arguments)


class _Fork(DelegateTask):
    skill: str = ""

    async def run(self, context: ToolContext) -> Outcome:
        result = await run_child(
            context.state, self.task, agent=self.agent, title=self.title, skill=self.skill
        )
        return Outcome(result.report, result.error)


class _Use:
    def __init__(self, state: SessionState, skill: Skill, rendering: Rendering) -> None:
        self._state = state
        self._skill = skill
        self._rendering = rendering
        root = state.sites.host_places[0]
        notices: list[str] = []
        layer = layer_of(Trust(state.workspace.home), root, state.user_home, skill, notices)
        self._is_trusted = layer.trusted or state.order.trust
        self._hooks = layer.hooks if self._is_trusted else ()
        if not self._is_trusted:
            self._warn("untrusted", distrust(layer))
        for notice in notices:
            self._warn("broken_skill", notice)

    @classmethod
    async def of(cls, state: SessionState, skill: Skill) -> "_Use":
        return cls(state, skill, await Rendering.of(state, skill))

    async def text(self, arguments: str) -> str:
        return await self._rendering.text(arguments, may_run=self._is_trusted)

    async def take_over(self) -> None:
        state, skill = self._state, self._skill
        self.add_rules()
        if self._hooks or skill.model or skill.effort:
            routes = await state.link.request(AdoptSkill(self._hooks, skill.model, skill.effort))
            state.order.routes[:] = routes or state.order.routes

    def add_rules(self, *, denies: bool = True) -> None:
        skill = self._skill
        self._state.sites.add_turn_rules(
            self._state,
            self._rules(skill.allowed_tools if self._is_trusted else (), allows=True),
            self._rules(skill.disallowed_tools if denies else (), allows=False),
        )

    def _rules(self, written: tuple[str, ...], *, allows: bool) -> tuple[Rule, ...]:
        rules: list[Rule] = []
        for text in written:
            try:
                rules += gate_rules(with_variables(text, self._rendering.variables), allows=allows)
            except ConfigError as error:
                self._warn("broken_skill", f"{self._skill.path}: a tool's rule is skipped: {error}")
        return tuple(rules)

    def _warn(self, code: str, message: str) -> None:
        self._state.emit(Warned(code, self._state.safe(message)))
