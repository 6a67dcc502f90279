"""A vendor's settings on their way to being saved: completed, and tried on its server."""

import os
import re
from collections.abc import Collection
from typing import Any

from snowpea.cli.exits import UsageError
from snowpea.cli.keyboard import given_secret
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call_with_keys
from snowpea.cli.terminal import YELLOW
from snowpea.config.errors import ConfigError
from snowpea.config.models.edits import as_if_configured
from snowpea.config.settings.snapshot import checked_url, key_variable_in, load_snapshot

MODELS_SHOWN = 15


class Draft:
    def __init__(self, wizard: Wizard, name: str, config: dict[str, Any]) -> None:
        self.wizard = wizard
        self.config = config
        self.snapshot = as_if_configured(load_snapshot(wizard.home), name.strip().lower(), config)
        self.vendor = self.snapshot.settings.vendor(name)
        self.saved = self.snapshot.settings.provider(self.vendor.id)

    @property
    def url(self) -> str:
        return str(self.config.get("base_url") or self.snapshot.url(self.vendor, {}))

    @property
    def model(self) -> str:
        return str(self.config.get("model") or self.saved.model or self.vendor.default_model)

    def complete(self, url: str | None, model: str | None, key: str | None) -> None:
        """Takes what flags gave, and asks for the rest. Raises UsageError for a refused key."""
        wizard, vendor = self.wizard, self.vendor
        if url is None and wizard.is_guided and "base_url" not in self.config:
            url = self._ask_url()
        if url is not None:
            self.config["base_url"] = checked_url(url)
        if model:
            self.config["model"] = model
        if key is not None:
            self.config["api_key"] = given_secret(key)
        elif wizard.can_ask and not vendor.self_hosted and (wizard.is_guided or not self._key()):
            self._ask_key()

        has_access = vendor.self_hosted or self._key()
        listed = self._test(may_ask_again=key is None) if wizard.tests and has_access else {}
        if not model:
            self._choose_model(list(listed))
        if listed and not is_listed(self.model, listed):
            wizard.warnings.append(f"the server does not list {self.model}, but {_some(listed)}")
        if window := listed.get(self.model):
            self.config["context_windows"] = {self.model: window}
        self._remark_on_key()

    def _ask_url(self) -> str | None:
        if abroad := self.vendor.international_url:
            self.wizard.tell(f"A key from outside China needs {abroad}")
        while self.vendor.self_hosted or abroad:
            try:
                return checked_url(self.wizard.ask("Base URL", self.url))
            except ConfigError as error:
                self.wizard.tell(str(error), YELLOW)
        return None

    def _ask_key(self) -> bool:
        kept = f"; Enter keeps the one in {source}" if (source := self._key()) else ""
        if key := self.wizard.ask_secret(f"API key (not shown{kept})"):
            self.config["api_key"] = key
        return bool(key)

    def _key(self) -> str | None:
        """Where the key will be found, if there is one."""
        is_stored = "api_key" in self.config or self.snapshot.stored_key(self.vendor, self.url)
        return (
            key_variable_in(os.environ, self.vendor) or (is_stored and "credentials.json") or None
        )

    def _test(self, *, may_ask_again: bool) -> dict[str, int | None]:
        """The server's models, with their context windows."""
        wizard = self.wizard
        while True:
            wizard.tell("Asking the server…")
            findings = call_with_keys(
                wizard.home, "provider.check", vendor=self.vendor.id, config=self.config
            )
            if findings["status"] != "refused":
                break
            if may_ask_again and wizard.can_ask:
                wizard.tell(findings["message"], YELLOW)
                if key := wizard.ask_secret("API key (not shown; Enter gives up)"):
                    self.config["api_key"] = key
                    continue
            raise UsageError(f"the key was refused, so nothing was saved: {findings['message']}")
        if findings["status"] == "failed":
            wizard.tell("The server could not be tested.", YELLOW)
            wizard.warnings.append(f"saved, but the test failed: {findings['message']}")
        else:
            listing = f", and lists {_some(findings['models'])}" if findings["models"] else ""
            wizard.report.append(f"The server answers{listing}")
        return dict(findings["models"])

    def _choose_model(self, listed: list[str]) -> None:
        wizard, model = self.wizard, self.model
        # A vendor may take names that it does not list, but a local server's list is all it has.
        is_missing = self.vendor.self_hosted and listed and not is_listed(model, listed)
        default = listed[0] if is_missing else model
        if wizard.can_ask and (wizard.is_guided or (is_missing and len(listed) > 1)):
            usual = [name for name in self.vendor.models if name in listed or not listed]
            names = list(dict.fromkeys((default, *usual, *listed)))
            options = dict.fromkeys(names[:MODELS_SHOWN], "")
            question = "Model" if len(names) <= MODELS_SHOWN else f"Model (any of {len(names)})"
            default = wizard.choose(question, options, default, or_any=True)
        if default != model:
            self.config["model"] = default

    def _remark_on_key(self) -> None:
        wizard, vendor, source = self.wizard, self.vendor, self._key()
        if "api_key" in self.config:
            wizard.report.append(f"The key is in {wizard.home.credentials}")
        elif not (source or vendor.self_hosted):
            wizard.warnings.append(
                f"no key is stored for that URL: add --key, or set {vendor.key_variable}"
            )
        first = (vendor.url_variable, source if "api_key" in self.config else None)
        wizard.warnings += (
            f"{variable} is set here, and comes before what is stored"
            for variable in first
            if variable and os.environ.get(variable)
        )


def is_listed(model: str, listed: Collection[str]) -> bool:
    """Servers take a name without its date or its `:latest`, and OpenRouter one with a suffix."""
    short = (re.sub(r"(-\d{8}|:latest)$", "", name) for name in listed)
    return model in listed or model in short or model.rpartition(":")[0] in listed


def _some(models: dict[str, int | None]) -> str:
    names = list(models)
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
