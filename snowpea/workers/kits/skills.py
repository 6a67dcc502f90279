"""The tools for skills and plugins. Their files are on the daemon's machine, on any backend."""

import os
from typing import Annotated

import msgspec
from msgspec import Meta, field

from snowpea.config.extensions.skills import Skill, load_skills
from snowpea.config.paths import is_within
from snowpea.rpc.methods.skill import InstallSkill, RemoveSkill, SearchSkills
from snowpea.workers.extensions.index import places_of
from snowpea.workers.extensions.skills import find_skill, invoke
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError
from snowpea.workers.tools.files import is_binary
from snowpea.workers.tools.output import listing


class SkillView(Tool):
    """Load a skill's instructions, to follow them. With `file`, read one of its other files
    instead, or list one of its folders."""

    name = "skill_view"
    category = "skills"
    tag = "read"

    skill: str = field(name="name")
    arguments: str = ""
    file: Annotated[str, Meta(description="From the skill's folder; . lists that")] = ""

    async def run(self, context: ToolContext) -> Outcome:
        skill = find_skill(context.state, self.skill)
        if self.file:
            return Outcome(await self._read(context, skill))
        if not skill.for_model:
            raise ToolError(f"only the user may start {skill.name}, by typing /{skill.name}")
        return Outcome(await invoke(context.state, skill, self.arguments))

    async def _read(self, context: ToolContext, skill: Skill) -> str:
        state, disk = context.state, context.state.sites.local
        top = os.path.dirname(await disk.resolve(skill.path, "/"))
        if skill.place.plugin:
            top = skill.place.plugin.root
        elif not skill.has_folder:
            raise ToolError(f"{skill.name} has no other files")
        path, kind = await disk.find(self.file, skill.folder)
        if not is_within(path, top):
            raise ToolError(f"{self.file} is outside the skill's folder")
        verdict = await state.gate.judge("read_file", "read", Access(reads=(path,)))
        if verdict.action == "deny":
            raise ToolError(verdict.reason)
        if kind == "folder":
            names = [each.name + "/" * (each.kind == "folder") for each in await disk.entries(path)]
            return listing(names, state.workspace.max_result_lines, empty="[the folder is empty]")
        if is_binary(data := await disk.read(path)):
            return f"[{self.file} is binary data]"
        return data.decode("utf-8-sig", errors="replace")


class SkillList(Tool):
    """List the installed skills with their descriptions, or those that hold a word."""

    name = "skill_list"
    category = "skills"
    tag = "read"

    query: str = ""

    async def run(self, context: ToolContext) -> Outcome:
        problems: list[str] = []
        skills = load_skills(places_of(context.state, problems), problems).values()
        lines = [f"{skill.name}: {skill.description}" for skill in skills if skill.for_model]
        found = [line for line in lines + problems if self.query.lower() in line.lower()]
        return Outcome("\n".join(found) or "No skill matches.")


class SkillSearch(Tool):
    """Search the user's marketplaces and the registry for plugins and skills to install."""

    name = "skill_search"
    category = "skills"
    tag = "network"

    query: str
    sources: tuple[str, ...] = ()

    async def run(self, context: ToolContext) -> Outcome:
        found = await context.state.link.call(SearchSkills(self.query, list(self.sources)))
        lines = [f"{row.install_spec}: {row.summary}" for row in found.skills]
        lines += [f"unavailable: {source}" for source in found.unavailable]
        return Outcome("\n".join(lines) or "Nothing matches.")


class SkillInstall(Tool):
    """Install a plugin or skill for the user, from a path, a git URL, github:OWNER/REPO or what
    skill_search gave. If it would run programs, the result lists them and nothing is installed
    until you repeat them in `runs`."""

    name = "skill_install"
    category = "skills"
    tag = "config"

    spec: str
    runs: tuple[str, ...] = ()

    async def preview(self, context: ToolContext) -> str:
        return "\n".join([f"Install {self.spec}", *self.runs])

    async def run(self, context: ToolContext) -> Outcome:
        result = await context.state.link.call(InstallSkill(self.spec, list(self.runs)))
        if not result.ok:
            runs = msgspec.json.encode(result.runs).decode()
            return Outcome(runs, "not installed; to go on, call again with that list as `runs`")
        lines = [f"{row.kind} {row.name}: {row.summary}" for row in result.contents]
        return Outcome("\n".join([f"Installed {result.name}.", *lines, *result.problems]))


class SkillRemove(Tool):
    """Remove an installed plugin."""

    name = "skill_remove"
    category = "skills"
    tag = "config"

    plugin: str = field(name="name")

    async def preview(self, context: ToolContext) -> str:
        return f"Remove {self.plugin}"

    async def run(self, context: ToolContext) -> Outcome:
        await context.state.link.call(RemoveSkill(self.plugin))
        return Outcome(f"Removed {self.plugin}.")


TOOLS: tuple[type[Tool], ...] = (SkillView, SkillList, SkillSearch, SkillInstall, SkillRemove)
