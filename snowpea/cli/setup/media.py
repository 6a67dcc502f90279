"""The parts of `snowpea setup` that choose what makes images, video, music and speech."""

import os
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from snowpea.cli.exits import UsageError
from snowpea.cli.keyboard import given_secret
from snowpea.cli.setup.provider import Key
from snowpea.cli.setup.wizard import Wizard
from snowpea.cli.subcommands.calling import call_with_keys

if TYPE_CHECKING:
    from snowpea.config.integrations.engines import Job

Model = Annotated[str | None, Parameter(help="its model, if not the usual one")]
Command = Annotated[str | None, Parameter(help="a program to run, with {input} and {output}")]

_TITLES = {"image": "Images", "stt": "Speech to text", "tts": "Text to speech"}


@dataclass
class MediaSection:
    image: Annotated[
        str | None, Parameter(help="makes images: openai, gemini, xai, a server's URL, or none")
    ] = None
    image_model: Model = None
    media_server: Annotated[
        str | None, Parameter(help="the MCP server for video and music: a URL, a command, or none")
    ] = None
    media_key: Key = None

    def run(self, wizard: Wizard) -> None:
        _set_engine(wizard, "image", self.image, model=self.image_model)
        server, key = self.media_server, self.media_key
        if wizard.is_guided:
            server = wizard.ask("MCP server for video and music: URL, command, none (Enter skips)")
            if _is_url(server):
                key = wizard.ask_secret("Its key (not shown; Enter skips)")
        if key and not _is_url(server or ""):
            raise UsageError("--media-key goes with --media-server URL")
        if server:
            entry = _server_entry(server) | ({"api_key": given_secret(key)} if key else {})
            wizard.patch.setdefault("media", {})["mcp"] = entry
            wizard.report.append(
                f"Video and music: {'none' if server == 'none' else 'your server'}"
            )


@dataclass
class AudioSection:
    stt: Annotated[
        str | None, Parameter(help="hears: whisper-cpp, openai, a server's URL, or none")
    ] = None
    stt_model: Model = None
    stt_command: Command = None
    tts: Annotated[
        str | None, Parameter(help="speaks: espeak-ng, piper, say, a server's URL, or none")
    ] = None
    tts_model: Model = None
    tts_command: Command = None
    tts_voice: Annotated[str | None, Parameter(help="its voice, if not the usual one")] = None

    def run(self, wizard: Wizard) -> None:
        _set_engine(wizard, "stt", self.stt, model=self.stt_model, command=self.stt_command)
        details = {"model": self.tts_model, "command": self.tts_command, "voice": self.tts_voice}
        _set_engine(wizard, "tts", self.tts, **details)


def _set_engine(wizard: Wizard, job: "Job", name: str | None, **details: str | None) -> None:
    from snowpea.config.integrations import engines
    from snowpea.config.settings.snapshot import load_snapshot

    snapshot = load_snapshot(wizard.home)
    own = engines.settings_of(snapshot.settings, job)
    if wizard.is_guided:
        name = _ask(wizard, job, own.chosen, details)
    elif not (name or any(details.values())):
        return
    name = name or ("command" if details.get("command") else own.chosen)
    if (model := details["model"]) and name in engines.PROGRAMS[job]:
        details["model"] = os.path.abspath(os.path.expanduser(model))
    # One engine's model and voice mean nothing to another.
    stale = {} if name == own.chosen else {key: "" for key in details if key != "command"}
    given = {key: value for key, value in details.items() if value}
    patch: dict[str, object] = {"provider": name, **stale, **given}
    if job == "tts":
        patch["enabled"] = True
    for key, value in patch.items():
        setattr(own, key, value)
    if own.chosen != "none":
        engines.engine_for(snapshot, dict(os.environ), job)  # raises if something is missing
    wizard.patch.setdefault("media" if job == "image" else "audio", {})[job] = patch
    wizard.report.append(f"{_TITLES[job]}: {own.chosen}")


def _ask(wizard: Wizard, job: "Job", current: str, details: dict[str, str | None]) -> str:
    from snowpea.config.integrations.engines import PROGRAMS

    options = {
        each["id"]: each.get("installHint") or each["description"] + _lack(each)
        for each in call_with_keys(wizard.home, "setup.catalog")[job]
    }
    question = f"{_TITLES[job]} (or a compatible server's URL)"
    name = wizard.choose(question, options | {"none": ""}, current, or_any=True)
    if name == current:
        return name
    if name == "command":
        details["command"] = wizard.ask("The command, with {input} and perhaps {output}")
    elif name in PROGRAMS[job]:
        if "{model}" in PROGRAMS[job][name].command:
            details["model"] = wizard.ask("Its model's file")
    elif name != "none":
        details["model"] = wizard.ask("Its model (Enter takes the usual one)")
    return name


def _lack(entry: dict[str, Any]) -> str:
    return "; no key is set up" if entry["key"] == "key required" and not entry["active"] else ""


def _server_entry(typed: str) -> dict[str, Any]:
    if typed == "none" or _is_url(typed):
        return {"url": "" if typed == "none" else typed, "command": "", "args": []}
    try:
        command, *args = shlex.split(typed)
    except ValueError as error:
        raise UsageError(f"the media server's command is not valid: {error}") from None
    return {"url": "", "command": command, "args": args}


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))
