"""/workers: tasks done in worktrees and merged on a branch, to which the user's then moves."""

import os

import trio

from snowpea.rpc.methods.team import BoardTask, TeamStatus
from snowpea.workers.commands.base import unquoted
from snowpea.workers.records import shortened
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.paths import printable
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows import own_files
from snowpea.workers.workflows.board import Board
from snowpea.workers.workflows.git import Git
from snowpea.workers.workflows.git_calls import AddWorktrees, FastForward
from snowpea.workers.workflows.orchestration import (
    QUOTED_TOKENS,
    Brief,
    Report,
    Run,
    files_written,
    report_of,
    together,
)
from snowpea.workers.workflows.plans import OrderedStep, Plan, Text, make_plan
from snowpea.workers.workflows.review import mend_once, review
from snowpea.workers.workflows.tidying import put_away, tidy_after_crashes
from snowpea.workers.workflows.worktrees import Conflict, Worktree, team_branch

MAX_TASKS = 24


class Assignment(OrderedStep, kw_only=True):
    task: Text


async def perform(run: Run, args: str) -> Report:
    workspace = run.state.workspace
    git = await Git.around(workspace.backend, workspace.workdir)
    start = await git.head()
    tidied = await tidy_after_crashes(run, git)
    if args.lower() == "tidy":
        left = "some worktrees are still there" if any(each.worktrees for each in tidied) else ""
        return Report("\n\n".join(each.describe() for each in tidied) or "Nothing was left.", left)
    for status in tidied:
        run.warn("tidied", f"After a crash: {status.describe()}")
    count, quoted = args.split(maxsplit=1)
    facts = {"task": unquoted(quoted), "workers": count}
    brief = Brief("workers-plan", "Plan", facts, tools=LOOKING)
    plan = await make_plan(run, brief, Plan[Assignment], MAX_TASKS)
    return await _Team(run, git, facts["task"], int(count), plan).work_from(start)


