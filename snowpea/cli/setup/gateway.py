"""The part of `snowpea setup` that connects a messenger and pairs its user."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.keyboard import given_secret
from snowpea.cli.setup.wizard import Wizard, unsaved_on
from snowpea.cli.subcommands.calling import call
from snowpea.cli.subcommands.gateway import (
    AppToken,
    Token,
    describe_pairing,
    vendor_warnings,
    wait_for_pairing,
)
from snowpea.config.integrations.channels import MESSENGERS, Platform, parse_platform, parse_user


@dataclass
class GatewaySection:
    gateway: Annotated[str | None, Parameter(help="a messenger: telegram, discord or slack")] = None
    token: Token = None
    app_token: AppToken = None
    user_id: Annotated[
        str | None, Parameter(help="who may use the bot; without it, a code pairs you")
    ] = None
    gateway_workdir: Annotated[str | None, Parameter(help="where chats work (default: here)")] = (
        None
    )
    gateway_url: Annotated[str | None, Parameter(help="its API, if not the platform's own")] = None

    def run(self, wizard: Wizard) -> None:
        platform = self._platform(wizard)
        saved = call(wizard.home, "settings.get")["settings"]["gateway"].get(platform, {})
        workdir = self._workdir(wizard, saved.get("workdir"))
        config = self._tokens(wizard, platform) | {"enabled": True, "workdir": workdir}
        if self.gateway_url:
            config["base_url"] = self.gateway_url
        if self.user_id:
            users = self.user_id.replace(",", " ").split()
            config["allowed_user_id"] = [parse_user(platform, user) for user in users]
        bot = _try(wizard, platform, config) if wizard.tests else "the bot"
        call(wizard.home, "settings.set", patch={"gateway": {platform: config}})
        where = workdir or f"{wizard.home.path}/chats"
        wizard.report.append(f"{platform.title()}: {bot} answers, and works in {where}")
        if "providers" not in wizard.patch:
            wizard.warnings += vendor_warnings(wizard.home)
        if self.user_id or saved.get("allowed_user_id"):
            return
        if wizard.tests and wizard.can_ask:
            paired = wait_for_pairing(wizard.home, platform, bot)
            wizard.report.append(describe_pairing(paired))
        else:
            wizard.warnings.append(f"nobody may use it yet; run `snowpea gateway pair {platform}`")

    def _platform(self, wizard: Wizard) -> Platform:
        if self.gateway is not None:
            return parse_platform(self.gateway)
        if not wizard.can_ask:
            raise UsageError("say with --gateway which messenger this is for")
        options = {str(name): each.where_tokens_are for name, each in MESSENGERS.items()}
        return parse_platform(wizard.choose("Messenger", options, "telegram"))

    def _tokens(self, wizard: Wizard, platform: Platform) -> dict[str, Any]:
        wanted = {"token": ("Bot token", self.token)}
        if platform == "slack":
            wanted["app_token"] = ("App-level token", self.app_token)
        tokens = {}
        for name, (label, given) in wanted.items():
            if given is not None:
                tokens[name] = given_secret(given, label.lower(), one_line=True)
            elif wizard.can_ask:
                tokens[name] = wizard.ask_secret(f"{label} (not shown; Enter keeps a stored one)")
        return {name: token.strip() for name, token in tokens.items() if token}

    def _workdir(self, wizard: Wizard, saved: str | None) -> str | None:
        """Never the user's whole home, unless they say so."""
        here = absolute_directory(".")
        usual = saved or (None if here == absolute_directory("~") else here)
        given = self.gateway_workdir
        if given is None and wizard.is_guided:
            given = wizard.ask("Directory that chats work in", usual or "")
        if given and not os.path.isdir(absolute_directory(given)):
            raise UsageError(f"{given} is not a directory")
        return absolute_directory(given) if given else usual


def _try(wizard: Wizard, platform: Platform, config: dict[str, Any]) -> str:
    wizard.tell("Trying the token…")
    names = {"token": "token", "app_token": "appToken", "base_url": "baseUrl"}
    given = {param: config.get(name) for name, param in names.items()}
    with unsaved_on("delivery_failed"):
        return str(call(wizard.home, "gateway.check", platform=platform, **given)["bot"])
