"""Tells the model its surroundings, mode and instructions, in messages that are only appended."""

import os
import time
from collections.abc import Iterable

from snowpea.config.paths import below
from snowpea.config.permissions.rules import Mode
from snowpea.config.projects.folders import folders_down
from snowpea.workers.notes.instructions import Instructions
from snowpea.workers.state import SessionState

MODES: dict[Mode, str] = {
    "plan": "Mode: plan. You may only read. Edits and commands are refused, so do not try them;"
    " answer, or propose a plan.",
    "accept": "Mode: accept. You may read, and edit the project. Commands need the user's"
    " approval, so prefer the file, search and git tools.",
    "auto": "Mode: auto. Nothing needs approval, so take care over anything destructive.",
}

BACKEND = "Files and commands are there from now on; what you saw on another backend may not hold."


class Briefing:
    def __init__(self, state: SessionState, window: int | None) -> None:
        self._state = state
        self._instructions = Instructions(state, window)

    async def update(self, touched: Iterable[str] = ()) -> None:
        """Say what is new, given the paths that tools have touched since the last time."""
        sites = self._state.sites
        if sites.name or "backend" in self._state.history.told:
            self._state.tell("backend", f"Backend: {sites.name or 'local'}. {BACKEND}")
        if sites.is_settled or (sites.wanted and sites.wanted.mirrors_workdir):
            await self._tell_place(touched)
        self._state.tell("mode", MODES[self._state.policy.mode])

    async def _tell_place(self, touched: Iterable[str]) -> None:
        sites = self._state.sites
        system = sites.place.system if sites.place else os.uname().sysname
        workdir, (root, *added) = self._state.workspace.workdir, self._state.policy.roots
        place = [f"Working directory: {workdir}", f"Project root: {root}"]
        place += [f"Also part of the project: {folder}" for folder in added]
        place.append(f"System: {system}. Date: {time.strftime('%Y-%m-%d')}.")
        self._state.tell("place", "\n".join(place))
        if not self._state.order.settings.agent.ignore_context_files:
            await self._instructions.tell_personal()
            inside = [path for path in touched if below(root, path)]
            for leaf in (workdir, *inside):
                for folder in folders_down(root, leaf):
                    await self._instructions.tell_of(folder)
            self._instructions.tell_rules(inside)

    async def repeat(self) -> None:
        """After a compaction, which may have dropped what was said."""
        self._instructions.forget()
        await self.update()
