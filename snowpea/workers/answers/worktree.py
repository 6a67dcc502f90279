"""The worktree of `--worktree`. It stays after its session, so that the session can be resumed."""

import os
import re
import shutil

from snowpea.config.errors import ConfigError
from snowpea.config.home import Home
from snowpea.config.projects.folders import SETTINGS_FILES, existing_directory, folders_down
from snowpea.rpc.link import Link
from snowpea.rpc.methods.worktree import OpenedWorktree, OpenWorktree
from snowpea.workers.backends.local import local_backend
from snowpea.workers.tools.base import ToolError
from snowpea.workers.workflows.git import Git
from snowpea.workers.workflows.own_files import scratch_folder

_SETTINGS = (*SETTINGS_FILES, ".claude/settings.json", ".claude/settings.local.json")


async def on_open(home: Home, link: Link, params: OpenWorktree) -> OpenedWorktree:
    name = params.name or f"w{os.urandom(4).hex()}"
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise ConfigError(f"{name!r} cannot name a worktree: use up to 64 letters, digits, - and _")
    workdir = existing_directory(params.workdir)
    try:
        async with local_backend(params.env or {}) as backend:
            return await _open(await Git.around(backend, workdir), workdir, name)
    except (ToolError, OSError) as error:
        raise ConfigError(str(error)) from None


async def _open(git: Git, workdir: str, name: str) -> OpenedWorktree:
    path = f"{await scratch_folder(git.backend, git.top, 'worktrees')}/{name}"
    branch = f"snowpea/{name}"
    if is_new := not await git.backend.stat(path):
        await git.attempt("worktree", "remove", path)  # git remembers one that was deleted
        if await git.commit_at(f"refs/heads/{branch}"):
            await git("worktree", "add", path, branch)
        else:
            await git.add_worktree(path, branch, await git.head())
        _carry_settings(git.top, workdir, path)
    else:
        branch = await Git(git.backend, path).branch() or "HEAD"
    inside = path + workdir.removeprefix(git.top)
    os.makedirs(inside, exist_ok=True)
    return OpenedWorktree(path, inside, branch, is_new)


def _carry_settings(top: str, workdir: str, worktree: str) -> None:
    """A deny rule or a container that was never committed must hold in the worktree too."""
    for folder in folders_down(top, workdir):
        for source in (f"{folder}/{name}" for name in (*_SETTINGS, ".snowpea/.gitignore")):
            target = worktree + source.removeprefix(top)
            is_plain = os.path.realpath(target) == target
            if os.path.isfile(source) and is_plain:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                shutil.copy(source, target)
