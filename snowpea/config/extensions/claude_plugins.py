"""The plugins that Claude Code has installed and enabled, which are used where they lie."""

import os
import re

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.plugins import (
    MARKETPLACE_FILE,
    Plugin,
    installed_plugins,
    listed,
    read_plugin,
    with_entry,
)
from snowpea.config.files import Document, read_document
from snowpea.config.home import Home
from snowpea.config.projects.folders import claude_home, read_config
from snowpea.config.projects.trust import identity_of


class _Install(Struct, rename="camel"):
    install_path: str
    project_path: str | None = None  # unless it is for all projects


class _Record(Struct):
    plugins: dict[str, list[_Install] | _Install] = {}  # by NAME@MARKETPLACE; once, not in lists


def active_plugins(
    home: Home, user_home: str, root: str | None, notices: list[str]
) -> list[Plugin]:
    """Claude Code's and our own. Of two with one name, ours counts."""
    theirs: list[Plugin] = []
    if folder := claude_home(home, user_home):
        try:
            theirs = _enabled_plugins(home, folder, root, notices)
        except ConfigError as error:
            notices.append(f"Claude Code's plugins are skipped: {error}")
    every = (*theirs, *installed_plugins(home, notices))
    return list({plugin.name.lower(): plugin for plugin in every}.values())


def _enabled_plugins(home: Home, folder: str, root: str | None, notices: list[str]) -> list[Plugin]:
    path = f"{folder}/plugins/installed_plugins.json"
    if not os.path.exists(path):
        return []
    try:
        record = msgspec.convert(read_document(path), _Record)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}") from None
    for_all = _enabled_in(home, f"{folder}/settings.json") if record.plugins else set()

    def is_enabled(key: str, project: str | None) -> bool:
        """A project, trusted or not, has a say only in what the user installed for it."""
        if project is None:
            return key in for_all
        tops = (f"{root}/", f"{identity_of(root)}/") if root else ()
        files = (f"{project}/.claude/settings{kind}.json" for kind in ("", ".local"))
        return f"{project}/".startswith(tops) and key in _enabled_in(home, *files)

    plugins = []
    for key, installs in record.plugins.items():
        for install in installs if isinstance(installs, list) else [installs]:
            try:
                if is_enabled(key, install.project_path):
                    plugins.append(_read(home, folder, key, install.install_path))
            except ConfigError as error:
                notices.append(f"Claude Code's plugin {key} is skipped: {error}")
    return plugins


def _enabled_in(home: Home, *paths: str) -> set[str]:
    switches: Document = {}
    for path in paths:
        if isinstance(found := read_config(home, path).get("enabledPlugins"), dict):
            switches |= found
    return {key for key, is_on in switches.items() if is_on}


def _read(home: Home, folder: str, key: str, root: str) -> Plugin:
    if not os.path.isdir(root):
        raise ConfigError(f"its folder {root} is missing")
    plugin = read_plugin(home, key.partition("@")[0], root)
    if not plugin.manifest:  # then it may be one of several that share a marketplace's files
        for entry in listed(read_document(f"{root}/{MARKETPLACE_FILE}"), "plugins"):
            if isinstance(entry, dict) and entry.get("name") == plugin.name:
                plugin = replace(plugin, manifest=with_entry({}, entry, None, is_at_top=True))
    return replace(plugin, data=f"{folder}/plugins/data/{re.sub('[^A-Za-z0-9_-]', '-', key)}")
