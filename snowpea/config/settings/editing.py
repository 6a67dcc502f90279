"""Changing settings files. Only the supervisor does this, one change at a time."""

import copy
import os
from collections.abc import Callable

from msgspec import structs

from snowpea.config.errors import ConfigError
from snowpea.config.files import (
    Document,
    check_savable,
    merged,
    object_at,
    read_document,
    write_atomically,
    write_document,
)
from snowpea.config.home import Home
from snowpea.config.models.routing import routing_of
from snowpea.config.paths import is_within
from snowpea.config.projects.folders import MCP_FILE, SETTINGS_FILES
from snowpea.config.projects.layers import read_layers
from snowpea.config.projects.project import Project
from snowpea.config.projects.trust import Trust, grant_trust
from snowpea.config.settings.credentials import split_secrets
from snowpea.config.settings.schema import ProjectSettings, ProviderSettings, Settings
from snowpea.config.settings.snapshot import checked_url, load_snapshot
from snowpea.config.settings.validation import spelled_as_known, validate

Edit = Callable[[Document], Document]


def patch_home(home: Home, patch: Document) -> None:
    check_savable("the settings", patch)
    plain, secrets = split_secrets(spelled_as_known(patch, Settings))
    edit_home(home, lambda document: merged(document, plain), secrets)


def edit_home(home: Home, edit: Edit, secrets: dict[str, str | None] | None = None) -> None:
    """New secrets, and any that were written into the settings, go to the credentials."""
    old, stray_secrets = split_secrets(spelled_as_known(read_document(home.settings), Settings))
    document = edit(old)
    check_savable("the settings", document)
    settings = validate(home.settings, document, Settings, [])
    default = settings.providers.get("default")
    if default != object_at(old, "providers").get("default"):
        settings.vendor(str(default or "local"))
    for saved in settings.providers.values():
        if isinstance(saved, ProviderSettings) and saved.base_url:
            checked_url(saved.base_url)
    stray = _credentials(old, settings, {k: v for k, v in stray_secrets.items() if v})
    new = _credentials(document, settings, secrets or {})
    if stray or new:
        write_document(home.credentials, merged(read_document(home.credentials), stray | new))
    write_document(home.settings, document)


def edit_project(home: Home, project: Project, path: str, edit: Edit) -> None:
    """What the user changes in a trusted file stays trusted; an untrusted file gains nothing."""
    folder = os.path.realpath(os.path.dirname(path))
    if folder == home.path:
        raise ConfigError(f"{project.root} can have no project settings: it holds the snowpea home")
    if not is_within(os.path.realpath(path), project.root):
        raise ConfigError(f"{path} is a link that leads out of the project")
    old = read_document(path)
    trust = Trust(home)
    before = read_layers(trust, project.root, path, old, [])
    document = edit(old if path.endswith(MCP_FILE) else spelled_as_known(old, ProjectSettings))
    check_savable(path, document)
    after = read_layers(trust, project.root, path, document, [])
    pairs = zip(before, after, strict=True)
    if digests := [now.digest for was, now in pairs if was.trusted and not now.trusted]:
        grant_trust(home, project.root, digests)
    write_document(path, document, 0o644)
    if path.endswith(".local.json") and not os.path.lexists(ignore := f"{folder}/.gitignore"):
        write_atomically(ignore, "settings.local.json\n", 0o644)


def patch_project(home: Home, project: Project, patch: Document) -> None:
    check_savable("the settings", patch)
    if secrets := split_secrets(patch)[1]:
        raise ConfigError(f"project settings cannot hold secrets ({', '.join(secrets)})")
    patch = spelled_as_known(patch, ProjectSettings)
    edit_shared_settings(home, project, lambda document: merged(document, patch))


def edit_shared_settings(home: Home, project: Project, edit: Edit) -> None:
    """Edit the file at the project's root. A change to its models must name what exists."""
    path = os.path.join(project.root, SETTINGS_FILES[0])

    def checked(old: Document) -> Document:
        document = edit(copy.deepcopy(old))
        if document.get("models") != old.get("models"):
            edited = read_layers(Trust(home), project.root, path, document, [])
            layers = [*edited, *(other for other in project.layers if other.path != path)]
            routing_of(load_snapshot(home).settings, structs.replace(project, layers=layers))
        return document

    edit_project(home, project, path, checked)


def file_for_allow_rules(project: Project) -> str:
    """A file at the project's root in which a new rule would count, without trusting others."""
    untrusted = {layer.path for layer in project.layers if not (layer.trusted or layer.hooks)}
    for name in SETTINGS_FILES:
        path = os.path.join(project.root, name)
        if path not in untrusted:
            return path
    raise ConfigError("this project's settings are not trusted; see them with `snowpea trust`")


def _credentials(
    document: Document, settings: Settings, secrets: dict[str, str | None]
) -> Document:
    """The key of a vendor, or of the media server, is bound to its URL in `document`."""
    entries: Document = dict(secrets)
    for name in settings.vendor_ids():
        if token := secrets.get(name):
            url = object_at(document, "providers", name).get("base_url")
            url = checked_url(url or settings.vendor(name).base_url)
            entries[name] = {"token": token, "baseUrl": url}
    for name, token in secrets.items():
        if token and name.rpartition(".")[0] == "media.mcp":
            entries[name] = {"token": token, "baseUrl": settings.media.mcp.url}
    return entries
