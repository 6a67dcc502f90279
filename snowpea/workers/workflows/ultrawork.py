"""/ultrawork: parts that share no file, all at once, in the user's checkout."""

import posixpath

from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows.orchestration import Brief, Report, Run, together
from snowpea.workers.workflows.plans import Part, Plan, make_plan, without_overlap

MAX_PARTS = 8


async def perform(run: Run, args: str) -> Report:
    return await split_and_do(run, {"task": unquoted(args)}, MAX_PARTS)


async def split_and_do(
    run: Run, facts: dict[str, str], most: int, planner: str | None = None, doer: str = "executor"
) -> Report:
    planned = await make_plan(
        run, Brief("split", "Plan", facts, planner, LOOKING), Plan[Part], most
    )
    parts = without_overlap(planned, run.state.workspace.workdir)

    async def do(part: Part) -> Report:
        own = {"your_part": part.task, "your_files": "\n".join(part.files)}
        return await run.work(Brief("part", part.label, facts | own, doer))

    names = [name for part in parts for name in part.files]
    before = await _stamps(run, names)
    reports = await together(do, parts)
    sections = map(_section, parts, reports)
    failed = sum(bool(report.undone) for report in reports)
    undone = f"{failed} of {len(parts)} parts failed" if failed else ""
    if not failed and before and before == await _stamps(run, names):
        undone = "none of the planned files was changed"
    return Report("\n\n".join(sections), undone)


def _section(part: Part, report: Report) -> str:
    failure = "" if report.undone in report.text else f"Failed: {report.undone}"
    return "\n\n".join(filter(None, (f"## {part.label}", failure, report.text)))


async def _stamps(run: Run, names: list[str]) -> list[int | None]:
    """Empty if the names cannot show a change, as those of folders and patterns cannot."""
    workspace, stamps = run.state.workspace, []
    for name in names:
        try:
            entry = await workspace.backend.stat(posixpath.join(workspace.workdir, name))
        except (OSError, ValueError):
            return []
        if "*" in name or (entry and entry.kind != "file"):
            return []
        stamps.append(entry.stamp if entry else None)
    return stamps
