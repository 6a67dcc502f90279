"""Finds the servers of the settings, plugins, Claude Code, home and project. Later ones win."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.claude_plugins import active_plugins
from snowpea.config.extensions.plugins import Plugin
from snowpea.config.files import Document, read_document
from snowpea.config.home import Home
from snowpea.config.mcp import vault
from snowpea.config.mcp.claude import claude_entries
from snowpea.config.mcp.entry import Entry, entries_in, parse_entry
from snowpea.config.mcp.launch import Launch, Origin, Surroundings, prepare_launch
from snowpea.config.mcp.names import legal
from snowpea.config.mcp.server import Server
from snowpea.config.projects.folders import MCP_FILE, claude_state_file
from snowpea.config.projects.project import Project
from snowpea.config.settings.snapshot import Snapshot

UNTRUSTED = "its file is not trusted; run `snowpea trust`"


class Sources(Struct, frozen=True):
    home: Home
    snapshot: Snapshot
    project: Project | None
    around: Surroundings
    trust: bool  # for this run
    notices: list[str] = []  # of files that could not be read

    @property
    def global_file(self) -> str:
        return f"{self.home.path}/{MCP_FILE}"

    def servers(self) -> list[Server]:
        """Each that is written anywhere, even if a later one takes its name."""
        for_all, for_this_project = self._of_claude()
        return [
            *self._of_settings(),
            *self._of_plugins(),
            *for_all,
            *self._of_home(),
            *self._of_project(),
            *for_this_project,
        ]

    @property
    def _root(self) -> str | None:
        return self.project.root if self.project else None

    @property
    def _user_home(self) -> str:
        return self.around.env.get("HOME", "/")

    def launch(self, origin: Origin, entry: Entry, plugin: Plugin | None = None) -> Launch:
        around = self.around
        if plugin:
            around = replace(around, env=around.env | plugin.variables)
        elif origin.scope == "project":
            around = replace(around, root=os.path.dirname(origin.path))
        stored = vault.variables(self.snapshot.credentials, self.owner(origin), entry)
        return prepare_launch(origin, entry, around, stored)

    def owner(self, origin: Origin) -> str:
        return vault.owner(origin, self._root)

    def _of_settings(self) -> Iterator[Server]:
        for name, written in self.snapshot.settings.mcp.servers.items():
            whole = vault.with_secrets_of_settings(self.snapshot.credentials, name, written)
            yield self._server(Origin(legal(name), "settings", self.home.settings), whole)

    def _of_plugins(self) -> Iterator[Server]:
        for plugin in active_plugins(self.home, self._user_home, self._root, []):
            try:
                configs = plugin.configs("mcpServers")
            except ConfigError as error:
                self.notices.append(f"The servers of the plugin {plugin.name} are skipped: {error}")
                continue
            for path, entries in configs:
                for name, written in entries.items():
                    origin = Origin(legal(f"plugin_{plugin.name}_{name}"), "plugin", path)
                    yield self._server(origin, written, plugin)

    def _of_claude(self) -> tuple[list[Server], list[Server]]:
        if path := claude_state_file(self.home, self._user_home):
            try:
                for_all, here = claude_entries(path, self._root)
                return self._named("claude", path, for_all), self._named("claude", path, here)
            except ConfigError as error:
                self.notices.append(f"{error}; its MCP servers are skipped")
        return [], []

    def _of_home(self) -> Iterator[Server]:
        try:
            yield from self._of_file("global", self.global_file, read_document(self.global_file))
        except ConfigError as error:
            self.notices.append(f"{error}; the file is skipped")

    def _of_project(self) -> Iterator[Server]:
        for layer in self.project.mcp_layers if self.project else ():
            try:
                servers = self._of_file("project", layer.path, layer.document)
            except ConfigError as error:
                self.notices.append(f"{error}; the file is skipped")
                continue
            if not (layer.trusted or self.trust):
                servers = [replace(s, launch=None, error=UNTRUSTED, trusted=False) for s in servers]
            yield from servers

    def _of_file(self, scope: str, path: str, document: Document) -> list[Server]:
        return self._named(scope, path, entries_in(path, document))

    def _named(self, scope: str, path: str, entries: dict[str, Any]) -> list[Server]:
        return [self._server(Origin(legal(k), scope, path), each) for k, each in entries.items()]

    def _server(self, origin: Origin, written: Any, plugin: Plugin | None = None) -> Server:
        tags = self.snapshot.settings.mcp.permissions
        server = Server(origin, tags, plugin=plugin.name if plugin else None)
        try:
            server.entry = parse_entry(origin.path, written, server.warnings)
            server.launch = self.launch(origin, server.entry, plugin)
            server.warnings += server.launch.warnings
        except ConfigError as error:
            server.error = str(error)
        return server


def in_force(servers: list[Server]) -> list[Server]:
    """An untrusted server takes no other's place."""
    last = {(each.name, each.trusted): each for each in servers}
    return sorted(last.values(), key=lambda each: each.name)
