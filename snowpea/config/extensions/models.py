"""What the `model` and `effort` of a skill or an agent mean, whichever vendor is in use."""

from collections.abc import Mapping
from typing import get_args

from msgspec.structs import replace

from snowpea.config.models.choice import Pin, pin_for, select
from snowpea.config.models.endpoint import Effort
from snowpea.config.models.routing import routing_of
from snowpea.config.projects.project import Project
from snowpea.config.settings.snapshot import Snapshot

CLAUDE_FAMILIES = ("sonnet", "opus", "haiku", "fable")
NO_CHOICE = ("", "inherit", "default", "best", "opusplan")


def pin_written(
    snapshot: Snapshot,
    project: Project,
    env: Mapping[str, str],
    model: str | None,
    effort: str | None,
    usual: Pin,
    last_vendor: str | None = None,
) -> Pin:
    """What the file leaves open stays as in `usual`. Claude's models replace only each other."""
    name = (model or "").lower().removesuffix("[1m]")
    if model in routing_of(snapshot.settings, project).profiles:
        pin = Pin(profile=model)
    elif name in NO_CHOICE:
        pin = usual
    elif name not in CLAUDE_FAMILIES and not name.startswith("claude-"):
        pin = pin_for(snapshot, project, env, None, model)
    elif (now := select(snapshot, project, env, usual, last_vendor)) and now.model[:7] == "claude-":
        kin = (each for each in (now.model, *now.vendor.models) if f"-{name}" in each)
        meant = next(kin, now.model) if name in CLAUDE_FAMILIES else name
        pin = usual if meant == now.model else Pin(now.vendor.id, meant)
    else:
        pin = usual
    return replace(pin, effort=next((e for e in get_args(Effort) if e == effort), usual.effort))
