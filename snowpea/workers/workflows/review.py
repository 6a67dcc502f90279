"""/review, and the review with one chance to mend that ends other workflows."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.output import listing
from snowpea.workers.tools.paths import shown
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.tools.repository import Repository
from snowpea.workers.workflows.git import Git
from snowpea.workers.workflows.orchestration import Brief, Report, Run, bullets

LISTED_FILES = 300


class Verdict(Struct):
    verdict: Literal["APPROVE", "REQUEST_CHANGES"]
    summary: str
    findings: list[str] = []

    @property
    def text(self) -> str:
        return f"{self.verdict}: {self.summary}\n\n{bullets(self.findings)}".strip()

    @property
    def objections(self) -> str:
        return "" if self.verdict == "APPROVE" else self.text


async def perform(run: Run, args: str) -> Report:
    workspace = run.state.workspace
    await Git.around(workspace.backend, workspace.workdir)  # outside one, it is a usage error
    repository = await Repository.open(workspace)
    changes = [
        f"{state} {shown(workspace, repository.path(name))}"
        for state, name in await repository.status("--untracked-files=all")
        if not repository.hides(name)
    ]
    if not changes:
        return Report("There are no uncommitted changes to review.")
    facts = {"changed_files": listing(changes, LISTED_FILES, empty=""), "focus": unquoted(args)}
    return Report((await review(run, facts)).text)


async def review(
    run: Run, facts: dict[str, str], agent: str = "reviewer", workdir: str | None = None
) -> Verdict:
    return await run.ask(Brief("review", "Review", facts, agent, LOOKING, workdir), Verdict)


async def mend_once(
    run: Run,
    task: str,
    examine: Callable[[], Awaitable[str]],
    agent: str = "executor",
    workdir: str | None = None,
) -> str:
    """What `examine` still objects to, after an agent has had one go at its first objections."""
    if not (objections := await examine()):
        return ""
    facts = {"task": task, "objections": objections}
    await run.work(Brief("mend", "Mend", facts, agent, workdir=workdir))
    return await examine()
