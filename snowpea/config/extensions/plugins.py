"""The installed plugins: each is a folder, or a link to one, in the home's `plugins/`."""

import os

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, read_document
from snowpea.config.home import Home
from snowpea.config.paths import is_within

MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")
MARKETPLACE_FILE = ".claude-plugin/marketplace.json"
OWN_KEY = "snowpea"  # in an installed copy's manifest: what we noted as we installed it
COMPONENTS = ("skills", "commands", "agents", "hooks", "mcpServers")
CONFIG_FILES = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}


class Plugin(Struct, frozen=True):
    name: str
    root: str  # resolved; an update changes it
    data: str  # a folder that outlasts updates
    manifest: Document

    @property
    def origin(self) -> str | None:
        """What it was installed from. None for one put there by hand, or Claude Code's."""
        return self._noted.get("source")

    @property
    def has_only_listed_skills(self) -> bool:
        return bool(self._noted.get("onlyListedSkills"))

    @property
    def _noted(self) -> Document:
        return noted if isinstance(noted := self.manifest.get(OWN_KEY), dict) else {}

    @property
    def variables(self) -> dict[str, str]:
        """What its files may use as `${NAME}`, and its programs find in their environment."""
        return {
            "CLAUDE_PLUGIN_ROOT": self.root,
            "SNOWPEA_PLUGIN_ROOT": self.root,
            "CLAUDE_PLUGIN_DATA": self.data,
        }

    def paths(self, key: str) -> list[str]:
        """The files and folders that the manifest names under this key."""
        return [
            inside(self.root, each) for each in listed(self.manifest, key) if isinstance(each, str)
        ]

    def configs(self, key: str) -> list[tuple[str, Document]]:
        """Its `hooks` or `mcpServers`: each file's path, and what that file has under the key."""
        paths = dict.fromkeys([inside(self.root, CONFIG_FILES[key]), *self.paths(key)])
        found = [(path, read_document(path)) for path in paths]
        found += [
            (manifest_path(self.root), each)
            for each in listed(self.manifest, key)
            if isinstance(each, dict)
        ]
        configs = [(path, document.get(key, document)) for path, document in found if document]
        for path, config in configs:
            if not isinstance(config, dict):
                raise ConfigError(f"{path}: `{key}` must be an object")
        return configs


def listed(manifest: Document, key: str) -> list[object]:
    """A manifest may give one thing in place of a list."""
    value = manifest.get(key) or []
    return value if isinstance(value, list) else [value]


def with_entry(own: Document, entry: Document, source: str | None, *, is_at_top: bool) -> Document:
    """A plugin's manifest with what its marketplace adds, and our note of where it is from."""
    described = {key: entry[key] for key in ("description", "version") if key in entry}
    manifest = described | own | ({"name": entry["name"]} if entry else {})
    for key in COMPONENTS:
        if key in entry:
            manifest[key] = listed(own, key) + listed(entry, key)
    # Several entries may share one repository's `skills/`, and each takes those that it lists.
    shares_skills = "skills" in entry and is_at_top
    return manifest | {OWN_KEY: {"source": source, "onlyListedSkills": shares_skills}}


def data_folder(home: Home, name: str) -> str:
    return f"{home.path}/plugin-data/{name}"


def plugins_folder(home: Home) -> str:
    return f"{home.path}/plugins"


def installed_plugins(home: Home, notices: list[str]) -> list[Plugin]:
    """One whose manifest is broken is left out, and joins `notices`."""
    plugins = []
    for name in visible_names(folder := plugins_folder(home)):
        if os.path.isdir(root := f"{folder}/{name}"):
            try:
                plugins.append(read_plugin(home, name, root))
            except ConfigError as error:
                notices.append(f"The plugin {name} is skipped: {error}")
    return plugins


def read_plugin(home: Home, name: str, folder: str) -> Plugin:
    root = os.path.realpath(folder)
    return Plugin(name, root, data_folder(home, name), read_document(manifest_path(root)))


def manifest_path(root: str) -> str:
    paths = [f"{root}/{name}" for name in MANIFESTS]
    return next(filter(os.path.exists, paths), paths[0])


def inside(root: str, path: str) -> str:
    """Resolve a path that a manifest gives, which may not lead out of `root`."""
    relative = path.removeprefix("${CLAUDE_PLUGIN_ROOT}/").replace("\0", "")
    resolved = os.path.realpath(os.path.join(root, relative))
    if not is_within(resolved, root):
        raise ConfigError(f"the path {path!r} leads outside {root}")
    return resolved


def visible_names(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return []
