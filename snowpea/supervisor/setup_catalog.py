"""What a set-up screen offers, and which of it is ready."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from snowpea.config.errors import ConfigError
from snowpea.config.integrations import chromium, search
from snowpea.config.settings.schema import ALWAYS_ENABLED
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.methods import catalog, models
from snowpea.supervisor.engine_catalog import entries_for
from snowpea.supervisor.gateways.bindings import catalog_entries

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def catalog_of(
    daemon: "Daemon",
    env: dict[str, str],
    providers: list[models.ProviderRow],
    tools: list[catalog.ToolRow],
) -> models.Catalog:
    snapshot = daemon.configuration.snapshot
    categories: dict[str, list[catalog.ToolRow]] = {}
    for row in tools:
        if row.category != ALWAYS_ENABLED:
            categories.setdefault(row.category, []).append(row)
    categories["mcp"] = []  # else a list that is saved now would shut out later servers
    return models.Catalog(
        [_vendor_entry(row) for row in providers],
        [_category_entry(snapshot, name, rows) for name, rows in categories.items()],
        search=tuple(_search_entries(snapshot, env)),
        image=await entries_for(snapshot, env, "image"),
        stt=await entries_for(snapshot, env, "stt"),
        tts=await entries_for(snapshot, env, "tts"),
        browser=(_browser_entry(snapshot, env),),
        gateway=catalog_entries(daemon),
    )


def _vendor_entry(row: models.ProviderRow) -> models.CatalogEntry:
    is_local = row.preset == "local"
    return models.CatalogEntry(
        id=row.vendor,
        label=row.label,
        tier="free" if is_local else "paid",
        key="self-hosted" if is_local else "key required",
        default=row.default,
        description=f"{row.default_model} at {row.base_url}",
        active=row.configured,
    )


def _category_entry(
    snapshot: Snapshot, name: str, rows: list[catalog.ToolRow]
) -> models.CatalogEntry:
    return models.CatalogEntry(
        id=name,
        label=name.capitalize(),
        tier="free",
        key="no key",
        default=True,
        description=", ".join(row.name for row in rows) or "those of the servers that you add",
        active=snapshot.settings.tools.enables(name),
    )


def _search_entries(snapshot: Snapshot, env: dict[str, str]) -> Iterator[models.CatalogEntry]:
    for name, provider in search.PROVIDERS.items():
        lack = ""
        try:
            search.destination(snapshot, env, name)
        except ConfigError as error:
            lack = str(error)
        needs_key, is_own = bool(provider.key_variable), name == "searxng"
        yield models.CatalogEntry(
            id=name,
            label=provider.label,
            tier="paid" if needs_key and not name.endswith("_free") else "free",
            key="key required" if needs_key else "self-hosted" if is_own else "no key",
            default=name == snapshot.settings.search.provider,
            description=lack or provider.label,
            active=not lack,
        )


def _browser_entry(snapshot: Snapshot, env: dict[str, str]) -> models.CatalogEntry:
    settings = snapshot.settings.browser
    lack = chromium.lack(settings.program(env), env.get("PATH", ""))
    return models.CatalogEntry(
        id="local_chromium",
        label="Local Chromium",
        tier="free",
        key="no key",
        default=settings.provider == "local_chromium",
        description=lack or "A Chromium on this machine, driven by Playwright",
        active=not lack,
        install_hint=lack,
    )
