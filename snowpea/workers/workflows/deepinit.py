"""/deepinit: an AGENTS.md for each top-level folder, and one above them that links to those."""

import contextlib
import posixpath

from snowpea.rpc.errors import RpcError
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools import paths
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.tree import Ignores, Tree, ignore_lines, parts_below
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.workflows.orchestration import Brief, Report, Run, bullets, together

FILE = "AGENTS.md"
MAX_FOLDERS = 24
FILE_TOOLS = ("read_file", "list_dir", "glob", "grep", "write_file", "edit_file")

_NOT_SOURCE = (
    *("node_modules", "bower_components", "vendor", "third_party", "venv", "site-packages"),
    *("build", "dist", "out", "target", "coverage", "htmlcov", "__pycache__"),
)


async def perform(run: Run, args: str) -> Report:
    workspace = run.state.workspace
    try:
        top = await paths.existing_folder(workspace, unquoted(args) or ".")
    except ToolError as error:
        raise RpcError("invalid_params", str(error)) from None
    folders = await _source_folders(workspace, top)
    chosen = folders[:MAX_FOLDERS]
    failures = await together(lambda folder: _describe(run, "deepinit-folder", folder), chosen)
    described = [each for each, failure in zip(chosen, failures, strict=True) if not failure]
    links = "\n".join(posixpath.relpath(f"{folder}/{FILE}", top) for folder in described)
    failures.append(await _describe(run, "deepinit-root", top, links))
    text = bullets(
        f"{paths.shown(workspace, posixpath.join(folder, FILE))}: {failure or 'up to date'}"
        for folder, failure in zip([*chosen, top], failures, strict=True)
    )
    if left_out := [paths.shown(workspace, folder) for folder in folders[MAX_FOLDERS:]]:
        text += f"\n\nPast the limit of {MAX_FOLDERS} folders: {', '.join(left_out)}"
    failed = sum(map(bool, failures))
    return Report(text, f"{failed} of {len(failures)} files were not written" if failed else "")


async def _describe(run: Run, prompt: str, folder: str, links: str = "") -> str:
    """Why the folder's file was not written, if it was not."""
    workspace, path = run.state.workspace, posixpath.join(folder, FILE)
    name = paths.shown(workspace, path)
    facts = {"folder": paths.shown(workspace, folder), "file_to_write": name, "link_to": links}
    if undone := (await run.work(Brief(prompt, name, facts, tools=FILE_TOOLS))).undone:
        return f"failed: {undone}"
    entry = await workspace.backend.stat(path)
    return "" if entry and entry.size else "failed: the agent did not write it"


async def _source_folders(workspace: Workspace, top: str) -> list[str]:
    tree = await Tree.at(workspace, top, is_file=False)
    place = parts_below(top, tree.top)
    ignores = Ignores(tree.inherited + await ignore_lines(tree.backend, tree.top, place))
    return [
        folder
        for entry in await workspace.backend.entries(top)
        if entry.kind == "folder"
        and not (entry.name.startswith(".") or entry.name.lower() in _NOT_SOURCE)
        and not ignores.exclude([*place, entry.name], is_folder=True)
        and not workspace.hidden(folder := posixpath.join(top, entry.name))
        and await _has_several_files(workspace, folder)
    ]


async def _has_several_files(workspace: Workspace, folder: str) -> bool:
    count = 0
    tree = await Tree.at(workspace, folder, is_file=False)
    async with contextlib.aclosing(tree.files()) as files:
        async for path in files:
            count += posixpath.basename(path) != FILE
            if count > 1:
                return True
    return False
