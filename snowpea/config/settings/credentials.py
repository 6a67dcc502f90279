"""`credentials.json`: the only file that holds secrets."""

import msgspec

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, read_document
from snowpea.config.masking import is_secret_variable
from snowpea.config.settings.validation import folded

HIDDEN = "***"  # what other programs show in place of a secret
VARIABLE_PREFIX = "daemon.env."

_SECRET_KEYS = frozenset(
    {"password", "apikey", "token"}
    | {f"{kind}token" for kind in ("refresh", "access", "id", "oauth", "app")}
)


class Credential(msgspec.Struct, rename="camel"):
    token: str
    base_url: str | None = None  # a vendor's key goes here and nowhere else
    app_token: str | None = msgspec.field(default=None, name="app_token")  # Slack's second

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.token, self.app_token)))


def read_credentials(path: str) -> dict[str, Credential]:
    try:
        entries = msgspec.convert(read_document(path), dict[str, str | Credential])
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}") from None
    return {
        name: Credential(entry) if isinstance(entry, str) else entry
        for name, entry in entries.items()
    }


def split_secrets(document: Document, place: str = "") -> tuple[Document, dict[str, str | None]]:
    """The document without its secrets, and those by credential name; None stands for null."""
    plain: Document = {}
    secrets: dict[str, str | None] = {}
    for key, value in document.items():
        if isinstance(value, str | None) and _is_secret(place, key, value):
            if value != HIDDEN:
                secrets[_credential_name(place + key)] = value or None
        elif isinstance(value, dict):
            plain[key], nested = split_secrets(value, f"{place}{key}.")
            secrets |= nested
        else:
            plain[key] = value
    return plain, secrets


def _is_secret(place: str, key: str, value: str | None) -> bool:
    if place.startswith(("mcp.servers.", "media.mcp.")) and place.endswith((".env.", ".headers.")):
        from snowpea.config.mcp.secrets import is_literal, secret_in

        return is_literal(secret_in(key, value or ""))
    if place == VARIABLE_PREFIX:
        return is_secret_variable(key.upper(), value or "")
    return folded(key) in _SECRET_KEYS


def _credential_name(dotted: str) -> str:
    match dotted.split("."):
        case ["providers", vendor, key] if folded(key) == "apikey":
            return vendor.lower()
        case [section, platform, key] if folded(section) == "gateway":
            return f"gateway.{folded(platform)}.{folded(key).replace('apptoken', 'app_token')}"
    return dotted
