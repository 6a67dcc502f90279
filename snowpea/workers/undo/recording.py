"""One turn's file changes: those of its file tools, joined with those of its commands."""

from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.undo.changes import Changes, FileChange, State, combined, escape
from snowpea.workers.undo.edits import Edits
from snowpea.workers.undo.files import naming, stamp_of
from snowpea.workers.undo.git import git_folder
from snowpea.workers.undo.shell import ShellWatch
from snowpea.workers.undo.snapshot import Comparison
from snowpea.workers.undo.store import Store

UNFINISHED = "Shell changes were not captured: the turn did not finish."
CHILDREN_UNFINISHED = "The turn did not finish, so a subagent's very last edit may not be captured."
HEAD_MOVED = "Git's commits, branches, index and stash are not captured, only the files."


class Recording:
    def __init__(self, workspace: Workspace, root: str) -> None:
        self._workspace = workspace
        self._root = root
        self._store = Store(workspace)
        self._snapshots = Store(workspace, temporary=True)
        self._edits = Edits(workspace, self._store)
        self._shell: ShellWatch | None = None
        self._edited_early: dict[str, State] = {}  # which the snapshot came too late to see
        self._children_wrote = False
        self._head_log: int | None = None

    async def start(self) -> None:
        self._store.create()
        self._head_log = await self._head_log_stamp()

    async def before(self, access: Access, *, runs_program: bool, by_child: bool) -> Changes | None:
        """What undo must say if the turn never finishes, the first time that it holds."""
        if runs_program:
            return await self._before_program(access)
        await self._edits.begin(access)
        if by_child and not self._children_wrote:
            self._children_wrote = True
            return Changes([], [CHILDREN_UNFINISHED])
        return None

    async def after(self, access: Access) -> Changes | None:
        made = await self._edits.end(access)
        return Changes(made, []) if made else None

    def of_file_tools(self) -> Changes:
        notes = naming(self._workspace, "could not be saved", self._edits.lost)
        return combined([Changes(list(self._edits.changes.values()), notes)])

    async def finish(self) -> Changes:
        await self._edits.finish()
        files, notes = dict(self._edits.changes), self.of_file_tools().uncaptured
        if self._shell:
            comparison = await self._shell.finish()
            notes += self._shell.notes
            for path, states in (comparison.changed if comparison else {}).items():
                files[path] = FileChange(escape(path), *states, by_command=True)
                for digest in {state.digest for state in states if state.digest}:
                    self._store.keep(digest, self._snapshots)
            for path, edit in self._edits.changes.items():
                files[path] = await self._with_commands(path, edit, comparison)
        if await self._head_log_stamp() != self._head_log:
            notes.append(HEAD_MOVED)
        return combined([Changes(list(files.values()), notes)])

    async def _before_program(self, access: Access) -> Changes | None:
        note = None
        if self._shell is None:
            self._snapshots.create()
            shell = ShellWatch(self._workspace, self._root, self._snapshots)
            await shell.start()
            self._shell, note = shell, Changes([], [UNFINISHED])
            self._edited_early = self._edits.first_states()
        await self._shell.watch_named(access)
        return note

    async def _with_commands(
        self, path: str, edit: FileChange, comparison: Comparison | None
    ) -> FileChange:
        """A file tool's change, widened by what commands did to the path before or after it."""
        before, after = edit.before, (await self._edits.sight(path)).state or edit.after
        if path in self._edited_early:
            before = self._edited_early[path]
        elif comparison and comparison.covers(path):
            before, _ = comparison.changed.get(path, (after, after))
        by_command = edit.by_command or (before, after) != (edit.before, edit.after)
        return FileChange(edit.path, before, after, by_command)

    async def _head_log_stamp(self) -> int | None:
        backend = self._workspace.backend
        try:
            return stamp_of(
                await backend.stat(f"{await git_folder(backend, self._root)}/logs/HEAD")
            )
        except OSError:
            return None
