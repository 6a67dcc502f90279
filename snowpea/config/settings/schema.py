"""The known keys of the settings files, and their defaults."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from snowpea.config.errors import ConfigError
from snowpea.config.models.endpoint import LOCAL_SERVERS, Effort, Thinking, Vendor, WireFormat
from snowpea.config.models.vendors import VENDORS
from snowpea.config.permissions.rules import Mode, Rule
from snowpea.config.settings.sections import Count, Seconds, SecondsOrZero, Section
from snowpea.config.settings.sections.agents import AgentsSettings, ProjectAgents
from snowpea.config.settings.sections.browser import BrowserSettings
from snowpea.config.settings.sections.gateways import GatewaySettings
from snowpea.config.settings.sections.mcp import McpSettings
from snowpea.config.settings.sections.media import AudioSettings, MediaSettings
from snowpea.config.settings.sections.memory import MemorySettings
from snowpea.config.settings.sections.scheduler import SchedulerSettings
from snowpea.config.settings.sections.skills import SkillsSettings
from snowpea.config.settings.sections.updates import UpdatesSettings
from snowpea.config.settings.sections.web import SearchSettings, WebSettings
from snowpea.config.settings.sections.workflows import RalphSettings, TeamSettings

Dollars = Annotated[float, Meta(ge=0, le=10**9)]
ServerType = Literal["ollama", "vllm", "lmstudio", "llamacpp", "generic"]

ALWAYS_ENABLED = "interaction"  # the category of tools without which the model cannot ask


class ProviderSettings(Struct):
    base_url: str | None = None
    model: str | None = None
    models: list[str] = []  # to choose from where the server lists none
    max_tokens: Count | None = None
    context_window: Count | None = None
    context_windows: dict[str, Count] = {}  # by model, as the server reported them
    thinking: Thinking | None = None
    vision: bool | None = None  # false sends no images
    wire: WireFormat | None = None  # by default, by vendor and model
    first_byte_timeout_sec: Seconds | None = None  # for a reply's first content: 600, local 1800
    idle_timeout_sec: Seconds | None = None  # the longest silence after that: 300, local 600
    preset: Literal["local"] | None = None  # makes a further local server of a name
    variant: ServerType | None = None  # gives a local server its usual port
    label: str | None = None


class Profile(Section):
    provider: str
    model: str | None = None  # by default, the vendor's
    fallback: str | None = None  # another profile


class ModelSettings(Section):
    default: str | None = None  # a profile
    profiles: dict[str, Profile] = {}


class ProjectModels(ModelSettings):
    agents: dict[str, str] = {}  # a profile for each agent


class PriceSettings(Section):
    input: Dollars  # dollars for a million tokens
    output: Dollars
    cached: Dollars | None = None  # by default, as input
    cache_write: Dollars | None = None  # by default, as input


class AgentSettings(Section):
    # then the model reports, and a person may grant as many again
    max_tool_rounds: Count = field(default=200, name="max_tool_rounds")
    # for one reply, reasoning included. One that is cut off is continued, twice at most
    max_tokens: Count = field(default=32768, name="max_tokens")
    # a spent quota, or a `Retry-After` over 60 s, fails at once
    max_retries: Annotated[int, Meta(ge=0, le=100)] = 5
    retry_base_sec: SecondsOrZero = 1  # the wait doubles, up to 30 s
    context_file_max_chars: Count = 32_000  # for each instruction file
    ignore_context_files: bool = False
    effort: Effort | None = None  # by default, the vendor's
    effort_by: dict[str, Effort] = {}  # by "vendor" or "vendor:model"
    thinking: Thinking = "auto"  # where the vendor has that switch


class ToolSettings(Section):
    max_output_chars: Annotated[int, Meta(ge=1000, le=10**6)] = field(
        default=20_000, name="max_output_chars"
    )
    max_result_lines: Count = 400
    read_before_write: bool = True
    # none means all. `interaction` is always on, so listing it alone turns the others off
    enabled_categories: list[str] = field(default=[], name="enabled_categories")

    def enables(self, category: str) -> bool:
        enabled = [name.strip().lower() for name in self.enabled_categories]
        return not enabled or category in (*enabled, ALWAYS_ENABLED)

    def why_off(self, category: str) -> str | None:
        return None if self.enables(category) else f"tools.enabled_categories lacks {category}"


class ContextSettings(Section):
    auto_compact: bool = True
    auto_compact_percent: Annotated[float, Meta(ge=10, le=100)] = 85  # of the window
    keep_last_messages: Annotated[int, Meta(ge=0, le=1000)] = 4  # through a compaction


class SetupSettings(Section):
    # where the wizard looks in place of the usual ports: `{"vllm": "http://box:8000/v1"}`
    local_servers: dict[ServerType, str] | None = None


class ApprovalSettings(Section):
    timeout_sec: Seconds = 300


class QuestionSettings(Section):
    timeout_sec: Seconds = 600


class DaemonSettings(Section):
    # exit this long after nothing keeps it alive. 0 means never
    idle_timeout_sec: SecondsOrZero = 1800
    # an idle session that every client has left then closes. 0 means never
    close_unattended_sec: SecondsOrZero = 1800
    hibernate_sec: SecondsOrZero = 30  # an idle session then gives up its worker
    service_idle_sec: SecondsOrZero = 60  # a service that holds nothing then exits
    max_workers: Count | None = None  # turns at once; by default, one for each 64 MiB of memory
    worker_silence_sec: Seconds = 60  # a worker that hangs for this long is ended
    # so is one that grows past this
    worker_memory_mib: Count = field(default=2048, name="workerMemoryMiB")
    spawn_workers: bool = False  # in place of forking them; always on macOS
    # for the sessions of clients that send none. Keys among them move to `credentials.json`
    env: dict[str, str] = {}


class RuleSettings(Section):
    allowlist: list[Rule] = []  # rules as typed, or as `{"pattern", "target"}`
    denylist: list[Rule] = []


class Settings(RuleSettings):
    """`settings.json` in the home."""

    # by vendor; the key `default` holds the id of one
    providers: dict[str, ProviderSettings | str] = {}
    models: ModelSettings = field(default_factory=ModelSettings)
    prices: dict[str, PriceSettings] = {}  # by "vendor:model" or "model"
    agents: AgentsSettings = field(default_factory=AgentsSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    tools: ToolSettings = field(default_factory=ToolSettings)
    context: ContextSettings = field(default_factory=ContextSettings)
    setup: SetupSettings = field(default_factory=SetupSettings)
    approvals: ApprovalSettings = field(default_factory=ApprovalSettings)
    questions: QuestionSettings = field(default_factory=QuestionSettings)
    daemon: DaemonSettings = field(default_factory=DaemonSettings)
    skills: SkillsSettings = field(default_factory=SkillsSettings)
    mcp: McpSettings = field(default_factory=McpSettings)
    team: TeamSettings = field(default_factory=TeamSettings)
    ralph: RalphSettings = field(default_factory=RalphSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    scheduler: SchedulerSettings = field(default_factory=SchedulerSettings)
    gateway: GatewaySettings = field(default_factory=GatewaySettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    web: WebSettings = field(default_factory=WebSettings)
    browser: BrowserSettings = field(default_factory=BrowserSettings)
    media: MediaSettings = field(default_factory=MediaSettings)
    audio: AudioSettings = field(default_factory=AudioSettings)
    updates: UpdatesSettings = field(default_factory=UpdatesSettings)

    def __post_init__(self) -> None:
        for name, value in self.providers.items():
            if isinstance(value, str) != (name == "default"):
                wanted = "a vendor's name" if name == "default" else "an object"
                raise ValueError(f"providers.{name} must be {wanted}")
            if isinstance(value, ProviderSettings) and value.preset:
                check_server_name(name)
        assigned = {f"agents.models.{agent}": name for agent, name in self.agents.models.items()}
        self.check_routing(self.models, assigned, self.models.profiles)

    def provider(self, vendor_id: str) -> ProviderSettings:
        saved = self.providers.get(vendor_id)
        return saved if isinstance(saved, ProviderSettings) else ProviderSettings()

    def vendor_ids(self) -> list[str]:
        servers = (name for name in self.providers if self.provider(name).preset)
        return list(dict.fromkeys((*VENDORS, *servers)))

    def vendor(self, name: str) -> Vendor:
        """A vendor that snowpea knows, or a local server that these settings name."""
        vendor_id = name.strip().lower()
        saved = self.provider(vendor_id)
        if vendor_id != "local" and vendor_id in VENDORS:
            return VENDORS[vendor_id]
        if vendor_id != "local" and not saved.preset:
            known = ", ".join(self.vendor_ids())
            raise ConfigError(f"unknown vendor {name[:100]!r}; choose one of {known}")
        local, prefix = VENDORS["local"], f"SNOWPEA_{vendor_id.upper().replace('-', '_')}"
        return structs.replace(
            local,
            id=vendor_id,
            label=saved.label or (local.label if vendor_id == "local" else vendor_id),
            base_url=LOCAL_SERVERS.get(saved.variant or "", local.base_url),
            key_variables=(f"{prefix}_API_KEY",),
            url_variable=f"{prefix}_BASE_URL",
        )

    def check_routing(
        self, models: ModelSettings, assigned: dict[str, str], profiles: Mapping[str, Profile]
    ) -> None:
        """Raise ConfigError unless each vendor is known, and each profile is one of `profiles`."""
        named = {"models.default": models.default, **assigned}
        for name, profile in models.profiles.items():
            named[f"models.profiles.{name}.fallback"] = profile.fallback
            try:
                self.vendor(profile.provider)
            except ConfigError as error:
                raise ConfigError(f"models.profiles.{name}: {error}") from None
        for place, wanted in named.items():
            if wanted is not None and wanted not in profiles:
                raise ConfigError(f"{place}: {no_such_profile(wanted, profiles)}")


class ProjectSettings(RuleSettings):
    """`.snowpea/settings.json` and `settings.local.json` in a project."""

    default_mode: Mode | None = None  # the nearest wins
    backend: dict[str, Any] | str | None = None  # `kind`, and the keys of `/backend`
    models: ProjectModels | None = None
    agents: ProjectAgents | None = None

    @property
    def backend_kind(self) -> str:
        kind = self.backend.get("kind") if isinstance(self.backend, dict) else self.backend
        return str(kind).lower() if self.backend else "local"


def check_server_name(name: str) -> None:
    if name == "default" or (name != "local" and name in VENDORS):
        raise ConfigError(f"{name!r} is taken; give the local server another name")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
        raise ConfigError(
            f"{name[:100]!r} cannot name a server: use up to 32 of a-z, 0-9, _ and -,"
            " starting with a letter"
        )


def no_such_profile(name: str, profiles: Mapping[str, Profile]) -> str:
    known = f"choose one of {', '.join(profiles)}, or " if profiles else ""
    return f"there is no profile {name[:100]!r}; {known}add it with `snowpea model add`"
