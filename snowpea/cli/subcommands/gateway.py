import contextlib
import functools
import os
import time
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.keyboard import given_secret
from snowpea.cli.subcommands.calling import call, connected
from snowpea.cli.subcommands.common import ANY_CASE, Command, HomeOption, JsonOption, report
from snowpea.cli.terminal import BOLD, YELLOW, complain, print_json, stderr, stdout
from snowpea.config.home import Home
from snowpea.config.integrations.channels import parse_platform
from snowpea.config.permissions.rules import Mode
from snowpea.rpc.methods.gateway import BindingRow
from snowpea.rpc.words import gateways as gateway_words

Token = Annotated[
    str | None, Parameter(help="the bot's token; - reads standard input", allow_leading_hyphen=True)
]
AppToken = Annotated[
    str | None,
    Parameter(help="Slack's app-level token; - reads the next line", allow_leading_hyphen=True),
]
Messenger = Annotated[str, Parameter(help="telegram, discord or slack")]
ModeOption = Annotated[Mode | None, ANY_CASE, Parameter(help="the permission mode of its sessions")]


def bind(
    platform: Messenger,
    ref: Annotated[str, Parameter(help="the token's name in credentials.json, or its variable")],
    target: Annotated[str, Parameter(help="agent:NAME, session:ID, new:DIRECTORY, or JSON")],
    /,
    *,
    channel: Annotated[
        str | None, Parameter(help="only the chat with this id", allow_leading_hyphen=True)
    ] = None,
    user: Annotated[str | None, Parameter(help="its one user, in place of the paired")] = None,
    mode: ModeOption = None,
    token: Token = None,
    app_token: AppToken = None,
    json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Lead a bot's chats to an agent, a session, or a new session for each chat."""
    platform, aim = parse_platform(platform), gateway_words.parse_target(target, absolute_directory)
    if mode and not aim.new_session:
        raise UsageError("--mode goes with new:DIRECTORY; a session or an agent has its own")
    if mode and aim.new_session:
        aim.new_session.mode = mode
    read = functools.partial(given_secret, one_line=True)  # Slack has two
    token = os.environ.get(ref) if token is None else read(token, "bot token")
    bound = call(
        Home(home),
        "gateway.bind",
        platform=platform,
        credentialsRef=ref,
        target=msgspec.to_builtins(aim),
        channelId=channel,
        userId=user,
        token=token,
        appToken=None if app_token is None else read(app_token, "app-level token"),
    )
    saved = f" The token is saved as {ref} in credentials.json." if token else ""
    report(bound, f"Bound as {bound['bindingId']}.{saved}", json)
    warn_about_chats(Home(home), platform)


def list_bindings(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """List the bindings, and whether each is connected."""
    rows = call(Home(home), "gateway.list")["bindings"]
    if json:
        print_json(rows)
    elif rows:
        cells = map(gateway_words.cells, msgspec.convert(rows, list[BindingRow]))
        stdout.table([gateway_words.HEADER, *cells])
    else:
        stdout.line("No messenger is bound; `snowpea setup gateway` sets one up.")


def unbind(binding_id: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Remove a binding. Its token stays stored."""
    report(call(Home(home), "gateway.unbind", bindingId=binding_id), f"Unbound {binding_id}.", json)


def pair(platform: Messenger, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Admit a user: print a one-time code, and wait until they send it to the bot."""
    platform = parse_platform(platform)
    paired = wait_for_pairing(Home(home), platform, "the bot")
    report(paired, describe_pairing(paired), json)


def send(channel: str, text: str, /, *, json: JsonOption = False, home: HomeOption = None) -> None:
    """Send a message to a chat such as telegram:123."""
    report(call(Home(home), "gateway.send", channel=channel, text=text), "Sent.", json)


def sync(*, json: JsonOption = False, home: HomeOption = None) -> None:
    """Read the messengers' settings again, and retry failed connections now."""
    synced = call(Home(home), "gateway.sync")
    text = "; ".join(f"{change}: {', '.join(names)}" for change, names in synced.items() if names)
    report(synced, text.capitalize() or "No messenger is enabled in the settings.", json)


def wait_for_pairing(home: Home, platform: str, bot: str) -> dict[str, Any]:
    with connected(home) as connection:
        offer = connection.call("gateway.pair", platform=platform)
        minutes = f"{offer['expiresInSec'] / 60:.0f} minutes"
        stderr.write(f"Within {minutes}, send this code to {bot} on {platform.title()}: ")
        stderr.line(offer["code"], BOLD)
        stderr.flush()
        connection.deadline = time.monotonic() + offer["expiresInSec"]
        with contextlib.suppress(TimeoutError):
            while True:
                match connection.receive():
                    case {"params": {"kind": "paired", "payload": dict(paired)}}:
                        if paired["channel"].startswith(platform):
                            return paired
                    case {"params": {"kind": "failed", "payload": {"cause": cause}}}:
                        complain(cause, YELLOW)
    raise UsageError(f"the code has expired; `snowpea gateway pair {platform}` makes another")


def describe_pairing(paired: dict[str, Any]) -> str:
    return f"Paired with user {paired['userId']}, whose chat is {paired['channel']}."


def warn_about_chats(home: Home, platform: str) -> None:
    rows = call(home, "gateway.list")["bindings"]
    if any(row["platform"] == platform and not row["users"] for row in rows):
        complain(f"nobody may write to it yet; run `snowpea gateway pair {platform}`", YELLOW)
    for warning in vendor_warnings(home):
        complain(warning, YELLOW)


def vendor_warnings(home: Home) -> list[str]:
    if any(row["configured"] for row in call(home, "provider.list")["providers"]):
        return []
    return ["chats use no key from your environment; store one with `snowpea setup provider`"]


COMMANDS: dict[str, Command] = {
    "list": list_bindings,
    "bind": bind,
    "unbind": unbind,
    "pair": pair,
    "send": send,
    "sync": sync,
}
