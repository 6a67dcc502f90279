"""Models, the theme, and every key of the home's and the project's settings files."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from PySide6.QtWidgets import QFrame, QWidget
from shiboken6 import isValid

from snowpea.client.connection import DaemonError
from snowpea.client.ui.words import short_path
from snowpea.config.settings.schema import ProjectSettings, Settings
from snowpea.desktop.host import Host
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.theme import THEMES
from snowpea.desktop.screens.base import Screen, group, item, nothing, spread
from snowpea.desktop.screens.vendors import vendor_groups
from snowpea.rpc.methods.settings import GetSettings, SetSettings, SettingsScope

EDITOR_WIDTH = 260
MOST_OPTIONS = 4
UNSET = "not set"

Path = tuple[str, ...]

_NAMED = {UNSET: None, "yes": True, "no": False}
_HINTS: dict[type, str] = {list: 'None yet; as JSON: ["…"]', dict: 'None yet; as JSON: {"…": …}'}
_UNITS = {" sec": " (seconds)", " mi b": " (MiB)", " percent": " (%)", " chars": " (characters)"}


class Key(NamedTuple):
    path: Path
    value: Any
    options: tuple[str, ...] = ()  # the values that it may have, if they are few

    @property
    def name(self) -> str:
        return ".".join(self.path)


class SettingsScreen(Screen):
    def __init__(self, host: Host) -> None:
        self.tabs = w.Segments(("models", "general", "project"), "models", self.reload)
        self.search = w.search_field("Search settings")
        tools = (self.tabs, w.STRETCH, self.search)
        super().__init__(host, "Settings", "The terminal and this window share them.", *tools)
        self.search.setFixedWidth(EDITOR_WIDTH)
        self.search.textChanged.connect(self.reload)

    async def load(self) -> None:
        tab, query = self.tabs.text(), self.search.text().strip().lower()
        self.search.setVisible(tab != "models")
        if tab == "models":
            return self.fill(*await vendor_groups(self))
        scope: SettingsScope = "project" if tab == "project" else "global"
        settings = (await self.host.call(GetSettings(scope, self.host.workdir))).settings
        sections: dict[str, list[QWidget]] = {}
        for key in _keys(ProjectSettings if scope == "project" else Settings, settings):
            if query in f"{key.name} {_title(key.path[-1])}".lower():
                title = _title(key.path[0]) if key.path[1:] else "General"
                sections.setdefault(title, []).append(Setting(self.host, scope, key))
        groups = [self._appearance()] if scope == "global" and query in "theme" else []
        if scope == "project" and sections:
            groups.append(w.Line(f"These hold in {short_path(self.host.workdir)}.", "muted"))
        titles = sorted(sections, key="General".__ne__)
        groups += [group(title, sections[title]) for title in titles]
        self.fill(*groups or [nothing("search", "No setting matches")])

    def _appearance(self) -> QWidget:
        chosen = self.host.preference("theme") or "system"
        themes = w.Segments(THEMES, chosen, lambda: self.host.theme_wanted.emit(themes.text()))
        return group("Appearance", [item("Theme", tools=[themes])])


class Setting(QFrame):
    """Saved as soon as it is edited. An empty box brings the default back."""

    def __init__(self, host: Host, scope: SettingsScope, key: Key) -> None:
        super().__init__()
        path, value, options = key
        self._host, self._scope, self._key, self._value = host, scope, key, value
        self._workdir = host.workdir
        self._note = w.Label(key.name, "code", wraps=True)
        if options:
            chosen = next((name for name, each in _NAMED.items() if each is value), value)
            tabs = w.Segments(options, chosen, lambda: self._choose(tabs.text()))
            editor: QWidget = tabs
        else:
            editor = self._box = w.field(_HINTS.get(type(value), "Not set"), _written(value))
            self._box.setFixedWidth(EDITOR_WIDTH)
            self._box.editingFinished.connect(self._take_text)
        editor.setAccessibleName(key.name)
        texts = w.column(w.Line(_title(path[-1]), "strong"), self._note, gap=2)
        self.setLayout(w.row(spread(texts, editor)))

    def _choose(self, option: str) -> None:
        self._host.spawn(self._save(_NAMED.get(option, option)))

    def _take_text(self) -> None:
        if (text := self._box.text().strip()) != _written(self._value):
            self._host.spawn(self._save(_read(text, self._value)))

    async def _save(self, value: Any) -> None:
        patch = _replacing(self._value, value)
        for name in reversed(self._key.path):
            patch = {name: patch}
        note, role = f"{self._key.name} · saved", "code"
        try:
            await self._host.call(SetSettings(patch, self._scope, self._workdir))
            self._value = value
        except DaemonError as error:
            note, role = f"Not saved: {error}", "danger"
            if not (isValid(self) and self.isVisible()):
                raise
        if isValid(self):  # leaving the box may have left the page too
            self._note.set(note, role)


def _keys(schema: type, values: dict[str, Any], above: Path = ()) -> Iterator[Key]:
    for field in msgspec.structs.fields(schema):
        path, value, kind = (*above, field.encode_name), values.get(field.encode_name), field.type
        is_optional = get_args(kind)[1:] == (type(None),)
        kind = get_args(kind)[0] if is_optional else kind
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
            yield from _keys(kind, value or {}, path)
        elif kind is bool:
            yield Key(path, value, (UNSET,) * is_optional + ("yes", "no"))
        elif get_origin(kind) is Literal and len(get_args(kind)) <= MOST_OPTIONS:
            yield Key(path, value, (UNSET,) * is_optional + get_args(kind))
        elif path != ("providers",):  # the first tab has those
            yield Key(path, value)


def _title(key: str) -> str:
    words = re.sub(r"_|(?=[A-Z])", " ", key).lower()
    for suffix, unit in _UNITS.items():
        words = re.sub(f"{suffix}$", unit, words)
    return re.sub(r"\b(mcp|url|stt|tts)\b|^.", lambda found: found[0].upper(), words)


def _written(value: Any) -> str:
    if value in (None, [], {}) or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")


def _read(text: str, before: Any) -> Any:
    """What is not JSON is sent as text, and the daemon says if that will not do."""
    try:
        return (text or None) if isinstance(before, str) else msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text or None


def _replacing(old: Any, new: Any) -> Any:
    """The daemon merges objects, so a key that is gone has to be named."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _replacing(old.get(key), new.get(key)) for key in old | new}
    return new
