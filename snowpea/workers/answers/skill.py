"""The supervisor has filled in each call's `workdir` and `env`."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.places import search_order
from snowpea.config.home import Home
from snowpea.config.projects.folders import existing_directory, find_root
from snowpea.rpc.link import Link
from snowpea.rpc.methods import skill
from snowpea.rpc.methods.base import Ok
from snowpea.workers.extensions.inventory import rows_in

if TYPE_CHECKING:
    from snowpea.workers.extensions.plugins.installing import Installer


async def on_list(home: Home, link: Link, params: skill.ListSkills) -> skill.SkillList:
    user_home, problems = (params.env or {}).get("HOME", "/"), list[str]()
    workdir = params.workdir and existing_directory(params.workdir)
    root = workdir and find_root(workdir, user_home)
    rows = rows_in(search_order(home, user_home, root, workdir, problems), problems)
    return skill.SkillList(
        rows, [problem.encode(errors="replace").decode() for problem in problems]
    )


async def on_search(home: Home, link: Link, params: skill.SearchSkills) -> skill.SearchResults:
    with _installer(home, params) as installer:
        return await installer.marketplaces.search(params.query, params.sources)


async def on_install(home: Home, link: Link, params: skill.InstallSkill) -> skill.Installation:
    with _installer(home, params) as installer:
        return await installer.install(params.source, params.workdir, params.approved_runs)


async def on_update(home: Home, link: Link, params: skill.UpdateSkill) -> skill.Installation:
    with _installer(home, params) as installer:
        return await installer.update(params.name, params.approved_runs)


async def on_remove(home: Home, link: Link, params: skill.RemoveSkill) -> Ok:
    with _installer(home, params) as installer:
        await installer.remove(params.name)
    return Ok()


async def on_sources(
    home: Home, link: Link, params: skill.ListSources | skill.AddSource | skill.RemoveSource
) -> skill.Sources:
    with _installer(home, params) as installer:
        if isinstance(params, skill.AddSource):
            await installer.marketplaces.add(params.source, params.workdir, params.name)
        elif isinstance(params, skill.RemoveSource):
            installer.marketplaces.remove(params.name)
        return skill.Sources(installer.marketplaces.sources())


@contextlib.contextmanager
def _installer(home: Home, params: skill.SkillMethod[Any]) -> Iterator["Installer"]:
    from snowpea.workers.extensions.plugins.installing import Installer

    try:
        with tempfile.TemporaryDirectory(prefix="snowpea-plugin-") as scratch:
            yield Installer(home, params.env or {}, scratch)
    except OSError as error:
        raise ConfigError(f"{error.filename or 'the plugin'}: {error.strerror}") from None
