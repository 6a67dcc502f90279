"""How vendors and their models differ within a wire format, as data.

Fields of a request's body are written flat, with dots for nesting.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.models.endpoint import Endpoint, WireFormat
from snowpea.workers.providers.text import Json

EFFORT = "effort"  # stands for the field in which the wire format takes it
SKIP_SIGNATURE = "skip_thought_signature_validator"  # Google's own stand-in
OPENAI_URL = re.compile(r"https://(\w+\.)?api\.openai\.com(:443)?(/|$)")
OPENAI_UNREASONING = r"^(ft:)?(gpt-[34]|chatgpt)|^gpt-.*-chat"


class Family(Struct, frozen=True):
    """Models that are told to think in the same way."""

    pattern: str = ""  # found in their names
    levels: tuple[str, ...] = ()  # their words for low, medium, high and max
    auto: Json = {}  # also sent when thinking is on
    on: Json = {}
    off: Json = {}  # for those that cannot stop, the least that they can do
    always: Json = {}
    bare_reply: Json = {}  # what a reply must carry if its own reasoning is not there
    bare_call: Json = {}  # the same for a reply's first call


class Dialect(Struct, frozen=True):
    families: tuple[Family, ...]  # the first that matches counts
    limit_field: str = ""  # where chat completions take it, if not in `max_tokens`
    effort_field: str = ""  # likewise, if not in `reasoning_effort`
    cache_key_field: str = ""
    with_tools: Json = {}
    can_forbid_calls: bool = True
    open_list: bool = False  # its list of models may need no key, and so cannot test one
    key_path: str = ""  # a GET that tests the key, if not that list


TO_HIGH = ("low", "medium", "high", "high")
TO_XHIGH = ("low", "medium", "high", "xhigh")
TO_MAX = ("low", "medium", "high", "max")
NO_MEDIUM = ("low", "high", "high", "max")

LOWEST = {EFFORT: "low"}
NO_EFFORT = {EFFORT: "none"}
ENABLED = {"thinking.type": "enabled"}
DISABLED = {"thinking.type": "disabled"}
ADAPTIVE = {"thinking.type": "adaptive", "thinking.display": "summarized"}
THOUGHTS = {"generationConfig.thinkingConfig.includeThoughts": True}
PRESERVED = ENABLED | {"thinking.clear_thinking": False}
BLANK_REASONING = {"reasoning_content": " "}  # an empty string counts as missing

CLAUDE = (
    Family(r"claude-(3|\w+-4(-[015])?(-\d{8}|$))", on=ENABLED | {"thinking.budget_tokens": 8192}),
    Family(r"claude-\w+-4", TO_MAX, on=ADAPTIVE),
    Family(r"claude-((sonnet|opus)-5$|haiku)", TO_MAX, ADAPTIVE, off=DISABLED),
    Family(r"claude-sonnet-5-5", TO_MAX, ADAPTIVE, off={"thinking.type": "between_tools"}),
    Family(r"claude-", TO_MAX, ADAPTIVE, off=LOWEST),
    Family("", TO_MAX, on=ADAPTIVE, off=DISABLED),
)
GPT = (
    Family(OPENAI_UNREASONING),
    Family(r"^gpt-5\.1", TO_HIGH, on={EFFORT: "medium"}, off=NO_EFFORT),
    Family(r"^gpt-5\.[2-5]", TO_XHIGH, on={EFFORT: "medium"}, off=NO_EFFORT),
    Family(r"^gpt-(5\.6|.*-(luna|terra))", TO_MAX, off=NO_EFFORT),
    Family(r"^gpt-[6-9]", TO_MAX, off=LOWEST),
    Family("", TO_HIGH, off=LOWEST),
)
GEMINI = (
    Family(r"gemma"),
    Family(r"gemini-2", auto=THOUGHTS),
    Family(r"gemini-4-(neon|hydrogen)", TO_XHIGH, THOUGHTS, off=LOWEST),
    Family("", TO_HIGH, THOUGHTS, off=LOWEST),
)
GROK = (
    Family(r"grok-4\.20"),
    Family(r"grok-4\.3", TO_HIGH, off=NO_EFFORT),
    Family(r"grok-4\.5", TO_HIGH, off=LOWEST),
    Family("", TO_XHIGH, off=LOWEST),
)
GLM = (
    Family(r"glm-(4|5(\.[12])?(?![.\d]))", auto=PRESERVED, off=DISABLED),
    Family("", NO_MEDIUM, PRESERVED, off=LOWEST),
)
KIMI = (
    Family(r"kimi-k2", on=ENABLED, off=DISABLED, bare_reply=BLANK_REASONING),
    Family("", NO_MEDIUM, off=LOWEST, bare_reply=BLANK_REASONING),
)
QWEN = Family(
    levels=("low", "medium", "xhigh", "xhigh"),
    auto={"preserve_thinking": True},
    on={"enable_thinking": True},
    off={"enable_thinking": False},
)
ROUTED = Family("", TO_XHIGH, on={"reasoning.enabled": True}, off=NO_EFFORT)
LOCAL = Family(
    levels=TO_HIGH,
    on={"chat_template_kwargs.enable_thinking": True},
    off={"chat_template_kwargs.enable_thinking": False} | NO_EFFORT,
)
COMPATIBLE = (
    Family(OPENAI_UNREASONING),
    Family(r"^(deepseek|kimi)", NO_MEDIUM, off=DISABLED, bare_reply=BLANK_REASONING),
    Family(
        r"^(models/)?gemini",
        TO_HIGH,
        off=LOWEST,
        bare_call={"extra_content": {"google": {"thought_signature": SKIP_SIGNATURE}}},
    ),
    Family("", TO_HIGH, off=NO_EFFORT),
)

DIALECTS = {
    "anthropic": Dialect(CLAUDE),
    "openai": Dialect(GPT, "max_completion_tokens", cache_key_field="prompt_cache_key"),
    "compatible": Dialect(COMPATIBLE, "max_completion_tokens", open_list=True),
    "openrouter": Dialect(
        (replace(ROUTED, pattern="anthropic/", always={"cache_control.type": "ephemeral"}), ROUTED),
        effort_field="reasoning.effort",
        cache_key_field="session_id",
        key_path="/key",
    ),
    "gemini": Dialect(GEMINI),
    "xai": Dialect(GROK, cache_key_field="prompt_cache_key"),
    # Without `tool_stream`, a long call is minutes of silence.
    "glm": Dialect(GLM, with_tools={"tool_stream": True}, can_forbid_calls=False),
    "minimax": Dialect(
        (Family(off=DISABLED, always={"reasoning_split": True}),), "max_completion_tokens"
    ),
    "kimi": Dialect(KIMI, "max_completion_tokens", cache_key_field="prompt_cache_key"),
    "deepseek": Dialect(
        (Family("", NO_MEDIUM, on=ENABLED, off=DISABLED, bare_reply=BLANK_REASONING),)
    ),
    "qwen": Dialect((QWEN,), with_tools={"parallel_tool_calls": True}),
    "local": Dialect((LOCAL,), open_list=True),
}


def wire_of(endpoint: Endpoint) -> WireFormat:
    if endpoint.wire:
        return endpoint.wire
    if _is_at_openai(endpoint) and not re.search(OPENAI_UNREASONING, endpoint.model):
        return "openai-responses"
    return endpoint.vendor.wire


def dialect_of(endpoint: Endpoint) -> Dialect:
    """A vendor's own ways are no use at another's server, or in a format that is not its own."""
    name, wire = endpoint.vendor.dialect, wire_of(endpoint)
    if wire == endpoint.vendor.wire:
        return DIALECTS["compatible" if name == "openai" and not _is_at_openai(endpoint) else name]
    return DIALECTS[{"openai-chat": "compatible", "openai-responses": "openai"}.get(wire, wire)]


def family_of(endpoint: Endpoint) -> Family:
    families = dialect_of(endpoint).families
    return next(family for family in families if re.search(family.pattern, endpoint.model))


def _is_at_openai(endpoint: Endpoint) -> bool:
    return endpoint.vendor.dialect == "openai" and bool(OPENAI_URL.match(endpoint.base_url))
