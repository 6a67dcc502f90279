"""Which parts of a server's entry are secret."""

import re
from collections.abc import Callable, Mapping

from snowpea.config.masking import is_secret_variable
from snowpea.config.settings.credentials import HIDDEN

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")

_SECRET_HEADERS = ("AUTHORIZATION", "PROXY_AUTHORIZATION", "COOKIE")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token)\s+")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_PARAMETER = re.compile(r"[?&]([^=&#?]+)=([^&#]+)")
# `sh -c "KEY=1; anything"` must not pass for a key, and be hidden from whoever is to trust it.
_MAY_BE_CODE = re.compile(r"[\s;|&`(<>]")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|-")


def secret_in(name: str, value: str) -> str:
    """The part of a variable's or header's value to keep secret, or nothing."""
    name = _WORD_START.sub("_", name.lstrip("-")).upper()
    if name in _SECRET_HEADERS or is_secret_variable(name, value):
        scheme = _SCHEME.match(value)
        return value[scheme.end() if scheme else 0 :]
    return password[1] if (password := _URL_PASSWORD.search(value)) else ""


def secrets_in_url(url: str) -> list[str]:
    found = (secret_in(name, value) for name, value in [("", url), *_PARAMETER.findall(url)])
    return list(filter(None, found))


def secrets_in_arguments(arguments: list[str]) -> list[str]:
    """From `--api-key X`, `--api-key=X`, `API_KEY=X`, `Authorization: X` and URLs."""
    found = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        found += secrets_in_url(argument)
        if pair := re.fullmatch(r"([\w-]+)[=:]\s*+(.+)", argument):
            found.append(secret_in(*pair.groups()))
        if re.fullmatch(r"--[\w-]+", before) and not argument.startswith("-"):
            found.append(secret_in(before, argument))
    return [secret for secret in found if secret and not _MAY_BE_CODE.search(secret)]


def shown_url(url: str) -> str:
    return _hidden(url, secrets_in_url(url))


def shown_arguments(arguments: list[str]) -> list[str]:
    secrets = secrets_in_arguments(arguments)
    return [_hidden(argument, secrets) for argument in arguments]


def shown_values(values: Mapping[str, str]) -> dict[str, str]:
    return {name: _hidden(value, [secret_in(name, value)]) for name, value in values.items()}


def is_literal(secret: str) -> bool:
    """`${NAME}` only says where a secret is."""
    return bool(secret) and not REFERENCE.search(secret)


def replaced(text: str, secrets: list[str], stand_in: Callable[[str], str]) -> str:
    """Only where a secret stands as a whole value, since a short one may occur by chance."""
    for secret in filter(is_literal, [each for each in secrets if each in text]):
        whole = rf"(?<![^\s=:]){re.escape(secret)}(?![^&#@])"
        text = re.sub(whole, lambda found: stand_in(found[0]), text)
    return text


def _hidden(text: str, secrets: list[str]) -> str:
    return replaced(text, secrets, lambda secret: HIDDEN)
