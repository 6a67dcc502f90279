"""The options that `job schedule` and `job edit` share."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter, validators

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.common import ANY_CASE
from snowpea.config.permissions.rules import Mode

_AMOUNT = validators.Number(gte=0, lte=10**7)
_RULES = "REGEX, tool:NAME or path|read|write:GLOB (repeatable)"


@dataclass
class JobOptions:
    task: Annotated[
        str | None, Parameter(help="the prompt of each run", allow_leading_hyphen=True)
    ] = None
    spec: Annotated[
        str | None, Parameter(name=("--spec", "--cron"), help='when: "weekdays at 17:30", or cron')
    ] = None
    every: Annotated[str | None, Parameter(help='again and again: 30m, "day at 9am"')] = None
    in_: Annotated[str | None, Parameter(name="--in", help="once, after a while: 10m")] = None
    at: Annotated[str | None, Parameter(help='once: 9am, "2031-01-31 09:00"')] = None
    tz: Annotated[str | None, Parameter(help="time zone (default: yours)")] = None
    channel: Annotated[
        str | None, Parameter(help="where to report: telegram:ID, discord:ID, slack:ID or log")
    ] = None
    workdir: Annotated[
        str | None, Parameter(name=("--workdir", "--cwd"), help="default: this directory")
    ] = None
    mode: Annotated[Mode | None, ANY_CASE, Parameter(help="default: accept")] = None
    model: Annotated[str | None, Parameter(help="a profile, VENDOR:MODEL or a name")] = None
    agent: Annotated[str | None, Parameter(help="the agent that runs it")] = None
    backend: Annotated[str | None, Parameter(help="local, docker or ssh, as in /backend")] = None
    allow: Annotated[list[str] | None, Parameter(help=f"do not ask about {_RULES}")] = None
    deny: Annotated[list[str] | None, Parameter(help=f"refuse {_RULES}")] = None
    timeout: Annotated[
        float | None, Parameter(help="seconds for a run (default: 3600)", validator=_AMOUNT)
    ] = None
    max_cost: Annotated[float | None, Parameter(help="US dollars for a run", validator=_AMOUNT)] = (
        None
    )
    save_key: Annotated[
        bool, Parameter(help="save a vendor key that is only in this environment")
    ] = False

    def as_params(self) -> dict[str, Any]:
        """Those that were given."""
        required = {
            "spec": self._spec(),
            "task": self.task,
            "timeZone": self.tz,
            "workdir": None if self.workdir is None else absolute_directory(self.workdir),
            "mode": self.mode,
            "allow": self.allow and [*filter(None, self.allow)],
            "deny": self.deny and [*filter(None, self.deny)],
            "saveKey": self.save_key or None,
        }
        clearable = {
            "channel": self.channel,
            "model": self.model,
            "agent": self.agent,
            "backend": self.backend,
            "timeoutSec": self.timeout,
            "maxCost": self.max_cost,
        }
        params: dict[str, Any] = {k: v for k, v in required.items() if v is not None}
        return params | {k: v or None for k, v in clearable.items() if v is not None}

    def _spec(self) -> str | None:
        ways = {"": self.spec, "every": self.every, "in": self.in_, "at": self.at}
        given = [(word, text.strip()) for word, text in ways.items() if text is not None]
        if len(given) > 1:
            raise UsageError("give only one of --spec, --cron, --every, --in and --at")
        if not given:
            return None
        [(word, text)] = given
        # "--at tomorrow 9am" and "--at 2031-01-31 09:00" read well without the word.
        is_whole = word == "at" and not re.match(r"\d\d?(?!\d)", text)
        return text if is_whole or text.lower().startswith(word) else f"{word} {text}"
