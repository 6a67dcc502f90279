"""Puts a team's worktrees away when it ends, however it ends. No work is lost."""

import itertools
import re
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.team import GetTeamStatus, TeamStatus
from snowpea.workers.tools.base import ToolError
from snowpea.workers.workflows.board import store
from snowpea.workers.workflows.git import Git
from snowpea.workers.workflows.orchestration import Run, together
from snowpea.workers.workflows.worktrees import Worktree, team_branch


async def put_away(run: Run, git: Git, status: TeamStatus) -> None:
    """Commit what is in the worktrees, and remove them. Only branches with unmerged work stay."""
    branch = team_branch(status.team_id)
    trees = [Worktree(Git(git.backend, path)) for path in status.worktrees]
    trees = [tree for tree in trees if await git.backend.stat(tree.git.top)]
    status.worktrees = []

    async def succeeds(tree: Worktree, step: Awaitable[object]) -> bool:
        try:
            await step
        except (ToolError, RpcError, OSError) as error:
            status.worktrees.append(tree.git.top)
            run.warn("worktree_kept", f"{tree.git.top} stays: {error}")
            return False
        return True

    saved = await together(lambda tree: succeeds(tree, tree.commit("Save unfinished work")), trees)
    keeper = await git.commit_at(f"refs/heads/{branch}") or "HEAD"
    for tree in itertools.compress(trees, saved):
        await succeeds(tree, tree.remove(git, keeper, partial(run.warn, "ignored_kept")))
    for task in status.tasks:
        if task.branch and not await git.commit_at(f"refs/heads/{task.branch}"):
            task.branch = ""
    # A detached HEAD keeps nothing: the next checkout would leave the work on no branch.
    is_needed = not await git.branch() and any(task.status == "merged" for task in status.tasks)
    if not is_needed and await git.drop_branch_if_in(branch, "HEAD"):
        status.branch = ""


async def tidy_after_crashes(run: Run, git: Git) -> list[TeamStatus]:
    """Worktrees of a team that this daemon does not know may be another daemon's, and stay."""
    folder, statuses = f"{run.state.workspace.workdir}/.snowpea/worktrees", []
    entries = await git.backend.entries(folder) if await git.backend.stat(folder) else []
    found = (re.fullmatch(r"(tm[0-9a-f]{8})-\d+", entry.name) for entry in entries)
    for team_id in sorted({each[1] for each in found if each}):
        with suppress(RpcError):
            statuses.append(await run.state.link.call(GetTeamStatus(team_id)))
    ended = [status for status in statuses if status.state != "running"]
    for status in ended:
        await put_away(run, git, status)
        await store(run.state, status)
    return ended
