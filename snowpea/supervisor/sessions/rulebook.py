"""Listing, adding and removing allow and deny rules, wherever each is kept."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from snowpea.config.files import Document
from snowpea.config.permissions.rules import Rule
from snowpea.config.projects.folders import SETTINGS_FILES
from snowpea.config.settings import editing
from snowpea.config.settings.schema import RuleSettings
from snowpea.config.settings.validation import validate
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.permissions import RuleScope
from snowpea.rpc.notifications import SettingsChanged
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

ListName = Literal["allowlist", "denylist"]


class Entry(NamedTuple):
    rule: Rule
    scope: RuleScope
    place: str  # a settings file, or a session's id

    def id_in(self, name: ListName) -> str:
        return self.rule.id_in(f"{name} {self.place}")


async def entries(daemon: "Daemon", name: ListName, session: Session | None) -> list[Entry]:
    found = []
    if session:
        found += [Entry(rule, "session", session.id) for rule in getattr(session.record, name)]
        project = await daemon.configuration.project_of(session)
        for layer in project.personal:
            found += [Entry(rule, "always", layer.path) for rule in getattr(layer.settings, name)]
        for layer in project.layers:
            if layer.trusted or name == "denylist":
                found += [
                    Entry(rule, "project", layer.path) for rule in getattr(layer.settings, name)
                ]
    else:
        await daemon.configuration.reload()
    rules = getattr(daemon.settings, name)
    return found + [Entry(rule, "always", daemon.home.settings) for rule in rules]


async def add(
    daemon: "Daemon", name: ListName, rule: Rule, scope: RuleScope, session: Session | None
) -> Entry:
    if scope == "always":
        place = daemon.home.settings
    elif session is None:
        raise RpcError("invalid_params", f"a {scope} rule needs a session; give a sessionId")
    elif scope == "session":
        place = session.id
    elif name == "allowlist":
        place = editing.file_for_allow_rules(await daemon.configuration.project_of(session))
    else:
        place = f"{session.root}/{SETTINGS_FILES[0]}"
    entry = Entry(rule, scope, place)
    await _set(daemon, name, entry, session, present=True)
    return entry


async def remove(daemon: "Daemon", name: ListName, rule_id: str, session: Session | None) -> None:
    for entry in await entries(daemon, name, session):
        if entry.id_in(name) == rule_id:
            if entry.scope != "session" and not entry.place.endswith(
                (daemon.home.settings, *SETTINGS_FILES)
            ):
                raise RpcError(
                    "invalid_params", f"snowpea never edits {entry.place}; do so yourself"
                )
            return await _set(daemon, name, entry, session, present=False)
    raise RpcError("not_found", f"no rule has the id {rule_id[:100]!r}")


async def _set(
    daemon: "Daemon", name: ListName, entry: Entry, session: Session | None, *, present: bool
) -> None:
    def edit(document: Document) -> Document:
        rules = getattr(validate(entry.place, document, RuleSettings, []), name)
        if present and entry.rule in rules:
            return document
        pairs = zip(document.get(name, []), rules, strict=True)
        kept = [written for written, rule in pairs if rule != entry.rule]
        new = {"pattern": entry.rule.pattern, "target": entry.rule.target}
        return document | {name: [*kept, new] if present else kept}

    configuration = daemon.configuration
    if entry.scope == "always":
        return await configuration.change(lambda: editing.edit_home(daemon.home, edit), entry.rule)
    assert session
    if entry.scope == "session":
        kept = tuple(rule for rule in getattr(session.record, name) if rule != entry.rule)
        setattr(session.record, name, (*kept, entry.rule) if present else kept)
        session.save()
        session.share_policy()
        return await daemon.database.flush()
    project = await configuration.project_of(session)
    await configuration.change(
        lambda: editing.edit_project(daemon.home, project, entry.place, edit), entry.rule
    )
    daemon.broadcast(SettingsChanged("project", [name]))
