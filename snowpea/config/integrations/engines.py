"""What makes images, hears and speaks: a vendor's API, a compatible server, or a program."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.home import expand_home
from snowpea.config.models.choice import own_price
from snowpea.config.models.prices import Price
from snowpea.config.settings.schema import Settings
from snowpea.config.settings.sections.media import Command, EngineSettings, why_off
from snowpea.config.settings.snapshot import Snapshot, checked_url

Job = Literal["image", "stt", "tts"]
Device = Literal["player", "recorder"]

PLACEHOLDER = re.compile(r"\{(input|output|language|voice|model|text)\}")
TOOL_OF: dict[Job, str] = {
    "image": "image_generate",
    "stt": "transcribe_audio",
    "tts": "text_to_speech",
}


class Program(Struct, frozen=True):
    command: str
    source: str  # how to get it


PROGRAMS: dict[Job, dict[str, Program]] = {
    "image": {},
    "stt": {
        "whisper-cpp": Program(
            "whisper-cli -m {model} -np -nt -l auto -l {language} -f {input}",
            "install whisper.cpp (brew install whisper-cpp), and fetch one of its ggml models",
        ),
    },
    "tts": {
        "espeak-ng": Program(
            "espeak-ng -b 1 -v {language} -v {voice} -f {input} -w {output}",
            "install espeak-ng with apt, dnf or brew",
        ),
        "piper": Program(
            "piper -m {model} -f {output}", "run `pipx install piper-tts`, and fetch a voice"
        ),
        "say": Program(
            "say -v {voice} -f {input} -o {output} --data-format=LEI16@22050", "it comes with macOS"
        ),
    },
}
# OpenAI has announced the end of every model of its speech endpoint, so none is the default.
VENDOR_MODELS: dict[Job, dict[str, str]] = {
    "image": {
        "openai": "gpt-image-2.6-flare",
        "gemini": "gemini-nano-banana-2.1",
        "xai": "grok-imagine-image",
    },
    "stt": {"openai": "gpt-transcribe"},
    "tts": {},
}
SERVER_MODELS: dict[Job, str] = {"stt": "whisper-1", "tts": "tts-1"}  # which most answer to
DEVICES: dict[Device, tuple[str, ...]] = {
    "player": (
        "afplay {input}",
        "pw-play {input}",
        "paplay {input}",
        "aplay -q {input}",
        "play -q {input}",
        "ffplay -nodisp -autoexit -loglevel error {input}",
    ),
    "recorder": (
        "pw-record --rate 16000 --channels 1 {output}",
        "parecord --file-format=wav --rate=16000 --channels=1 {output}",
        "arecord -q -f S16_LE -r 16000 -c 1 {output}",
        "rec -q -b 16 {output} channels 1 rate 16000",
    ),
}


class Engine(Struct, frozen=True):
    """Has either a `url` or an `argv`."""

    name: str
    env: dict[str, str]
    patience_sec: float
    model: str = ""
    voice: str = ""
    url: str = ""
    key: str | None = None
    argv: list[str] = []
    tool: str = ""  # whose work it does
    price: Price | None = None


def settings_of(settings: Settings, job: Job) -> EngineSettings:
    return settings.media.image if job == "image" else getattr(settings.audio, job)


def is_local(settings: Settings, job: Job) -> bool:
    return settings_of(settings, job).chosen in ("command", *PROGRAMS[job])


def engine_for(snapshot: Snapshot, env: dict[str, str], job: Job) -> Engine:
    """Raises ConfigError, naming what is missing."""
    settings = snapshot.settings
    if reason := why_off(TOOL_OF[job], settings, env):
        raise ConfigError(reason)
    own, section = settings_of(settings, job), "media" if job == "image" else "audio"
    name, model, url, key, argv = own.chosen, own.model, "", None, []
    if name == "command" and job == "image":
        raise ConfigError("images come from an API, not a command; set media.image.provider")
    if name == "command":
        argv = _split(own.command, f"audio.{job}.command", env)
    elif program := PROGRAMS[job].get(name):
        if not is_installed(program.command, env):
            raise ConfigError(f"{name} is not on PATH: {program.source}")
        argv = program.command.split()
    elif "://" in name:  # it gets no key
        name, url, model = "server", checked_url(name), model or SERVER_MODELS.get(job, "")
    else:
        vendor = settings.vendor(name)
        url = snapshot.url(vendor, env)
        key = snapshot.key(vendor, url, env)
        usual = SERVER_MODELS.get(job) if vendor.self_hosted else VENDOR_MODELS[job].get(name)
        model = model or usual or ""
    if not model and (url or any("{model}" in each for each in argv)):
        raise ConfigError(f"{name} needs a model: set {section}.{job}.model")
    voice = settings.audio.tts.voice if job == "tts" else ""
    patience_sec = getattr(settings, section).timeout_sec
    model = expand_home(model, env.get("HOME", "~"))
    price = own_price(settings, name, model)
    return Engine(name, env, patience_sec, model, voice, url, key, argv, TOOL_OF[job], price)


def device_command(settings: Settings, env: Mapping[str, str], device: Device) -> list[str]:
    """The one in the settings, where a usual program's name is enough, or else the first found."""
    usual = {each.split()[0]: each.split() for each in DEVICES[device]}
    if typed := getattr(settings.audio, device):
        argv = _split(typed, f"audio.{device}", env)
        if len(argv) == 1 and argv[0] in usual:
            return usual[argv[0]]
        file = "{input}" if device == "player" else "{output}"
        return argv if any(file in each for each in argv) else [*argv, file]
    if found := installed_devices(env, device):
        return usual[found[0]]
    raise ConfigError(f"there is no {device}: install {' or '.join(usual)}, or set audio.{device}")


def installed_devices(env: Mapping[str, str], device: Device) -> list[str]:
    return [each.split()[0] for each in DEVICES[device] if is_installed(each, env)]


def is_installed(command: str, env: Mapping[str, str]) -> bool:
    return _is_on_path(command.split()[0], env)


def _is_on_path(program: str, env: Mapping[str, str]) -> bool:
    return shutil.which(program, path=env.get("PATH", os.defpath)) is not None


def _split(command: Command, place: str, env: Mapping[str, str]) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise ConfigError(f"{place}: {error}") from None
    argv = [expand_home(each, env.get("HOME", "~")) for each in words]
    if any("{text}" in each for each in argv):
        raise ConfigError(
            f"{place} cannot take {{text}}: it is on stdin, and in the file {{input}}"
        )
    if not argv:
        raise ConfigError(f"{place} is empty")
    if ("/" in argv[0] and not os.path.isabs(argv[0])) or not _is_on_path(argv[0], env):
        raise ConfigError(f"{place}: {argv[0]} is not on PATH, nor a program's absolute path")
    return argv
