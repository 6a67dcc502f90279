"""A subagent with `isolation: worktree`. What it changes ends up on a branch, and nowhere else."""

from collections.abc import Awaitable, Callable

import trio

from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Warned
from snowpea.rpc.pipe import ChildResult
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import ToolError
from snowpea.workers.workflows import own_files
from snowpea.workers.workflows.git import Git
from snowpea.workers.workflows.git_calls import AddWorktrees
from snowpea.workers.workflows.orchestration import files_written
from snowpea.workers.workflows.worktrees import Worktree

_listing = trio.Lock()  # git's list of worktrees takes one change at a time


async def run_isolated(
    state: SessionState, name: str, run_in: Callable[[str], Awaitable[ChildResult]]
) -> ChildResult:
    workspace = state.workspace
    try:
        git = await Git.around(workspace.backend, workspace.workdir)
        start = await git.head()
        tree = await _add_worktree(state, git, name, start)
        workdir = await tree.counterpart(workspace.workdir, git)
    except (RpcError, ToolError, OSError) as error:
        raise RpcError("invalid_params", f"the agent needs a worktree: {error}") from None
    try:
        result = await run_in(workdir)
        written = await files_written(state, result, workdir)
    except BaseException:
        state.emit(Warned("worktree_kept", f"A subagent's work stays in {tree.git.top}"))
        raise
    try:
        with trio.CancelScope(shield=True):
            async with _listing:
                result.worktree_note = await _put_away(git, tree, start, written)
    except (ToolError, OSError) as error:
        result.worktree_note = f"Its work stays in {tree.git.top}: {error}"
    return result


async def _add_worktree(state: SessionState, git: Git, name: str, start: str) -> Worktree:
    assert state.calls
    async with _listing:
        folder = await own_files.scratch_folder(git.backend, state.workspace.workdir, "worktrees")
        tree = Worktree(Git(git.backend, f"{folder}/{name}"), prefix="snowpea/")
        made = await state.calls.run_own(AddWorktrees(start, {tree.git.top: tree.branch}))
    if made.error:
        raise ToolError(made.error)
    return tree


async def _put_away(git: Git, tree: Worktree, start: str, written: list[str]) -> str:
    """Where its work now is."""
    work = await tree.commit("Save a subagent's work")
    places = [f"Its work is on the branch {tree.branch}"] if work != start else []
    await tree.remove(git, keeper=start, tell=places.append, wanted=await tree.ignored(written))
    return ". ".join(places) or "It changed no file"
