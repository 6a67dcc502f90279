"""Teams: named lists of agents, in the home's settings and the project's."""

import os
import re

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, merged
from snowpea.config.home import Home
from snowpea.config.projects.folders import SETTINGS_FILES
from snowpea.config.projects.project import Project
from snowpea.config.settings.editing import edit_project
from snowpea.config.settings.schema import Settings

NO_TEAM = "none"
DEFAULT_TEAM = "default"
VERBS = ("list", "create", "use", "delete")

_BUILT_IN = ["architect", "critic", "executor", "explorer", "test-engineer", "verifier"]
# The first of these agents that a team has takes the stage.
_STAGES = {
    "explore": ("explore", "explorer"),
    "plan": ("architect", "planner"),
    "implement": ("executor",),
    "test": ("test-engineer",),
    "review": ("reviewer", "critic", "verifier"),
}

Teams = dict[str, list[str]]


class Rosters(Struct, frozen=True):
    of_home: Teams
    of_project: Teams
    active: str | None

    @property
    def teams(self) -> Teams:
        return self.of_home | self.of_project

    def spelling(self, name: str) -> str | None:
        """How the team of this name, in any letter case, is written."""
        alike = (each for each in self.teams if each.lower() == name.lower())
        return name if name in self.teams else next(alike, None)

    def find(self, name: str) -> str:
        if found := self.spelling(name):
            return found
        raise ConfigError(f"there is no team {name[:100]!r}; the teams are {', '.join(self.teams)}")


def rosters_of(settings: Settings, project: Project) -> Rosters:
    of_project: Teams = {}
    active = settings.agents.default_team
    for layer in project.layers:
        if agents := layer.settings.agents:
            of_project |= agents.teams
            active = agents.active_team or active
    rosters = Rosters({DEFAULT_TEAM: _BUILT_IN} | settings.agents.teams, of_project, None)
    if not active or active.lower() == NO_TEAM:
        return rosters
    return Rosters(rosters.of_home, of_project, rosters.spelling(active) or active)


def active_team(settings: Settings, project: Project) -> tuple[str, list[str]] | None:
    rosters = rosters_of(settings, project)
    if rosters.active is None:
        return None
    if rosters.active not in rosters.teams:
        raise ConfigError(
            f"the settings make the team {rosters.active[:100]!r} active, but do not define it;"
            " choose another with `snowpea team use NAME`, or `none`"
        )
    return rosters.active, rosters.teams[rosters.active]


def stages_of(members: list[str]) -> dict[str, str]:
    """Who takes each stage of the role pipeline. A plugin's `x:executor` is an executor."""
    by_role = {name.lower().rpartition(":")[2]: name for name in reversed(members)}
    return {
        stage: next(by_role[role] for role in roles if role in by_role)
        for stage, roles in _STAGES.items()
        if by_role.keys() & set(roles)
    }


class TeamEditor:
    """Changes the teams of a project, in the settings of one of its folders."""

    def __init__(self, home: Home, settings: Settings, project: Project, workdir: str) -> None:
        self._home = home
        self._settings = settings
        self._project = project
        self._path = os.path.join(workdir, SETTINGS_FILES[0])
        self._rosters = rosters_of(settings, project)

    def create(self, name: str, members: list[str], use: bool) -> None:
        if not re.fullmatch(r"[^\W\d][\w.-]{0,63}", name) or name.lower() in (NO_TEAM, *VERBS):
            raise ConfigError(
                f"{name[:100]!r} cannot name a team: use up to 64 letters, digits, dots, hyphens"
                f" and underscores, starting with a letter, and not {', '.join(VERBS)} or {NO_TEAM}"
            )
        name = self._rosters.spelling(name) or name
        self._patch(self._path, {"teams": {name: members}})
        if use or self._rosters.active is None:
            self._activate(name)

    def use(self, name: str) -> None:
        self._activate(NO_TEAM if name.lower() == NO_TEAM else self._rosters.find(name))

    def delete(self, name: str) -> None:
        name = self._rosters.find(name)
        if name not in self._rosters.of_project:
            place = f"edit it in {self._home.settings}"
            advice = place if name in self._settings.agents.teams else "it is built in"
            raise ConfigError(f"{name} is a global team, and not this project's; {advice}")
        is_gone = name not in self._rosters.of_home
        for layer in self._project.layers:
            if (agents := layer.settings.agents) and name in agents.teams:
                self._patch(layer.path, {"teams": {name: None}})
            if agents and is_gone and (agents.active_team or "").lower() == name.lower():
                self._patch(layer.path, {"activeTeam": None})

    def _activate(self, name: str) -> None:
        """A personal choice would hide the shared file's, so it is the one that changes."""
        personal = self._path.removesuffix(SETTINGS_FILES[0]) + SETTINGS_FILES[1]
        is_personal = any(
            layer.path == personal and layer.settings.agents and layer.settings.agents.active_team
            for layer in self._project.layers
        )
        self._patch(personal if is_personal else self._path, {"activeTeam": name})

    def _patch(self, path: str, agents: Document) -> None:
        edit_project(self._home, self._project, path, lambda old: merged(old, {"agents": agents}))
