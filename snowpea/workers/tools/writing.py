"""write_file and edit_file."""

from msgspec import Struct

from snowpea.config.masking import MASK
from snowpea.rpc.backend import MAX_READ_BYTES, FileChangedError
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools import paths
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.files import Knowledge, is_binary, require_regular
from snowpea.workers.tools.workspace import Workspace

UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


class Target(Struct, frozen=True):
    path: str
    name: str  # as the model knows it
    content: bytes | None  # None for a file that does not exist


class Change(Struct, frozen=True):
    content: bytes
    summary: str
    known: bool  # the model will know the whole of the new content


class FileChanger(Tool):
    """Plans a change once for the person who approves it, and again when it is made."""

    category = "file"
    tag = "write"

    path: str

    def plan(self, workspace: Workspace, target: Target) -> Change:
        raise NotImplementedError

    async def access(self, context: ToolContext) -> Access:
        return await paths.writing(context.workspace, self.path)

    async def preview(self, context: ToolContext) -> str:
        target = await self._target(context.workspace)
        return _patch(context.workspace, target, self.plan(context.workspace, target))

    async def run(self, context: ToolContext) -> Outcome:
        workspace = context.workspace
        target = await self._target(workspace)
        change = self.plan(workspace, target)
        seen = Knowledge(workspace, target.path, change.content).of_whole()
        if change.content == target.content:
            return Outcome(f"{target.name} already had that content", seen=seen)
        patch = _patch(workspace, target, change)
        try:
            await workspace.backend.write(target.path, change.content, replacing=target.content)
        except FileChangedError:
            raise ToolError(f"stale_file: {target.name} has just changed; read it again") from None
        diff = (target.name, patch) if patch else None
        return Outcome(change.summary, diff=diff, seen=seen if change.known else None)

    async def _target(self, workspace: Workspace) -> Target:
        path = await paths.locate(workspace, self.path)
        name = paths.shown(workspace, path)
        entry = await workspace.backend.stat(path)
        if entry is None:
            return Target(path, name, None)
        require_regular(entry.kind, name)
        if entry.size >= MAX_READ_BYTES:
            raise ToolError(f"{name} is too large to change here ({entry.size} bytes); use shell")
        return Target(path, name, await workspace.backend.read(path))


class WriteFile(FileChanger):
    """Create a file and its folders, or replace one that you have read in full.
    To change part of a file, use edit_file."""

    name = "write_file"

    content: str

    def plan(self, workspace: Workspace, target: Target) -> Change:
        if self.path.endswith("/"):
            raise ToolError(f"{self.path} names a folder, not a file")
        _refuse_mask(self.content)
        content = self.content.encode()
        if target.content and target.content != content:
            if workspace.read_before_write:
                _require_read(Knowledge(workspace, target.path, target.content), target.name)
            _refuse_undecodable(self.content, target)
        verb = "Created" if target.content is None else "Replaced"
        return Change(content, f"{verb} {target.name} ({len(content)} bytes)", known=True)


class EditFile(FileChanger):
    """Replace the text `old` with `new` in a file. Copy `old` exactly, with enough context to
    make it unique, or set replaceAll. Line endings and all other bytes are kept."""

    name = "edit_file"

    old: str
    new: str
    replace_all: bool = False

    def plan(self, workspace: Workspace, target: Target) -> Change:
        from snowpea.workers.tools import matching

        # No earlier read is needed: `old` is matched against what the file holds now.
        if target.content is None:
            raise ToolError(f"{target.name} does not exist; write_file creates files")
        if is_binary(target.content):
            raise ToolError(f"{target.name} is binary or UTF-16 data, which cannot be edited")
        if not self.old:
            raise ToolError("`old` is empty; give the text to replace, or use write_file")
        _refuse_mask(self.new)
        _refuse_undecodable(self.old, target)
        text = target.content.decode(errors="surrogateescape")
        result = matching.replace(text, self.old, self.new, everywhere=self.replace_all)
        if result is None:
            hint = matching.nearest(_visible(workspace, target.content), self.old)
            raise ToolError(f"`old` was not found in {target.name}. {hint}")
        if result.text == text:
            raise ToolError(f"the edit would not change {target.name}")
        count = f"{result.count} replacement{'s' * (result.count > 1)}"
        return Change(
            result.text.encode(errors="surrogateescape"),
            f"Edited {target.name}: {count}{result.tolerance}",
            known=Knowledge(workspace, target.path, target.content).whole,
        )


def _require_read(knowledge: Knowledge, name: str) -> None:
    if knowledge.whole:
        return
    if knowledge.current:
        problem = "has been read only in part; read the rest"
    elif knowledge.ever_read:
        problem = "has changed since it was read; read it again"
    else:
        problem = "exists and has not been read; read it first"
    raise ToolError(f"stale_file: {name} {problem}, or use edit_file")


def _refuse_mask(text: str) -> None:
    if MASK in text:
        raise ToolError(
            "the new text holds the mark that stands for a hidden secret, and writing it would "
            "destroy that secret; use edit_file on the text around it"
        )


def _refuse_undecodable(text: str, target: Target) -> None:
    content = target.content or b""
    if UNDECODABLE in text and content.decode(errors="replace").encode() != content:
        raise ToolError(
            f"{target.name} holds bytes that are not UTF-8 and are only shown as {UNDECODABLE}; "
            "use edit_file on the text around them"
        )


def _visible(workspace: Workspace, content: bytes) -> str:
    return workspace.masker.mask(content.decode(errors="replace"))


def _patch(workspace: Workspace, target: Target, change: Change) -> str:
    from snowpea.workers.tools.diffs import unified_diff

    before = target.content or b""
    if is_binary(before) or is_binary(change.content):
        return f"Binary files a/{target.name} and b/{target.name} differ\n"
    return unified_diff(
        target.name, _visible(workspace, before), _visible(workspace, change.content)
    )
