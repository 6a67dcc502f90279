"""Where things are in a snowpea home. Headless runs import this, so it avoids pathlib."""

import os

# The daemon and every command carry this variable, so that what outlives them can be found.
MARKER_VARIABLE = "SNOWPEA_OWNER"
# Tells a new daemon to await its starter's word. Not an argument: they may differ in release.
WAIT_VARIABLE = "SNOWPEA_WAIT"

SNAPSHOT_FOLDER = "snapshot"  # in a session's undo folder: copies of files that may yet change
SNAPSHOT_INDEX = "known"  # in that folder: which files have a copy there
_SESSION_FOLDERS = ("outputs", "attachments", "undo", "audio")
OWN_NAMES = (
    *(".gitignore", "settings.json", "credentials.json", "trust.json", "token", "logs"),
    *("daemon.json", "daemon.lock", "state.db*", *_SESSION_FOLDERS),
    *("plugins", "plugin-data", "marketplaces.json", "cache", ".mcp.json"),
    *("update-check.json", "desktop.ini", "chats"),
)


def expand_home(path: str, user_home: str) -> str:
    """With a session's home, where `os.path.expanduser` would take the daemon's."""
    return user_home + path[1:] if path.partition("/")[0] == "~" else path


class Home:
    def __init__(self, path: str | None = None) -> None:
        chosen = path or os.environ.get("SNOWPEA_HOME") or "~/.snowpea"
        self.path = os.path.realpath(os.path.expanduser(chosen))
        self.settings = f"{self.path}/settings.json"
        self.credentials = f"{self.path}/credentials.json"
        self.trust = f"{self.path}/trust.json"
        self.update_check = f"{self.path}/update-check.json"
        self.token = f"{self.path}/token"
        self.daemon_json = f"{self.path}/daemon.json"
        self.lock = f"{self.path}/daemon.lock"
        self.database = f"{self.path}/state.db"
        self.logs = f"{self.path}/logs"
        self.daemon_log = f"{self.logs}/daemon.log"
        self.approvals_log = f"{self.logs}/approvals.jsonl"

    def is_secret(self, resolved: str) -> bool:
        """Whether tools must keep away from this path in every mode."""
        return resolved.startswith((self.credentials, self.database)) or resolved in (
            self.token,
            self.daemon_json,
        )

    def outputs(self, session_id: str) -> str:
        """The folder for tool output that was too long for the model."""
        return f"{self.path}/outputs/{session_id}"

    def attachments(self, session_id: str) -> str:
        return f"{self.path}/attachments/{session_id}"

    def audio(self, session_id: str) -> str:
        return f"{self.path}/audio/{session_id}"

    def undo(self, session_id: str) -> str:
        return f"{self.path}/undo/{session_id}"

    def has_snapshot(self, session_id: str) -> bool:
        return os.path.isdir(f"{self.undo(session_id)}/{SNAPSHOT_FOLDER}")

    def session_folders(self, session_id: str) -> list[str]:
        return [f"{self.path}/{kind}/{session_id}" for kind in _SESSION_FOLDERS]

    def marker(self, owner: str) -> str:
        return f"{owner}@{self.path}"
