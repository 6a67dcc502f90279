"""The part of `snowpea setup` that turns the browser on, and lets it reach local servers."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call, call_with_keys

PROVIDERS = {"local_chromium": "a Chromium on this machine", "none": "no browser"}


@dataclass
class BrowserSection:
    browser_provider: Literal["local_chromium", "none"] | None = None
    allow_private: Annotated[
        str | None,
        Parameter(help="local servers to open to the browser and web_extract: localhost:3000,…"),
    ] = None

    def run(self, wizard: Wizard) -> None:
        settings = call(wizard.home, "settings.get")["settings"]
        provider = self.browser_provider or settings["browser"]["provider"]
        added = self.allow_private
        if wizard.is_guided:
            provider = wizard.choose("Browser", PROVIDERS, provider)
            if provider != "none":
                added = wizard.ask("Local servers to allow, such as localhost:3000 (Enter: none)")
        wizard.patch["browser"] = {"provider": provider}
        wizard.report.append(f"Browser: {provider}.")
        if entries := [_entry(each) for each in (added or "").replace(",", " ").split()]:
            allowed = list(dict.fromkeys([*settings["web"]["allowPrivate"], *entries]))
            wizard.patch["web"] = {"allowPrivate": allowed}
            wizard.report.append(f"Private addresses allowed: {', '.join(allowed)}.")
        (chromium,) = call_with_keys(wizard.home, "setup.catalog")["browser"]
        if provider != "none" and not chromium["active"]:
            wizard.warnings.append(f"The browser is inactive: {chromium['installHint']}.")


def _entry(text: str) -> str:
    """People paste the URL that their server prints."""
    if url := re.match(r"(?i)https?://([^/?#]+)", text):
        text = url[1]
    if not re.fullmatch(r"\*|(\*\.)?[\w.:\[\]-]*[\w\]:](/\d+)?(:\d+)?", text) or text.isdigit():
        raise UsageError(f"{text!r} is no host, address or network; try localhost:3000")
    return text.lower()
