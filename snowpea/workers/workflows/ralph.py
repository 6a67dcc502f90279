"""/ralph: stories are worked on until their check commands pass. Only those can pass one."""

import time
from typing import Annotated

import msgspec
import trio
from msgspec import Meta, Struct

from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Task, TasksChanged
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows import own_files
from snowpea.workers.workflows.checks import fault_in_checks
from snowpea.workers.workflows.orchestration import (
    Brief,
    Report,
    Run,
    bullets,
    failure_of,
    together,
)
from snowpea.workers.workflows.plans import Commands, OrderedStep, Plan, Text, fault_in, make_plan
from snowpea.workers.workflows.review import mend_once, review

MAX_STORIES = 8
MAX_EDITED_STORIES = 100  # in a file that the user has added to
MAX_LOG_BYTES = 1 << 20


class Story(OrderedStep, kw_only=True):
    acceptance: Text
    verify: Commands
    independent: bool = False

    def fault(self) -> str:
        return fault_in_checks(self.verify)


class TrackedStory(Story, kw_only=True):
    attempts: int = 0
    passes: bool = False  # for whoever reads the file; the checks are run again


class Prd(Struct, kw_only=True):
    task: str
    finished: bool = False
    stories: Annotated[list[TrackedStory], Meta(min_length=1)]


async def perform(run: Run, args: str) -> Report:
    files = _Files(run)
    task, prd = unquoted(args), await files.load(must_be_valid=not args)
    if prd is None or prd.finished or task not in ("", prd.task):
        if not task:
            raise RpcError("invalid_params", "there is nothing to go on with; usage: /ralph TASK")
        brief = Brief("ralph-plan", "Plan", {"task": task}, tools=LOOKING)
        stories = await make_plan(run, brief, Plan[Story], MAX_STORIES)
        prd = Prd(
            task=task, stories=msgspec.convert(stories, list[TrackedStory], from_attributes=True)
        )
        await files.begin(prd)
    return await _Loop(run, files, prd).finish()


class _Loop:
    def __init__(self, run: Run, files: "_Files", prd: Prd) -> None:
        self._run = run
        self._files = files
        self._prd = prd
        self._failures: dict[str, str] = {}  # by command
        self._reports: dict[str, str] = {}  # by story
        self._approval = ""

    async def finish(self) -> Report:
        prd = self._prd
        await self._verify()
        undone = await self._iterate()
        objections = "\n\n".join(self._failures.values())
        if not undone and (objections := await mend_once(self._run, prd.task, self._examine)):
            undone = "the work was not approved after one fix"
        prd.finished = not undone
        await self._files.record(prd, undone or self._approval)
        listed = bullets(
            f"{story.label}: {'passes' if story.passes else 'does not pass'}"
            for story in prd.stories
        )
        evidence = f"```\n{objections}\n```" if undone and objections else self._approval
        return Report(f"{listed}\n\n{evidence}".strip(), undone and f"{undone}; /ralph goes on")

    async def _iterate(self) -> str:
        """Why some stories still fail, if any do."""
        most = self._run.settings.ralph.max_iterations
        for _ in range(most):
            if not (ready := self._ready()):
                break
            errors = await together(self._attempt, [each for each in ready if each.independent])
            errors += [await self._attempt(each) for each in ready if not each.independent]
            await self._verify()
            if all(errors) and not any(story.passes for story in ready):
                return f"no story could be worked on: {errors[0]}"
        failing = sum(not story.passes for story in self._prd.stories)
        count = f"{failing} of {len(self._prd.stories)} stories"
        return f"{count} still fail after {most} iterations" if failing else ""

    def _ready(self) -> list[TrackedStory]:
        passing = {story.id for story in self._prd.stories if story.passes}
        stories = self._prd.stories
        return [each for each in stories if not each.passes and passing >= {*each.depends_on}]

    async def _attempt(self, story: TrackedStory) -> str:
        """Why the child failed, if it did."""
        failures = (self._failures.get(command) for command in story.verify)
        facts = {
            "task": self._prd.task,
            "your_story": f"{story.title}\n\n{story.acceptance}",
            "check_commands": "\n".join(story.verify),
            "last_attempt": self._reports.get(story.id, ""),
            "failing_now": "\n\n".join(filter(None, failures)),
        }
        result = await self._run.child(Brief("ralph-story", story.label, facts, "executor"))
        story.attempts += 1
        error = "" if result.ok else failure_of(result)
        self._reports[story.id] = said = error or result.text
        await self._files.record(self._prd, f"{story.label}, attempt {story.attempts}:\n\n{said}")
        return "" if result.reason == "budget" else error  # out of rounds, it still got somewhere

    async def _verify(self) -> None:
        """Those that passed before are checked too, since later work may have broken them."""
        stories = self._prd.stories
        commands = [command for story in stories if story.attempts for command in story.verify]
        self._failures = await self._run.check(commands)
        for story in stories:
            story.passes = story.attempts > 0 and self._failures.keys().isdisjoint(story.verify)
        shown = (Task(story.label, "done" if story.passes else "pending") for story in stories)
        self._run.state.emit(TasksChanged(tuple(shown)))
        passing = ", ".join(story.id for story in stories if story.passes) or "none"
        await self._files.record(self._prd, f"Passing: {passing}")

    async def _examine(self) -> str:
        if self._approval:  # this is the second look, so the code has changed
            await self._verify()
        if self._failures:
            return "\n\n".join(self._failures.values())
        stories = bullets(f"{story.title}: {story.acceptance}" for story in self._prd.stories)
        verdict = await review(self._run, {"task": self._prd.task, "stories": stories})
        self._approval = verdict.text
        return verdict.objections


class _Files:
    """`prd.json` and `progress.md`, from which a later run goes on."""

    def __init__(self, run: Run) -> None:
        self._workspace = run.state.workspace
        self._backend = self._workspace.backend
        self._folder = f"{self._workspace.workdir}/.snowpea/ralph"
        self._writing = trio.Lock()

    async def load(self, must_be_valid: bool) -> Prd | None:
        path = f"{self._folder}/prd.json"
        if (data := await own_files.read_if_there(self._backend, path)) is None:
            return None
        try:
            prd = msgspec.json.decode(data.decode("utf-8-sig"), type=Prd)
            if not (fault := fault_in(prd.stories, MAX_EDITED_STORIES)):
                return prd
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            fault = str(error)
        if must_be_valid:
            raise RpcError("invalid_params", f"{path}: {fault}")
        return None

    async def begin(self, prd: Prd) -> None:
        await own_files.scratch_folder(self._backend, self._workspace.workdir, "ralph")
        if old := await own_files.read_if_there(self._backend, f"{self._folder}/prd.json"):
            await self._save("prd.previous.json", old.decode(errors="replace"))
        await self.record(prd, f"New task: {prd.task}")

    async def record(self, prd: Prd, entry: str) -> None:
        async with self._writing:
            await self._save(
                "prd.json", f"{msgspec.json.format(msgspec.json.encode(prd)).decode()}\n"
            )
            log = await own_files.read_if_there(self._backend, f"{self._folder}/progress.md") or b""
            earlier = log[-MAX_LOG_BYTES:].decode(errors="replace")
            await self._save("progress.md", f"{earlier}## {time.strftime('%F %T')}\n\n{entry}\n\n")

    async def _save(self, name: str, text: str) -> None:
        await own_files.save(self._backend, f"{self._folder}/{name}", text)
