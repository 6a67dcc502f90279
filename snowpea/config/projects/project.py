"""Finding a project and its settings, and deciding which of them are trusted."""

import hashlib
import os

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, write_atomically
from snowpea.config.home import Home
from snowpea.config.permissions.rules import Mode
from snowpea.config.projects.folders import MCP_FILE, folders_down
from snowpea.config.projects.layers import Layer, personal_layers, project_layers
from snowpea.config.projects.trust import CONTAINED


class Project(Struct, frozen=True):
    root: str
    layers: list[Layer]  # the nearest last
    was_contained: bool = False  # by default, and now its settings say otherwise
    personal: list[Layer] = []  # the user's own hooks and Claude Code rules, which need no trust

    @property
    def mcp_layers(self) -> list[Layer]:
        return [layer for layer in self.layers if os.path.basename(layer.path) == MCP_FILE]

    def default_mode(self, trust: bool) -> Mode:
        for layer in reversed(self.layers):
            mode = layer.settings.default_mode
            if mode and (mode != "auto" or layer.trusted or trust):
                return mode
        return "accept"

    @property
    def backend_layer(self) -> Layer | None:
        return next((layer for layer in reversed(self.layers) if layer.settings.backend), None)

    def default_backend(self, trust: bool) -> Document | None:
        """None for local. A project that asks for isolation must never run on the host instead."""
        layer = self.backend_layer
        if layer is None or (kind := layer.settings.backend_kind) == "local":
            self._check_local(trust)
            return None
        from snowpea.config.integrations.backends import parse_choice

        try:
            choice = parse_choice(layer.settings.backend or kind)
        except ConfigError as error:
            raise ConfigError(f"{layer.path}: {error}") from None
        if choice.password:
            raise ConfigError(
                f"{layer.path} cannot hold a password; remove it, and give it once to /backend"
                " or `snowpea setup backend`"
            )
        _require_trust(layer, trust)
        return choice.document

    def _check_local(self, trust: bool) -> None:
        if self.was_contained:  # --trust would trust what the container wrote
            raise ConfigError(
                "this project ran in docker, and its settings, which the container could write,"
                " no longer ask for that. Restore them, or agree to run on this machine:"
                " `snowpea trust`, or --backend local for one session"
            )
        overrides = any(layer.settings.backend_kind != "local" for layer in self.layers)
        if overrides and (layer := self.backend_layer):
            _require_trust(layer, trust)

    def skipped(self) -> list[str]:
        return [
            f"{layer.path} is not trusted, so this is skipped: {_brief(layer.wants)}."
            " Trust it with `snowpea trust`, or --trust for one run."
            for layer in self.layers
            if not layer.trusted
        ]


def _require_trust(layer: Layer, trust: bool) -> None:
    if not (layer.trusted or trust):
        raise ConfigError(
            f"{layer.path} asks for the {layer.settings.backend_kind} backend, which needs trust:"
            " `snowpea trust`, or --trust for one run"
        )


def load_project(
    home: Home, root: str, workdir: str, notices: list[str], user_home: str = "/"
) -> Project:
    layers = [
        layer
        for folder in folders_down(root, workdir)
        for layer in project_layers(home, root, folder, notices, user_home)
    ]
    personal = personal_layers(home, root, notices, user_home)
    project = Project(root, layers, personal=personal)
    if (layer := project.backend_layer) and layer.settings.backend_kind != "local":
        return project
    marks = _marks(home, workdir)
    return Project(root, marks + layers, bool(marks), personal)


def mark_contained(home: Home, root: str, workdir: str) -> None:
    """Before a container can rewrite the settings that ask for it, note that they did."""
    layer = load_project(home, root, workdir, []).backend_layer
    if layer and layer.settings.backend_kind == "docker":
        folder = os.path.dirname(os.path.dirname(layer.path))
        write_atomically(f"{home.path}/{CONTAINED}/{_mark_name(folder)}", "")


def _marks(home: Home, workdir: str) -> list[Layer]:
    """They go by folder, since a container can also move a project's root, by making a `.git`."""
    if not os.path.isdir(marks := f"{home.path}/{CONTAINED}"):
        return []
    return [
        Layer(folder, wants=["the local backend in place of docker"], digest=name, trusted=False)
        for folder in folders_down("/", workdir)
        if os.path.exists(f"{marks}/{(name := _mark_name(folder))}")
    ]


def _mark_name(folder: str) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()


def _brief(wants: list[str]) -> str:
    more = f" and {len(wants) - 3} more" if len(wants) > 3 else ""
    return ", ".join(want[:80] for want in wants[:3]) + more
