"""The part of `snowpea setup` that chooses who gets the model's web searches."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.keyboard import given_secret
from snowpea.cli.setup.provider import Key
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call_with_keys
from snowpea.config.settings.snapshot import checked_url


@dataclass
class SearchSection:
    search_provider: Annotated[
        str | None,
        Parameter(help="ddgs, exa_free, exa, parallel, keenable, tavily, brave, searxng"),
    ] = None
    search_key: Key = None
    search_url: Annotated[str | None, Parameter(help="your SearXNG server")] = None

    def run(self, wizard: Wizard) -> None:
        entries = {
            each["id"]: each for each in call_with_keys(wizard.home, "setup.catalog")["search"]
        }
        name = next((name for name, each in entries.items() if each["default"]), "none")
        if wizard.is_guided:
            options = {name: f"{each['label']}: {each['key']}" for name, each in entries.items()}
            name = wizard.choose("Web search", options | {"none": "no searching"}, name)
        elif (name := (self.search_provider or name).lower()) not in (*entries, "none"):
            raise UsageError(f"{name!r} is no search provider; there are {', '.join(entries)}")
        patch: dict[str, Any] = {"provider": name}
        needs, is_ready = (
            (entries[name]["key"], entries[name]["active"]) if name in entries else ("", True)
        )
        key, url = self.search_key, self.search_url
        if key and needs != "key required":
            raise UsageError(f"{name} takes no key")
        if wizard.is_guided and needs == "key required":
            key = wizard.ask_secret(f"API key (not shown{'; Enter keeps it' * is_ready})")
        elif wizard.is_guided and needs == "self-hosted":
            url = wizard.ask(f"Its address{' (Enter keeps it)' * is_ready}")
        if key:
            patch["credentials"] = {name: {"api_key": given_secret(key)}}
        if url:
            patch["urls"] = {name: checked_url(url)}
        if not (is_ready or key or (url and needs == "self-hosted")):
            raise UsageError(entries[name]["description"])
        wizard.patch["search"] = patch
        advice = " Try it with: snowpea search test WORDS" * (name != "none")
        wizard.report.append(f"Web search: {name}.{advice}")
