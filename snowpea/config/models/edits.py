"""Edits of the settings that concern vendors and profiles."""

from collections.abc import Collection

from msgspec import structs

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, merged, object_at
from snowpea.config.home import Home
from snowpea.config.projects.project import Project
from snowpea.config.settings.credentials import Credential, split_secrets
from snowpea.config.settings.editing import edit_home, edit_shared_settings
from snowpea.config.settings.schema import ProviderSettings, Settings
from snowpea.config.settings.snapshot import Snapshot
from snowpea.config.settings.validation import spelled_as_known, validate


def configure_vendor(home: Home, vendor_id: str, config: Document) -> None:
    patch, secrets = _as_patch(vendor_id, config)
    if not (secrets or patch["providers"][vendor_id].keys() & ProviderSettings.__struct_fields__):
        known = ", ".join(("api_key", *ProviderSettings.__struct_fields__))
        raise ConfigError(f"the config has none of these keys: {known}")

    def edit(old: Document) -> Document:
        document = merged(old, patch)
        document["providers"].setdefault("default", vendor_id)
        validate(home.settings, document, Settings, []).vendor(vendor_id)
        return document

    edit_home(home, edit, secrets)


def as_if_configured(snapshot: Snapshot, vendor_id: str, config: Document) -> Snapshot:
    patch, secrets = _as_patch(vendor_id, config)
    document = merged(spelled_as_known(snapshot.document, Settings), patch)
    settings = validate("the config", document, Settings, [])
    credentials = dict(snapshot.credentials)
    if key := secrets.get(vendor_id):
        credentials[vendor_id] = Credential(key, settings.provider(vendor_id).base_url)
    elif vendor_id in secrets:
        credentials.pop(vendor_id, None)
    return structs.replace(snapshot, settings=settings, credentials=credentials)


def remove_vendor(home: Home, vendor_id: str) -> None:
    def edit(document: Document) -> Document:
        settings = validate(home.settings, document, Settings, [])
        providers: Document = {vendor_id: None}
        if str(settings.providers.get("default")).strip().lower() == vendor_id:
            providers["default"] = None
        profiles = settings.models.profiles.items()
        its = [name for name, each in profiles if settings.vendor(each.provider).id == vendor_id]
        return _without_profiles(merged(document, {"providers": providers}), its)

    edit_home(home, edit, {vendor_id: None})


def remove_profile(home: Home, project: Project | None, name: str) -> None:
    """From the project's shared settings, or with no project from the home's."""

    def edit(document: Document) -> Document:
        if name not in object_at(document, "models", "profiles"):
            whose = "project's shared" if project else "home's"
            raise ConfigError(f"the {whose} settings have no profile {name[:100]!r}")
        return _without_profiles(document, [name])

    if project:
        edit_shared_settings(home, project, edit)
    else:
        edit_home(home, edit)


def _as_patch(vendor_id: str, config: Document) -> tuple[Document, dict[str, str | None]]:
    return split_secrets(spelled_as_known({"providers": {vendor_id: config}}, Settings))


def _without_profiles(document: Document, names: Collection[str]) -> Document:
    """Changes `document`, which has just been read."""
    models, profiles = object_at(document, "models"), object_at(document, "models", "profiles")
    for name in names:
        del profiles[name]
    assignments = (object_at(models, "agents"), object_at(document, "agents", "models"))
    references = [(models, "default"), *((object_at(profiles, n), "fallback") for n in profiles)]
    references += [(assigned, agent) for assigned in assignments for agent in assigned]
    for holder, key in references:
        if holder.get(key) in names:
            del holder[key]
    return document
