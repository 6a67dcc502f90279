"""The part of `snowpea setup` that chooses a vendor and a model, and tests the key."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call, call_with_keys

Key = Annotated[
    str | None, Parameter(help="the API key; - reads standard input", allow_leading_hyphen=True)
]
NoTest = Annotated[bool, Parameter(help="save without contacting the server")]


@dataclass
class ProviderSection:
    vendor: Annotated[
        str | None, Parameter(help="see `snowpea provider list`; local is any compatible server")
    ] = None
    base_url: Annotated[str | None, Parameter(help="the server, if not the vendor's own")] = None
    model: Annotated[str | None, Parameter(help="the model, if not the vendor's default")] = None
    key: Key = None

    def run(self, wizard: Wizard) -> None:
        from snowpea.cli.setup.draft import Draft

        if self.vendor is not None:
            draft = Draft(wizard, self.vendor, {})
        elif wizard.can_ask:
            draft = Draft(wizard, *_ask_vendor(wizard, may_offer_servers=self.base_url is None))
        else:
            raise UsageError("say with --vendor whose settings these are")
        draft.complete(self.base_url, self.model, self.key)
        vendor_id = draft.vendor.id
        wizard.patch["providers"] = {"default": vendor_id, vendor_id: draft.config}
        wizard.report.insert(0, f"snowpea now uses {vendor_id}: {draft.model} at {draft.url}")
        if os.environ.get("SNOWPEA_PROVIDER", vendor_id) not in (vendor_id, ""):
            wizard.warnings.append("SNOWPEA_PROVIDER is set here, and comes before what is stored")
        if profile := draft.snapshot.settings.models.default:
            wizard.warnings.append(
                f"the default profile, {profile}, comes first; `snowpea model default` clears it"
            )


def _ask_vendor(wizard: Wizard, *, may_offer_servers: bool) -> tuple[str, dict[str, Any]]:
    """The vendor, and what is already known of its settings."""
    rows = call_with_keys(wizard.home, "provider.list")["providers"]
    may_look = may_offer_servers and wizard.tests
    servers = call(wizard.home, "provider.discover")["servers"] if may_look else {}
    options = {
        kind: f"found at {found['baseUrl']}"
        for kind, found in servers.items()
        if kind not in (row["vendor"] for row in rows)
    }
    offered = list(options)
    for row in rows:
        options[row["vendor"]] = row["label"] + (" (set up)" if row["configured"] else "")
    default = next((row["vendor"] for row in rows if row["default"]), next(iter(options)))
    name = wizard.choose("Vendor", options, default)
    if name in offered:
        return "local", {"base_url": servers[name]["baseUrl"], "variant": name}
    return name, {}
