"""/team TASK: each stage goes to the member of the team whose role it is."""

import re

from msgspec import Struct

from snowpea.config.extensions.teams import DEFAULT_TEAM, Rosters, stages_of
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.team import ListTeams
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows.checks import fault_in_checks
from snowpea.workers.workflows.orchestration import Brief, Report, Run
from snowpea.workers.workflows.plans import Commands
from snowpea.workers.workflows.review import mend_once, review
from snowpea.workers.workflows.ultrawork import split_and_do


class Testing(Struct):
    report: str
    commands: Commands


async def perform(run: Run, args: str) -> Report:
    name, task, stages = await _choose(run, args)
    settings, facts = run.settings.team.pipeline, {"task": task}
    if explorer := stages.get("explore"):
        explored = await run.work(Brief("explore", "Explore", facts, explorer, LOOKING))
        facts["what_the_explorer_found"] = explored.text
    executor = stages["implement"]
    built = await split_and_do(run, facts, settings.max_tasks, stages.get("plan"), executor)
    if built.undone:
        return built
    facts = {"task": task, "reports": built.text}
    commands: list[str] = []
    if settings.test and (tester := stages.get("test")):
        testing = await run.ask(
            Brief("test", "Test", facts, tester),
            Testing,
            lambda answer: fault_in_checks(answer.commands),
        )
        commands, facts["tests"] = testing.commands, testing.report
    ending = [f"## Tests\n\n{facts['tests']}"] if commands else []

    async def examine() -> str:
        if failures := await run.check(commands):
            return "\n\n".join(failures.values())
        if not (settings.review and "review" in stages):
            return ""
        verdict = await review(run, facts, stages["review"])
        ending.append(f"## Review\n\n{verdict.text}" if not verdict.objections else "")
        return verdict.objections

    if objections := await mend_once(run, task, examine, executor):
        ending.append(f"## Still open\n\n{objections}")
    text = "\n\n".join(filter(None, [f"Team {name}", built.text, *ending]))
    return Report(text, objections and "the tests or the review still object after one fix")


async def _choose(run: Run, args: str) -> tuple[str, str, dict[str, str]]:
    """The team's name, its task, and who takes each stage."""
    listed = await run.state.link.call(ListTeams())
    rosters = Rosters(listed.of_home, listed.project, listed.active)
    first, rest = re.split(r"\s+|$", args, maxsplit=1)
    is_named = rosters.spelling(first) or (first[0] not in "'\"" and unquoted(rest) != rest)
    name = rosters.find(first if is_named else rosters.active or DEFAULT_TEAM)
    task, stages = unquoted(rest if is_named else args), stages_of(rosters.teams[name])
    if not task:
        raise RpcError("invalid_params", f'give the team a task: /team {name} "TASK"')
    if "implement" not in stages:
        raise RpcError("invalid_params", f"the team {name} has no executor to do the work")
    return name, task, stages
