"""What is installed, as rows for people to read."""

import os

from snowpea.config.extensions.agents import load_agents
from snowpea.config.extensions.front_matter import one_line
from snowpea.config.extensions.places import Place
from snowpea.config.extensions.plugins import COMPONENTS, Plugin
from snowpea.config.extensions.skills import load_skills
from snowpea.config.extensions.trust import hooks_of
from snowpea.config.files import Document
from snowpea.config.mcp.entry import describe_servers
from snowpea.config.permissions.hooks import read_hooks
from snowpea.config.permissions.rules import Hook
from snowpea.rpc.methods.skill import Installation, SkillRow


def rows_in(places: list[Place], problems: list[str]) -> list[SkillRow]:
    rows = [
        SkillRow(
            skill.name,
            "skill" if skill.has_folder else "command",
            skill.description,
            skill.place.source,
            path=skill.path,
            usage=skill.argument_hint if skill.for_user else None,
        )
        for skill in load_skills(places, problems).values()
    ]
    rows += (
        SkillRow(agent.name, "agent", agent.description, agent.source, path=agent.path)
        for agent in load_agents(places, problems).values()
    )
    for place in places:
        if plugin := place.plugin:
            row = described(plugin.name, plugin.manifest, place.source, plugin.origin)
            row.path = plugin.root
            rows.append(row)
    for row in rows:
        row.id = row.name
    return rows


def described(name: str, manifest: Document, source: str, spec: str | None) -> SkillRow:
    """A plugin, by its manifest or its marketplace's entry."""
    summary, version = (one_line(str(manifest.get(k) or "")) for k in ("description", "version"))
    return SkillRow(
        one_line(name), "plugin", summary, source, install_spec=spec, version=version or None
    )


def inspect_plugin(plugin: Plugin) -> Installation:
    """Raises ConfigError if what it would run cannot be told."""
    places = [Place.of(plugin)]
    named = [path for key in COMPONENTS for path in plugin.paths(key)]
    problems = [f"{path} is listed, but missing" for path in named if not os.path.exists(path)]
    *contents, itself = rows_in(places, problems)
    runs = [
        str(hook)
        for path, events in plugin.configs("hooks")
        for hook in read_hooks(events, Hook(path, plugin.root), problems)
    ]
    for _, servers in plugin.configs("mcpServers"):
        runs += describe_servers({"mcpServers": servers})
    for skill in load_skills(places, []).values():
        runs += (*skill.wants, *map(str, hooks_of(skill, plugin.root, "/", problems)))
    problems = [problem.replace(f"{plugin.root}/", "") for problem in problems]
    return Installation(False, plugin.name, itself.version, contents, runs, problems)
