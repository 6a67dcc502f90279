"""What a request asks for beyond its conversation, and what to give up if the server refuses."""

import re
from collections.abc import Sequence
from typing import NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.models.endpoint import Effort, Endpoint
from snowpea.workers.conversation import AssistantMessage, Message, Prefix
from snowpea.workers.providers.dialects import EFFORT, dialect_of, family_of
from snowpea.workers.providers.text import Json

MIN_OUTPUT_TOKENS = 1024
ABOUT_REPLAY = (
    r"signature|encrypted.content|reasoning_(content|details)|of type 'reasoning'"
    r"|required 'reasoning' item|thinking` blocks"
)
ABOUT_THINKING = r"think|reasoning|effort"
ABOUT_LIMIT = r"max_?(completion_|output_?|new_)?tokens|output tokens|in the (completion|output)"


class Fields(NamedTuple):
    """Where a wire format takes its options, with dots for nesting."""

    limit: str
    effort: str
    always: Json | None = None
    for_reasoning: Json | None = None  # sent to models that reason
    needs_limit: bool = False


class Terms(Struct, frozen=True):
    fields: Fields
    options: Json  # flat
    forgotten: int = 0  # this many messages go without their reasoning

    @property
    def max_tokens(self) -> int | None:
        return self.options.get(self.fields.limit)

    def nested(self) -> Json:
        body: Json = {}
        for path, value in self.options.items():
            *parents, name = path.split(".")
            place = body
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = value
        return body

    def conceding(self, complaint: str, messages: Sequence[Message]) -> "Terms | None":
        """These terms without what the server complains of, if that is anything we can spare."""
        if re.search(ABOUT_REPLAY, complaint, re.I) and _has_reasoning(messages[self.forgotten :]):
            return replace(self, forgotten=len(messages))
        if blamed := self._blamed_options(complaint):
            return self._without(blamed)
        if not (self.max_tokens and re.search(ABOUT_LIMIT, complaint, re.I)):
            return None
        if not self.fields.needs_limit:
            return self._without([self.fields.limit])  # the server then allows what it can
        if self.max_tokens // 2 >= MIN_OUTPUT_TOKENS:
            return replace(self, options=self.options | {self.fields.limit: self.max_tokens // 2})
        return None

    def _blamed_options(self, complaint: str) -> list[str]:
        """Those named in full, else by their outermost field, else by their topic."""
        paths = [path for path in self.options if path != self.fields.limit]
        words = {word.strip(".") for word in re.findall(r"[\w.]+", complaint)}
        on_topic = re.search(ABOUT_THINKING, complaint, re.I)
        return (
            [path for path in paths if path in words]
            or [path for path in paths if path.partition(".")[0] in words]
            or [path for path in paths if on_topic and re.search(ABOUT_THINKING, path)]
        )

    def _without(self, paths: list[str]) -> "Terms":
        kept = {path: value for path, value in self.options.items() if path not in paths}
        return replace(self, options=kept)


def terms_for(endpoint: Endpoint, prefix: Prefix, fields: Fields) -> Terms:
    dialect, family = dialect_of(endpoint), family_of(endpoint)
    options = {fields.limit: endpoint.max_tokens} | (fields.always or {}) | family.always
    if prefix.tools:
        options |= dialect.with_tools
    if dialect.cache_key_field and endpoint.cache_key:
        options[dialect.cache_key_field] = endpoint.cache_key
    if family.levels:
        options |= fields.for_reasoning or {}
    if endpoint.thinking == "off":
        options |= family.off
    else:
        options |= family.auto | (family.on if endpoint.thinking == "on" else {})
        if endpoint.effort and family.levels and endpoint.vendor.supports_effort:
            options[EFFORT] = family.levels[get_args(Effort).index(endpoint.effort)]
    if EFFORT in options:
        options[fields.effort] = options.pop(EFFORT)
    return Terms(fields, options)


def _has_reasoning(messages: Sequence[Message]) -> bool:
    return any(isinstance(message, AssistantMessage) and message.opaque for message in messages)
