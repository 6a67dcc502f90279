"""The keys of `/backend`, which with `kind` are also a project's `backend` setting."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import Document
from snowpea.config.settings.validation import spelled_as_known

KINDS = ("local", "docker", "ssh")

Word = Annotated[str, Meta(pattern=r"\A[^\s\x00-][^\s\x00]*\Z")]
Path = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]


class _Config(
    Struct,
    tag_field="kind",
    rename="camel",
    frozen=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    pass


class LocalConfig(_Config, tag="local", frozen=True):
    pass


class DockerConfig(_Config, tag="docker", frozen=True):
    image: Word = "python:3.11-slim"
    workdir: Path | None = None
    memory: Annotated[str, Meta(pattern=r"\A[0-9]+[bkmgBKMG]?\Z")] | None = None
    cpus: Annotated[float, Meta(gt=0)] | None = None
    network: Word | None = None  # a name, or "none"


class SshConfig(_Config, tag="ssh", frozen=True):
    host: Word
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    user: Word | None = None
    key: Path | None = None
    cwd: Path | None = None
    known_hosts: Path | None = None

    def __post_init__(self) -> None:
        if "@" in self.host or ":" in (self.user or ""):
            raise ValueError("give `host`, `user` and `password` each under its own key")


Config = LocalConfig | DockerConfig | SshConfig
_SCHEMAS: dict[str, type[Config]] = {"local": LocalConfig, "docker": DockerConfig, "ssh": SshConfig}


class Choice(Struct, frozen=True):
    kind: str
    config: Config
    password: str | None

    @property
    def document(self) -> Document:
        """What may be stored."""
        return dict(msgspec.to_builtins(self.config))

    @property
    def name(self) -> str:
        """Tells one disk from another."""
        match config := self.config:
            case DockerConfig():
                return f"docker {config.image}" + (f" in {config.workdir}" * bool(config.workdir))
            case SshConfig():
                user, port = config.user and f"{config.user}@", config.port and f":{config.port}"
                return f"ssh {user or ''}{config.host}{port or ''}"
        return self.kind

    @property
    def credential(self) -> str:
        """The name of its password in `credentials.json`."""
        return self.name.replace(" ", ":")

    @property
    def mirrors_workdir(self) -> bool:
        return isinstance(self.config, DockerConfig) and self.config.workdir is None


def parse_choice(given: Document | str) -> Choice:
    """No message quotes a value, which might be a password."""
    document = {"kind": given} if isinstance(given, str) else dict(given)
    kind = document["kind"] = _known_kind(str(document.get("kind", "")))
    password = document.pop("password", None) if kind == "ssh" else None
    if not isinstance(password, str | None):
        raise ConfigError("the ssh backend's `password` must be a string")
    schema = _SCHEMAS[kind]
    try:
        document = spelled_as_known(document, schema)
        return Choice(kind, msgspec.convert(document, Config, strict=False), password or None)
    except msgspec.ValidationError as error:
        cause = re.sub(r"Expected `str` matching regex .* - at", "Unusable value - at", str(error))
        if "unknown field" in cause and (keys := schema.__struct_encode_fields__):
            cause += f"; its keys are {', '.join(keys)}"
        raise ConfigError(f"the {kind} backend: {cause.replace('`$.', '`')}") from None


def typed_choice(text: str) -> Document:
    """From `KIND [JSON]`."""
    word, rest = re.split(r"(?=[^A-Za-z]|\Z)", text.strip(), maxsplit=1)
    kind = _known_kind(word)
    try:
        config = msgspec.json.decode(rest.strip() or "{}", type=Document)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ConfigError(f"after {kind} must come one JSON object: {error}") from None
    return config | {"kind": kind}


def _known_kind(word: str) -> str:
    if (kind := word.lower()) not in KINDS:
        raise ConfigError(f"there is no backend {word[:20]!r}; choose from {', '.join(KINDS)}")
    return kind
