"""What each settings, hooks or MCP file of a project or of the user contributes and asks for."""

import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.home import Home, expand_home
from snowpea.config.permissions.rules import Hook, Rule
from snowpea.config.projects.folders import MCP_FILE, personal_folders, read_config
from snowpea.config.projects.trust import Trust, digest_of
from snowpea.config.settings.credentials import split_secrets
from snowpea.config.settings.misplaced import misplaced_in_project
from snowpea.config.settings.schema import ProjectSettings
from snowpea.config.settings.validation import folded, validate

_HOOK_FILES = ("hooks.json", "hooks/hooks.json")
_FILES = ("settings.json", "settings.local.json", *_HOOK_FILES)


class Layer(Struct, frozen=True):
    """A file or a part of one, or a mark of the home's, which is lifted by trusting it."""

    path: str
    settings: ProjectSettings = field(default_factory=ProjectSettings)
    wants: list[str] = []  # what it asks for that needs trust
    digest: str = ""  # of that, and of the file's place in the project
    trusted: bool = True
    ask: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    added_dirs: tuple[str, ...] = ()  # resolved
    disables_hooks: bool = False
    document: Document = {}  # of an `.mcp.json`: the very content that was judged


def project_layers(
    home: Home, root: str, folder: str, notices: list[str], user_home: str
) -> Iterator[Layer]:
    """Those of one folder, the weightiest last."""
    paths = [os.path.join(folder, MCP_FILE)]
    for name in (".claude", ".snowpea"):
        place = os.path.join(folder, name)
        if os.path.isdir(place) and os.path.realpath(place) not in personal_folders(
            home, user_home
        ):
            paths += [f"{place}/{file}" for file in _FILES]
    trust = Trust(home)
    for path in filter(os.path.lexists, paths):
        yield from read_layers(trust, root, path, _read(home, path, notices), notices, user_home)


def personal_layers(home: Home, root: str, notices: list[str], user_home: str) -> list[Layer]:
    layers, folders = [], personal_folders(home, user_home)
    for folder in folders:
        paths = [f"{folder}/{name}" for name in ("settings.json", *_HOOK_FILES)]
        for path in filter(os.path.lexists, paths):
            document = _read(home, path, notices)
            layers.append(
                _with_hooks(Hook(path, root, user_home, is_personal=True), document, notices)
            )
            if folder != home.path:
                layers.append(
                    _with_permissions(Layer(path), document, root, root, user_home, notices)
                )
    if any(os.path.isdir(f"{folder}/plugins") for folder in folders):
        layers += _plugin_layers(home, root, notices, user_home)
    return layers


def _plugin_layers(home: Home, root: str, notices: list[str], user_home: str) -> Iterator[Layer]:
    from snowpea.config.extensions.claude_plugins import active_plugins

    for plugin in active_plugins(home, user_home, root, notices):
        try:
            for path, events in plugin.configs("hooks"):
                origin = Hook(
                    path, root, user_home, tuple(plugin.variables.items()), is_personal=True
                )
                yield _with_hooks(origin, {"hooks": events}, notices)
        except ConfigError as error:
            notices.append(f"The hooks of the plugin {plugin.name} are skipped: {error}")


def read_layers(
    trust: Trust, root: str, path: str, document: Document, notices: list[str], user_home: str = "/"
) -> list[Layer]:
    """A file's hooks and its snowpea settings are trusted apart."""
    if os.path.basename(path) == MCP_FILE:
        from snowpea.config.mcp.entry import describe_servers

        layer = Layer(path, wants=describe_servers(document), document=document)
        return [judged(trust, root, layer, document)]
    folder, kind = os.path.split(os.path.dirname(path).removesuffix("/hooks"))
    layer = _with_hooks(Hook(path, folder, user_home), document, notices)
    is_settings = not path.endswith(_HOOK_FILES)
    if is_settings and kind == ".claude":
        layer = _with_permissions(layer, document, root, folder, user_home, notices)
    layers = [judged(trust, root, layer, script_marks(layer, root))]
    if is_settings and kind == ".snowpea":
        layers.append(judged(trust, root, _settings_layer(path, document, notices)))
    return layers


def script_marks(layer: Layer, root: str) -> list[str]:
    """Scripts elsewhere, such as installed programs, are not the project's to vouch for."""
    return [
        mark
        for hook in layer.hooks
        for name, mark in hook.scripts
        if os.path.join(hook.project, name).startswith(root)
    ]


def judged(trust: Trust, root: str, layer: Layer, *unshown: object) -> Layer:
    """With its digest and its trust, which is tied to its `wants` and to `unshown`."""
    digest = digest_of(root, layer.path, layer.wants, *unshown)
    return replace(layer, digest=digest, trusted=not layer.wants or trust.covers(root, digest))


def _read(home: Home, path: str, notices: list[str]) -> Document:
    """Settings may hold deny rules, so they cannot be skipped when broken. Other files can."""
    try:
        return read_config(home, path)
    except ConfigError as error:
        if os.path.basename(path).startswith("settings."):
            raise
        notices.append(f"{error}; the file is skipped")
        return {}


def _settings_layer(path: str, document: Document, notices: list[str]) -> Layer:
    settings = validate(path, document, ProjectSettings, notices)
    notices += misplaced_in_project(path, document)
    wants = [f"allow {rule}" for rule in settings.allowlist]
    if settings.default_mode == "auto":
        wants.insert(0, "auto mode")
    if settings.backend:
        shown = split_secrets({"backend": settings.backend})[0]["backend"]
        wants.append(f"backend {msgspec.json.encode(shown, order='sorted').decode()}")
    return Layer(path, settings, wants)


def _with_hooks(origin: Hook, document: Document, notices: list[str]) -> Layer:
    keys = {folded(key): value for key, value in document.items()}
    if keys.get("disableallhooks") is True:
        return Layer(origin.source, wants=["switch off all hooks"], disables_hooks=True)
    events = keys.get("hooks")
    if "hooks" not in keys and origin.source.endswith(_HOOK_FILES):
        events = {key: value for key, value in document.items() if key != "description"}
    if not events:
        return Layer(origin.source)
    from snowpea.config.permissions.hooks import read_hooks

    hooks = read_hooks(events, origin, notices)
    return Layer(origin.source, wants=list(map(str, hooks)), hooks=hooks)


def _with_permissions(
    layer: Layer, document: Document, root: str, folder: str, user_home: str, notices: list[str]
) -> Layer:
    """Relative paths start at `folder`."""
    from snowpea.config.permissions.claude_rules import read_permissions

    start = os.path.join(".", os.path.relpath(folder, root)).removesuffix("/.")
    found = read_permissions(layer.path, document, start, notices)
    settings = ProjectSettings(
        allowlist=found.allow, denylist=found.deny, default_mode="plan" if found.plans else None
    )
    wants, added = layer.wants + found.wants, []
    for written in found.directories:
        expanded = expand_home(written, user_home)
        named = os.path.normpath(os.path.join(folder, expanded.replace("\0", "")))
        target = os.path.realpath(named).encode(errors="replace").decode()
        wants.append(f"add the directory {written}" + f", a link to {target}" * (target != named))
        if os.path.isdir(target):
            added.append(target)
    return replace(
        layer, settings=settings, ask=tuple(found.ask), added_dirs=tuple(added), wants=wants
    )
