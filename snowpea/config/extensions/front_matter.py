"""Markdown files with front matter, which people write as if it were YAML."""

import os
import re
from typing import Any

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.files import read_text
from snowpea.config.settings.validation import folded

MAX_FRONT_CHARS = 32_000
MAX_NESTING = 100

_OPENING = r"\A\s*---[ \t]*\n"
_CLOSING = r"(?m)^[ \t]?(?:---+|\.\.\.)[ \t]*$"
_KEY = r"(?m)^([A-Za-z][\w-]*)[ \t]*:"
_PLAIN = r" *\w[^#\x00-\x1f\x7f-\x9f\u2028\u2029]*\n*"  # one line that YAML would leave as it is
_WORD = r"(?:[^\s,()\[\]\"']|\((?:[^()]|\([^()]*\))*\))+"
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


class Page(Struct, frozen=True):
    """A field is found by its name in any letter case, with or without `-` and `_`."""

    path: str
    fields: dict[str, str]  # as written
    body: str

    def text(self, name: str) -> str:
        """On one line."""
        value = self.value(name)
        if not isinstance(value, str):  # as in `argument-hint: [file]`
            value = self.fields[folded(name)]
        return one_line(value)

    def words(self, name: str) -> tuple[str, ...] | None:
        """A list, or text divided at commas and spaces, but not within `Bash(git add *)`."""
        value = self.value(name)
        if value == "":
            return None
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            items = [self.fields[folded(name)]]
        return tuple(word for item in items for word in re.findall(_WORD, item) if word != "-")

    def flag(self, name: str, default: bool) -> bool:
        if (word := self.text(name).lower()) and word not in _FLAGS:
            raise ConfigError(f"{self.path}: `{name}` must be true or false, not {word[:40]!r}")
        return _FLAGS.get(word, default)

    def number(self, name: str) -> int | None:
        if (word := self.text(name)) and not re.fullmatch(r"[1-9][0-9]{0,8}", word):
            raise ConfigError(f"{self.path}: `{name}` must be a count, not {word[:40]!r}")
        return int(word) if word else None

    def value(self, name: str) -> Any:
        """Each field is YAML by itself, so one that is not costs the others nothing."""
        if (written := self.fields.get(folded(name))) is None:
            return ""
        if re.fullmatch(_PLAIN, written):
            return written.strip(" \n")  # as most are, which spares the slow import
        import yaml

        if sum(map(written.count, ("[", "{", "- ", "? "))) > MAX_NESTING:
            return written  # the parser recurses
        if re.match(r"[ \t]*\w.* #\w", written):
            return written  # as in "fixes #12", where YAML would see a comment
        try:
            loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # both leave scalars as text
            return yaml.load(f"value: {written}\n", loader)["value"]
        except yaml.YAMLError:
            text = re.sub(r"\A[>|][+-]?[ \t]*\n", "", written.strip())
            return text[1:-1] if text[:1] in ("'", '"') and text[0] == text[-1] else text


def read_page(path: str) -> Page:
    return parse_page(path, _read_markdown(path))


def parse_page(path: str, text: str) -> Page:
    if not (opening := re.match(_OPENING, text)):
        return Page(path, {}, text.strip())
    rest = text[opening.end() :]
    if not (closing := re.search(_CLOSING, rest)):
        raise ConfigError(f"{path}: the front matter has no closing `---` line")
    if closing.start() > MAX_FRONT_CHARS:
        raise ConfigError(f"{path}: the front matter is longer than {MAX_FRONT_CHARS} characters")
    _, *parts = re.split(_KEY, _dedented(rest[: closing.start()]))
    fields = dict(zip(map(folded, parts[::2]), parts[1::2], strict=True))
    return Page(path, fields, rest[closing.end() :].strip())


def one_line(text: str) -> str:
    """Fit for a terminal: no line breaks or control characters."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _dedented(front: str) -> str:
    indent = re.match(r"\n*([ \t]*)", front)
    return re.sub(rf"(?m)^{indent[1]}", "", front) if indent and indent[1] else front


def _read_markdown(path: str) -> str:
    # A link in a cloned project must not put a key file into the prompt.
    if not (target := os.path.realpath(path)).lower().endswith(".md"):
        raise ConfigError(f"{path}: a link to {target}, which is not a Markdown file")
    try:
        text = read_text(path)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path}: not valid UTF-8; save it as UTF-8")
    return text
