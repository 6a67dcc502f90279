"""The files that a skill, or its arguments, name as `@path`."""

from contextlib import suppress

from snowpea.config.extensions.skills import Skill
from snowpea.config.extensions.template import with_variables
from snowpea.config.paths import is_within
from snowpea.workers.notes.instructions import imports_in
from snowpea.workers.permissions.access import Access
from snowpea.workers.state import SessionState
from snowpea.workers.tools.files import is_binary
from snowpea.workers.tools.reading import ListDir, ReadFile

MAX_REFERENCES = 30
MAX_CHARS = 100_000  # of all together; the model can read the rest itself


async def referenced(
    state: SessionState, skill: Skill, prose: str, arguments: str, variables: dict[str, str]
) -> list[str]:
    """`prose` is its body with the arguments filled in. What names no file stays a mere word."""
    own, given = imports_in(with_variables(skill.body, variables)), imports_in(arguments)
    sections: list[str] = []
    for name in [*dict.fromkeys(filter(None, imports_in(prose)))][:MAX_REFERENCES]:
        if (room := MAX_CHARS - sum(map(len, sections))) <= 0:
            break
        with suppress(OSError, ValueError):
            # A model can write arguments, so only the body may name a file beside the backend.
            text = await _on_this_machine(state, skill, name, room) if name in own else None
            may_leave = name in given or not skill.place.project
            if text := text or await _in_workspace(state, name, may_leave):
                sections.append(f"@{name} holds:\n\n{text}")
    return sections


async def _on_this_machine(state: SessionState, skill: Skill, name: str, room: int) -> str | None:
    """One of the skill's files or, unless it is a project's, of the user's."""
    if not (skill.has_folder or name.startswith(("/", "~/"))):
        return None
    disk = state.sites.local
    path, kind = await disk.find(name, skill.folder)
    if kind != "file" or not (
        is_within(path, await disk.resolve(skill.folder, "/"))
        or (not skill.place.project and name.startswith(("/", "~/")))
    ):
        return None
    if (await state.gate.judge(ReadFile.name, "read", Access(reads=(path,)))).action == "deny":
        return None
    if state.gate.hidden(path) or is_binary(data := await disk.read(path, 0, room)):
        return None
    cut = "\n[cut here]" if len(data) == room else ""
    return data.decode("utf-8-sig", errors="replace") + cut


async def _in_workspace(state: SessionState, name: str, may_leave: bool) -> str | None:
    """Read by a call, so that the hooks see it, but only if nobody need be asked."""
    calls = state.calls
    assert calls
    await calls.settle(for_a_call=True)
    path, kind = await state.workspace.backend.find(name, state.workspace.workdir)
    if kind is None or not (may_leave or is_within(path, *state.policy.roots)):
        return None
    tool = ListDir(name) if kind == "folder" else ReadFile(name)
    verdict = await state.gate.judge(tool.name, "read", Access(reads=(path,)))
    if verdict.action != "allow" or calls.denied or not state.toolbox.allows(tool.name):
        return None
    outcome = await calls.run_own(tool, is_vouched=True)
    return None if outcome.error else outcome.output
