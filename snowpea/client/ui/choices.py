"""What a UI lets the user choose from, and how it checks the choice."""

import json

from snowpea.client.sdk import Client
from snowpea.client.transcript import Status
from snowpea.config.errors import ConfigError
from snowpea.config.permissions.rules import Rule
from snowpea.rpc.asking import ApprovalRequest
from snowpea.rpc.methods import models


def model_reference(status: Status) -> str:
    return f"{status.provider}:{status.model}" if status.provider else ""


async def model_choices(
    client: Client, workdir: str, env: dict[str, str] | None, current: str
) -> dict[str, str]:
    """The profiles, then each VENDOR:MODEL that is set up, with a remark on each."""
    profiles = (await client.call(models.ListProfiles(workdir))).profiles
    vendors = (await client.call(models.ListProviders(env))).providers
    names = [f"{row.vendor}:{name}" for row in vendors if row.configured for name in row.models]
    choices = {name: f"profile · {each.provider}" for name, each in profiles.items()}
    return choices | {name: "in use" * (name == current) for name in (current, *names) if name}


def preview_of(request: ApprovalRequest) -> str:
    return request.preview or json.dumps(request.args, indent=2, ensure_ascii=False)


def fault_in_pattern(pattern: str) -> str:
    try:
        Rule.parse(pattern)
    except ConfigError as error:
        return str(error)
    return (
        "" if pattern.startswith(("^", "tool:", "path:", "read:")) else "Start the pattern with ^"
    )
