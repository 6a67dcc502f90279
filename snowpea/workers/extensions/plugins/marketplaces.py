"""Marketplaces: lists of plugins, each in a `marketplace.json`. The registry is read as one."""

import json
import os
import re

import msgspec
import trio
from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.extensions.plugins import MARKETPLACE_FILE, inside, installed_plugins
from snowpea.config.files import Document, read_document, write_document
from snowpea.config.home import Home
from snowpea.config.settings.snapshot import load_snapshot
from snowpea.rpc.methods.skill import SearchResults
from snowpea.workers.extensions.inventory import described
from snowpea.workers.extensions.plugins.fetching import MAX_INDEX_BYTES, Fetcher
from snowpea.workers.extensions.plugins.sources import (
    NAME,
    Source,
    absolute,
    parse_source,
    source_in,
)

REGISTRY = "registry"
INDEX_FILES = (MARKETPLACE_FILE, "marketplace.json")
SEARCHED = ("name", "description", "category", "keywords", "tags")


class Marketplace(Struct, frozen=True):
    name: str
    root: str | None  # None if only its index was fetched
    entries: dict[str, Document]  # by name in lower case
    plugin_root: str

    def entry(self, name: str) -> Document:
        if entry := self.entries.get(name.lower()):
            return entry
        raise ConfigError(f"{self.name} has no plugin {name!r}; it has {self.listing()}")

    def listing(self) -> str:
        more = f" and {len(self.entries) - 30} more" if len(self.entries) > 30 else ""
        return (", ".join(list(self.entries)[:30]) or "none") + more

    async def fetch(self, entry: Document, fetcher: Fetcher) -> tuple[str, str]:
        """The files that the plugin is among, and its folder in them."""
        written = entry.get("source")
        if isinstance(written, dict):
            source = source_in(written)
            return (top := await fetcher.folder(source)), inside(top, source.folder)
        if not isinstance(written, str):
            raise ConfigError(f"{self.name} gives no source for {entry['name']}")
        if self.root is None:
            raise ConfigError(f"{self.name} is only an index, so its path {written!r} is not there")
        is_bare = not written.startswith((".", "/"))
        return self.root, inside(self.root, os.path.join(self.plugin_root * is_bare, written))


class Marketplaces:
    """Those that the user has added. Each is fetched afresh when it is needed."""

    def __init__(self, home: Home, env: dict[str, str], fetcher: Fetcher) -> None:
        self._path = f"{home.path}/marketplaces.json"
        self._home = home
        self._user_home = env.get("HOME", "/")
        self._fetcher = fetcher
        snapshot = load_snapshot(home)
        self._registry = env.get("SNOWPEA_REGISTRY_URL", snapshot.settings.skills.registry.url)
        self._token = env.get("SNOWPEA_REGISTRY_TOKEN", "").strip()

    def sources(self) -> dict[str, str]:
        return self._added() | ({REGISTRY: self._registry} if self._registry else {})

    async def open(self, name: str) -> Marketplace:
        if (source := self.sources().get(name := name.lower())) is None:
            raise ConfigError(f"there is no marketplace {name!r}; see `snowpea skill sources`")
        if name != REGISTRY:
            return msgspec.structs.replace(await self._fetch(parse_source(source)), name=name)
        data = await self._fetcher.download(source, MAX_INDEX_BYTES, self._token)
        return msgspec.structs.replace(_parse(source, data, None), name=name)

    async def search(self, query: str, only: list[str]) -> SearchResults:
        """Every word must be in an entry. Those with most of them in their name come first."""
        words, results = query.lower().split(), SearchResults([], [])
        installed = {plugin.origin for plugin in installed_plugins(self._home, [])}

        async def look(name: str) -> None:
            try:
                marketplace = await self.open(name)
            except (ConfigError, OSError) as error:
                return results.unavailable.append(f"{name}: {error}")
            for key, entry in marketplace.entries.items():
                text = " ".join(str(entry.get(field, "")) for field in SEARCHED).lower()
                if all(word in text for word in words):
                    row = described(entry["name"], entry, name, spec := f"{marketplace.name}/{key}")
                    row.id, row.installed = spec, spec in installed
                    results.skills.append(row)

        async with trio.open_nursery() as nursery:
            for name in set(only or self.sources()):
                nursery.start_soon(look, name)
        results.skills.sort(key=lambda row: (-sum(word in row.name for word in words), row.id))
        return results

    async def add(self, text: str, workdir: str | None, name: str | None) -> None:
        source = absolute(text := text.strip(), workdir, self._user_home)
        if re.fullmatch(f"{NAME}/{NAME}", text) and not await trio.Path(source).exists():
            source = f"github:{text}"
        marketplace = await self._fetch(parse_source(source))
        name = (name or marketplace.name).lower()
        if name == REGISTRY or not re.fullmatch(NAME, name):
            raise ConfigError(f"a marketplace cannot be called {name[:80]!r}; give it another name")
        if (known := self._added()).get(name, source) != source:
            raise ConfigError(f"{name} is already {known[name]}; remove it, or give another name")
        self._save(known | {name: source})

    def remove(self, name: str) -> None:
        if (known := self._added()).pop(name.lower(), None) is None:
            raise ConfigError(f"no marketplace {name!r} was added")
        self._save(known)

    async def _fetch(self, source: Source) -> Marketplace:
        if source.kind == "index":
            data = await self._fetcher.download(source.location, MAX_INDEX_BYTES)
            return _parse(source.location, data, None)
        top = await self._fetcher.folder(source)
        if marketplace := marketplace_in(inside(top, source.folder)):
            return marketplace
        raise ConfigError(f"{source.location} has no {INDEX_FILES[0]}")

    def _added(self) -> dict[str, str]:
        try:
            written = read_document(self._path).get("marketplaces", {})
            added = msgspec.convert(written, dict[str, str])
        except msgspec.ValidationError:
            raise ConfigError(f"{self._path}: `marketplaces` must map names to sources") from None
        return {name.lower(): source for name, source in added.items()}

    def _save(self, added: dict[str, str]) -> None:
        write_document(self._path, read_document(self._path) | {"marketplaces": added})


def marketplace_in(folder: str) -> Marketplace | None:
    for name in INDEX_FILES:
        if os.path.isfile(path := inside(folder, name)):
            with open(path, "rb") as file:
                return _parse(name, file.read(MAX_INDEX_BYTES), folder)
    return None


def _parse(place: str, data: bytes, root: str | None) -> Marketplace:
    try:
        index = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{place}: not valid JSON: {error}") from None
    if not (isinstance(index, dict) and isinstance(index.get("plugins"), list)):
        raise ConfigError(f"{place}: a marketplace needs a list of `plugins`")
    entries = {
        str(entry["name"]).lower(): entry | {"name": str(entry["name"])}
        for entry in index["plugins"]
        if isinstance(entry, dict) and re.fullmatch(NAME, str(entry.get("name", "")))
    }
    metadata = index.get("metadata")
    plugin_root = metadata.get("pluginRoot", "") if isinstance(metadata, dict) else ""
    return Marketplace(str(index.get("name", "")), root, entries, str(plugin_root))
