"""The home's settings and credentials at one moment, and the URLs and keys that they give."""

import functools
import json
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document, read_document
from snowpea.config.home import Home
from snowpea.config.models.endpoint import Vendor, is_web_address
from snowpea.config.settings.credentials import Credential, read_credentials, split_secrets
from snowpea.config.settings.misplaced import misplaced_in_home
from snowpea.config.settings.schema import Settings
from snowpea.config.settings.validation import spelled_as_known, validate


class Snapshot(Struct, frozen=True):
    document: Document
    settings: Settings
    credentials: dict[str, Credential]
    notices: list[str]

    def is_set_up(self, vendor: Vendor, env: Mapping[str, str]) -> bool:
        if key_variable_in(env, vendor) or vendor.id in self.credentials:
            return True
        return vendor.self_hosted and (
            vendor.id in self.settings.providers or bool(env.get(vendor.url_variable))
        )

    def set_up_vendors(self, env: Mapping[str, str]) -> Iterator[Vendor]:
        vendors = map(self.settings.vendor, self.settings.vendor_ids())
        return (vendor for vendor in vendors if self.is_set_up(vendor, env))

    def url(self, vendor: Vendor, env: Mapping[str, str]) -> str:
        saved = self.settings.provider(vendor.id)
        return checked_url(env.get(vendor.url_variable) or saved.base_url or vendor.base_url)

    def key(self, vendor: Vendor, url: str, env: Mapping[str, str]) -> str | None:
        """Raises ConfigError if the vendor needs a key and has none for this URL."""
        if variable := key_variable_in(env, vendor):
            return env[variable].strip()
        if (stored_key := self.stored_key(vendor, url)) or vendor.self_hosted:
            return stored_key
        stored = vendor.id in self.credentials
        cause = "the stored key belongs to another URL" if stored else "there is no stored key"
        raise ConfigError(
            f"no key for {vendor.id}: this session's environment has no {vendor.key_variable},"
            f" and {cause}. Set that variable, or run: snowpea setup --vendor {vendor.id} --key KEY"
        )

    def stored_key(self, vendor: Vendor, url: str) -> str | None:
        """A stored key goes only to the URL that it was stored with."""
        stored = self.credentials.get(vendor.id)
        if stored and (stored.base_url or vendor.base_url).rstrip("/") == url:
            return stored.token.strip()
        return None


def load_snapshot(home: Home) -> Snapshot:
    document = read_document(home.settings)
    settings, strays, notices = _understood(home.settings, json.dumps(document))
    return Snapshot(document, settings, read_credentials(home.credentials) | strays, list(notices))


@functools.lru_cache(maxsize=1)  # nearly every call reads the settings, and few find them changed
def _understood(path: str, text: str) -> tuple[Settings, dict[str, Credential], list[str]]:
    """The settings, the secrets that were written among them, and notices."""
    notices: list[str] = []
    document, strays = json.loads(text), {}
    settings = validate(path, document, Settings, notices)
    notices += misplaced_in_home(path, document)
    for name, token in split_secrets(spelled_as_known(document, Settings))[1].items():
        if token:
            strays[name] = Credential(token, settings.provider(name).base_url)
            notices.append(f"{path} holds a secret ({name}); `snowpea setup` moves it out")
    return settings, strays, notices


def key_variable_in(env: Mapping[str, str], vendor: Vendor) -> str | None:
    return next((name for name in vendor.key_variables if env.get(name, "").strip()), None)


def checked_url(url: str) -> str:
    url = url.strip().rstrip("/")
    if not is_web_address(url) or urlsplit(url).password:
        # The value is not shown, since it may hold a key.
        raise ConfigError("the base URL is not of the form http(s)://HOST[:PORT][/PATH]")
    return url