class _Team:
    def __init__(self, run: Run, git: Git, task: str, count: int, plan: list[Assignment]) -> None:
        self._run = run
        self._git = git
        self._plan = {each.id: each for each in plan}
        self._id = f"tm{os.urandom(4).hex()}"
        self._branch = team_branch(self._id)
        tasks = [BoardTask(each.id, each.title, depends_on=each.depends_on) for each in plan]
        self._status = TeamStatus(self._id, "running", task, count, [], tasks, self._branch)
        self._board = Board(run.state, self._status)
        self._tip = ""  # of the team's branch
        self._merging = trio.StrictFIFOLock()
        self._left_out: list[str] = []  # of the merged tasks, since git ignores it

    async def work_from(self, start: str) -> Report:
        status, git, workspace = self._status, self._git, self._run.state.workspace
        users_branch = await git.branch()
        folder = await own_files.scratch_folder(git.backend, workspace.workdir, "worktrees")
        numbers = range(1, min(status.workers, len(status.tasks)) + 1)
        status.worktrees = [f"{folder}/{self._id}-{number}" for number in numbers]
        try:
            branches = {tree.git.top: tree.branch for tree in map(self._tree, numbers)}
            if error := (await self._run.call(AddWorktrees(start, branches))).error:
                raise ToolError(error)
            await self._advance(start)
            await self._board.save()
            if await git.uncommitted():
                note = "The workers start from your last commit, without your uncommitted changes."
                self._run.warn("uncommitted", note)
            await together(self._serve, numbers)
            failed = [task.task_id for task in status.tasks if task.status == "failed"]
            undone = [f"{', '.join(failed)} failed"] * bool(failed) + self._left_out
            if self._tip == start:
                undone = undone or ["no task changed any file"]
            elif obstacle := await self._deliver(start, users_branch):
                undone.append(f"{self._branch} was not merged, since {obstacle}")
            status.state = "failed" if undone else "done"
        finally:
            with trio.CancelScope(shield=True):
                await self._end()
        undone += ["some worktrees could not be removed"] * bool(status.worktrees)
        return Report(status.describe(), "; ".join(undone))

    async def _end(self) -> None:
        was_cut_off, has_begun = self._status.state == "running", self._board.is_saved
        if was_cut_off:
            self._status.cut_off()
        await put_away(self._run, self._git, self._status)
        if has_begun:
            await self._board.save()
            if was_cut_off:
                self._run.warn("cut_off", self._status.describe())

    def _tree(self, number: int) -> Worktree:
        return Worktree(Git(self._git.backend, self._status.worktrees[number - 1]))

    async def _serve(self, number: int) -> None:
        tree = self._tree(number)
        while task := await self._board.claim(number, tree.branch):
            await tree.start_at(start := self._tip)
            await self._board.move(task, "running")
            failure, written = await self._do(tree, task)
            work = await tree.commit(task.title)
            await self._keep_ignored(tree, task, written)
            if work == start:
                task.branch, note = "", failure or "it changed nothing"
                await self._board.move(task, "failed" if failure else "merged", note)
            elif failure := failure or await self._merge(tree, task, work):
                kept = f"{self._branch}-task-{task.task_id}"
                with trio.CancelScope(shield=True):  # the board must say where the work is
                    await self._git.set_branch(kept, await tree.git.head())
                    task.branch = kept
                    await self._board.move(task, "failed", failure)
                await tree.start_at(start)

    async def _keep_ignored(self, tree: Worktree, task: BoardTask, written: list[str]) -> None:
        """The agent meant these as its work, and yet the user wants no such file in a commit."""
        if names := await tree.ignored(written):
            kept = f"{self._branch}-ignored-{task.task_id}"
            with trio.CancelScope(shield=True):
                await self._git.set_branch(kept, await tree.commit_aside(names, "Ignored files"))
            listed = printable(", ".join(names))
            self._left_out.append(f"git ignores {listed}, kept only on the branch {kept}")

    async def _do(self, tree: Worktree, task: BoardTask) -> tuple[str, list[str]]:
        """Why the task is undone, if it is, and the files that its agent wrote by hand."""
        run, workdir, assigned = self._run, await self._workdir(tree), self._plan[task.task_id]
        facts = {"task": self._status.task, "your_part": assigned.task}
        brief = Brief("workers-task", assigned.label, facts, "executor", workdir=workdir)
        report = report_of(result := await run.child(brief))
        written = await files_written(run.state, result, workdir)
        if report.undone or not run.settings.team.review:
            return report.undone, written

        async def examine() -> str:
            seen = {"task": assigned.task, "reports": report.text}
            return (await review(run, seen, workdir=workdir)).objections

        return await mend_once(run, assigned.task, examine, workdir=workdir), written

    async def _merge(self, tree: Worktree, task: BoardTask, work: str) -> str:
        """Why the work could not be merged, if so. Then no merge is left under way."""
        await self._board.move(task, "done")
        # Held through a conflict too, or each new merge would undo its resolution.
        async with self._merging:
            while conflict := await tree.merge(self._tip):
                if not await self._resolve(tree, task, conflict, work):
                    await tree.start_at(work)
                    return f"{task.conflict_summary}, unresolved after {task.retries} retries"
                work = await tree.commit(f"Resolve conflicts in task {task.task_id}")
            message = f"Merge task {task.task_id}: {task.title}"
            with trio.CancelScope(shield=True):  # the board must agree with the branch
                await self._advance(await tree.commit_index(message, self._tip, work))
                await tree.start_at(self._tip)
                task.branch = ""
                await self._board.move(task, "merged")
        return ""

    async def _resolve(self, tree: Worktree, task: BoardTask, clash: Conflict, work: str) -> bool:
        task.conflict_summary = f"conflict in {', '.join(clash.files)}"
        task.conflict_hunks = shortened(clash.hunks, QUOTED_TOKENS)
        facts = {
            "task": self._status.task,
            "your_part": self._plan[task.task_id].task,
            "conflicted_files": "\n".join(clash.files),
            "hunks": task.conflict_hunks,
        }
        title, workdir = f"{task.task_id} Resolve conflicts", await self._workdir(tree)
        brief = Brief("workers-conflict", title, facts, "executor", workdir=workdir)
        while True:
            await self._board.move(task, "conflict")
            if task.retries >= self._run.settings.team.max_conflict_retries:
                return False
            task.retries += 1
            await self._board.move(task, "running")
            report = await self._run.work(brief)
            if not report.undone and not await tree.has_markers(work, self._tip):
                return True

    async def _deliver(self, start: str, users_branch: str) -> str:
        """Why the merged tasks stay on the team's branch, if they do."""
        git, tree = self._git, self._tree(1)
        head = await git.head()
        if await git.branch() != users_branch or not await git.includes(head, start):
            return "your checkout has left the commit that the team started from"
        if head != start:
            await tree.start_at(self._tip)
            if not (conflict := await tree.merge(head)):
                await self._advance(
                    await tree.commit_index(f"Merge {self._branch}", head, self._tip)
                )
            await tree.start_at(self._tip)
            if conflict:
                return f"it conflicts with your new commits in {', '.join(conflict.files)}"
        return (await self._run.call(FastForward(self._branch))).error or ""

    async def _advance(self, commit: str) -> None:
        await self._git.set_branch(self._branch, commit)
        self._tip = commit

    async def _workdir(self, tree: Worktree) -> str:
        return await tree.counterpart(self._run.state.workspace.workdir, self._git)
