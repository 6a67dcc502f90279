"""What a set-up screen offers for images and speech."""

from collections.abc import Iterator

import trio

from snowpea.config.integrations import engines
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.methods.models import CatalogEntry


async def entries_for(
    snapshot: Snapshot, env: dict[str, str], job: engines.Job
) -> tuple[CatalogEntry, ...]:
    return await trio.to_thread.run_sync(tuple, _entries(snapshot, env, job))  # it searches PATH


def _entries(snapshot: Snapshot, env: dict[str, str], job: engines.Job) -> Iterator[CatalogEntry]:
    settings = snapshot.settings
    own = engines.settings_of(settings, job)
    for name, program in engines.PROGRAMS[job].items():
        is_there = engines.is_installed(program.command, env)
        yield CatalogEntry(
            *(name, name, "free", "no key", name == own.chosen, "on this machine", is_there),
            install_hint=None if is_there else program.source,
        )
    for vendor in map(settings.vendor, settings.vendor_ids()):
        is_set_up, model = (
            snapshot.is_set_up(vendor, env),
            engines.VENDOR_MODELS[job].get(vendor.id),
        )
        if model or (vendor.self_hosted and is_set_up):
            yield CatalogEntry(
                id=vendor.id,
                label=vendor.label,
                tier="paid" if model else "free",
                key="key required" if model else "self-hosted",
                default=vendor.id == own.chosen,
                description=model or "your OpenAI-compatible server",
                active=is_set_up,
            )
    if job != "image":
        yield CatalogEntry(
            *("command", "Your command", "free", "no key", own.chosen == "command"),
            description="any program on this machine",
            active=bool(own.command),
        )
