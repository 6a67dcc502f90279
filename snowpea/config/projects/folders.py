"""The folders whose files count in a session: its project's, and the user's own."""

import os

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, read_document
from snowpea.config.home import Home

MCP_FILE = ".mcp.json"
SETTINGS_FILES = (".snowpea/settings.json", ".snowpea/settings.local.json")


def existing_directory(path: str, base: str | None = None) -> str:
    if not (base or os.path.isabs(path)):
        raise ConfigError(f"{path!r} is not an absolute path")
    if "\0" in path or not os.path.isdir(full := os.path.join(base or "/", path)):
        raise ConfigError(f"{path!r} is not a directory")
    resolved = os.path.realpath(full)
    if resolved.encode(errors="replace").decode() != resolved:
        raise ConfigError(f"{path!r} leads to {resolved!r}, whose name is not valid UTF-8")
    return resolved


def find_root(workdir: str, user_home: str) -> str:
    """The git root, unless that is the user's home; else the working directory."""
    folder = workdir
    while not os.path.exists(f"{folder}/.git"):
        if folder == "/":
            return workdir
        folder = os.path.dirname(folder)
    return workdir if folder == os.path.realpath(user_home) else folder


def folders_down(root: str, leaf: str) -> list[str]:
    """`root`, `leaf` below it, and each folder between."""
    folders = [leaf]
    while len(folders[-1]) > len(root):
        folders.append(os.path.dirname(folders[-1]))
    return folders[::-1]


def claude_home(home: Home, user_home: str) -> str | None:
    """`~/.claude`, unless it is missing or the snowpea home was overridden."""
    path = f"{user_home}/.claude"
    return os.path.realpath(path) if _is_ours_to_read(home, user_home, path) else None


def claude_state_file(home: Home, user_home: str) -> str | None:
    """`~/.claude.json`, on the same terms. It may be there without the folder."""
    path = f"{user_home}/.claude.json"
    return path if _is_ours_to_read(home, user_home, path) else None


def _is_ours_to_read(home: Home, user_home: str, path: str) -> bool:
    return os.path.exists(path) and home.path == os.path.realpath(f"{user_home}/.snowpea")


def personal_folders(home: Home, user_home: str) -> list[str]:
    return [folder for folder in (claude_home(home, user_home), home.path) if folder]


def read_config(home: Home, path: str) -> Document:
    # Merely opening and closing the daemon's lock or database would release its hold on them.
    if (target := os.path.realpath(path)) == home.lock or home.is_secret(target):
        raise ConfigError(f"{path} is a link to {target}, which holds no settings")
    return read_document(path)
