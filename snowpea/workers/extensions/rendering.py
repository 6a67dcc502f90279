"""The text that a model gets for a skill, with its paths, its commands' output and its files."""

import os
import re

from snowpea.config.extensions.skills import Skill
from snowpea.config.extensions.template import Command, filled
from snowpea.config.permissions.tool_names import COUNTERPARTS, our_name
from snowpea.rpc.events import Warned
from snowpea.workers.extensions.references import referenced
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.shell import Shell

MAX_COMMANDS = 30

_TOOL_NAME = r"\b(?:[A-Z][a-z]+){2,}\b|\b[A-Z][a-z]+(?=`? tool)"  # as TodoWrite, or "the Bash tool"

FILES = (
    "Its files are in {folder}. On any backend you can read them by calling"
    ' tool_use with tool "skill_view" and arguments {{"name": "{name}", "file": "PATH"}}.'
)
COPIED = " (a copy for this backend; if it has gone, load the skill again)"
NOT_COPIED = " on the user's machine"


class Rendering:
    def __init__(self, state: SessionState, skill: Skill) -> None:
        self._state = state
        self._skill = skill
        self._has_files = skill.has_folder and len(os.listdir(skill.folder)) > 1
        self._whereabouts = NOT_COPIED if state.sites.wanted else ""
        plugin = skill.place.plugin
        if plugin and self._names("CLAUDE_PLUGIN_DATA"):
            os.makedirs(plugin.data, exist_ok=True)
        self._on_this_machine = (plugin.variables if plugin else {}) | {
            "CLAUDE_SKILL_DIR": skill.folder,
            "CLAUDE_PROJECT_DIR": state.sites.host_places[0],
            "CLAUDE_SESSION_ID": state.workspace.session_id,
        }
        self.variables = dict(self._on_this_machine)  # as the backend sees them

    @classmethod
    async def of(cls, state: SessionState, skill: Skill) -> "Rendering":
        rendering = cls(state, skill)
        if state.sites.wanted:
            await rendering._move_to_backend()
        return rendering

    async def text(self, arguments: str, *, may_run: bool) -> str:
        skill, parts, commands = self._skill, [], 0
        pieces = filled(skill.body, arguments, skill.argument_names, self.variables)
        for piece in pieces:
            if not isinstance(piece, Command):
                parts.append(piece)
            elif not may_run:
                parts.append(_not_run(piece, "the user has not trusted this skill"))
            elif (commands := commands + 1) > MAX_COMMANDS:
                parts.append(_not_run(piece, f"a skill may run {MAX_COMMANDS} commands"))
            else:
                parts.append(await self._output_of(piece))
        prose = " ".join(piece for piece in pieces if isinstance(piece, str))
        files = await referenced(self._state, skill, prose, arguments, self._on_this_machine)
        return "\n\n".join([self._heading(), "".join(parts), *files])

    def _names(self, variable: str) -> bool:
        return any(variable in text for text in (self._skill.body, *self._skill.allowed_tools))

    async def _move_to_backend(self) -> None:
        from snowpea.workers.extensions.shipping import ship

        state, skill = self._state, self._skill
        self.variables["CLAUDE_PROJECT_DIR"] = state.policy.roots[0]
        plugin = skill.place.plugin if self._names("_PLUGIN_ROOT") else None
        if state.policy.mode == "plan" or not (plugin or self._has_files):
            return
        assert state.calls
        await state.calls.settle(for_a_call=True)
        folder = os.path.dirname(await state.sites.local.resolve(skill.path, "/"))
        top = plugin.root if plugin else folder
        try:
            copy = await ship(state, top)
        except (OSError, ToolError) as error:
            message = f"The files of {skill.name} were not copied to the backend: {error}"
            state.emit(Warned("broken_skill", state.safe(message)))
            return
        self._whereabouts = "" if copy == top else COPIED
        self.variables["CLAUDE_SKILL_DIR"] = copy + folder.removeprefix(top)
        if plugin:
            self.variables |= dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "SNOWPEA_PLUGIN_ROOT"), copy)

    def _heading(self) -> str:
        skill, lines = self._skill, [f"Skill: {self._skill.name}"]
        if skill.place.plugin or self._has_files:
            folder = self.variables["CLAUDE_SKILL_DIR"] + self._whereabouts
            lines.append(FILES.format(folder=folder, name=skill.name))
        names = {word: our_name(word) for word in sorted(re.findall(_TOOL_NAME, skill.body))}
        if pairs := [f"{word} is {ours}" for word, ours in names.items() if ours in COUNTERPARTS]:
            lines.append(f"Of the tools that it names, {', '.join(pairs)}.")
        return "\n".join(lines)

    async def _output_of(self, command: Command) -> str:
        """The user vouched for the command as it is written, but not for any argument in it."""
        state, calls = self._state, self._state.calls
        assert calls
        if calls.denied or state.policy.mode == "plan" or not state.toolbox.allows(Shell.name):
            return _not_run(command, "no command may run now")
        await calls.settle(for_a_call=True)
        shell = Shell(command.text or ":")
        outcome = await calls.run_own(shell, is_vouched=not command.has_arguments)
        output = outcome.output.strip("\n")
        return f"{output}\n[`{command.text}` failed: {outcome.error}]" if outcome.error else output


def _not_run(command: Command, why: str) -> str:
    return f"[`{command.text}` was not run: {why}]"
