"""Vendors, models, effort and usage, and what `setup` and `doctor` ask."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from snowpea.config.models.choice import EffortSource
from snowpea.config.models.endpoint import Effort, Endpoint
from snowpea.config.settings.schema import Profile
from snowpea.rpc.methods.base import Method, Ok
from snowpea.rpc.methods.settings import SettingsScope
from snowpea.rpc.wire import Wire

Environment = dict[str, str] | None  # the client's, for its keys, URLs and proxy
Day = Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\d$")]


class ProviderRow(Wire):
    vendor: str
    label: str
    default_model: str
    models: list[str]
    configured: bool
    default: bool
    auth_methods: list[str]
    auth_status: Literal["unconfigured", "active"]
    preset: str
    custom: bool
    supports_effort: bool
    base_url: str | None
    key_source: str | None  # a variable's name, or "credentials.json"


class ProviderList(Wire):
    providers: list[ProviderRow]


class ListProviders(Method[ProviderList]):
    """Every vendor and named local server. Contacts none."""

    method = "provider.list"
    env: Environment = None


class ModelList(Wire):
    vendor: str
    models: list[str]
    current: str
    source: Literal["live", "settings", "curated"]
    detail: str
    vision: dict[str, bool]


class ListModels(Method[ModelList]):
    """A vendor's models, from its server if that lists them; else `detail` says why not."""

    method = "provider.models"
    vendor: str | None = None
    env: Environment = None


class Findings(Wire):
    status: Literal["ok", "refused", "failed"]  # "refused" is said of the key
    base_url: str
    message: str = ""  # what failed; if the status is "ok", only the listing did
    models: dict[str, int | None] = field(default_factory=dict)  # each with its context window


class CheckProvider(Method[Findings]):
    """Test a vendor's key and list its models, as if `config` had been saved. Costs no tokens."""

    method = "provider.check"
    vendor: str
    config: dict[str, Any] = field(default_factory=dict)
    env: Environment = None


class Servers(Wire):
    servers: dict[str, Findings]


class DiscoverServers(Method[Servers]):
    """The local servers that answer at the addresses in `setup.localServers`, by type."""

    method = "provider.discover"


class Probe(Method[Findings]):
    """What the supervisor sends to the utility worker."""

    method = "provider.probe"
    callers = "commands"
    endpoint: Endpoint
    env: dict[str, str]
    patience_sec: float


class ConfigureProvider(Method[Ok]):
    """Merge `config` into `providers.<vendor>`; null clears a key.

    `api_key` goes to `credentials.json`. The vendor becomes the default if there is none.
    """

    method = "provider.configure"
    vendor: str
    config: dict[str, Any]


class RemoveProvider(Method[Ok]):
    """Forget a vendor's settings and key, with its profiles and what names them."""

    method = "provider.remove"
    vendor: str


class CatalogEntry(Wire):
    id: str
    label: str
    tier: Literal["free", "paid", "subscription"]
    key: Literal["no key", "key optional", "key required", "self-hosted"]
    default: bool
    description: str
    active: bool
    tags: tuple[str, ...] = ()
    installable: bool = False
    install_hint: str | None = None
    recommended: bool = False


class Catalog(Wire):
    vendors: list[CatalogEntry]
    tools: list[CatalogEntry]
    search: tuple[CatalogEntry, ...] = ()
    browser: tuple[CatalogEntry, ...] = ()
    gateway: tuple[CatalogEntry, ...] = ()
    image: tuple[CatalogEntry, ...] = ()
    stt: tuple[CatalogEntry, ...] = ()
    tts: tuple[CatalogEntry, ...] = ()


class ShowCatalog(Method[Catalog]):
    """What a set-up screen offers."""

    method = "setup.catalog"
    env: Environment = None


class ProjectProfiles(Wire):
    profiles: dict[str, Profile]
    agents: dict[str, str]


class Profiles(Wire):
    workdir: str | None
    default: str | None
    global_default: str | None
    project_default: str | None
    profiles: dict[str, Profile]
    agents: dict[str, str]
    project: ProjectProfiles


class ListProfiles(Method[Profiles]):
    """The model profiles in force in a directory, the default, and each agent's."""

    method = "model.profiles"
    workdir: str | None = None


class RemoveProfile(Method[Ok]):
    """Remove a profile, and what names it in the same file. `settings.set` adds one."""

    method = "model.removeProfile"
    name: str
    scope: SettingsScope = "global"
    workdir: str | None = None


class CurrentModel(Wire):
    provider: str | None
    model: str | None
    pinned: bool
    profile: str | None
    notices: list[str]


class GetModel(Method[CurrentModel]):
    """The model of a session's next turn."""

    method = "session.getModel"
    session_id: str


class SetModel(Method[CurrentModel]):
    """Pin a profile, `vendor:model` or vendor, from the next prompt. Null or `inherit` unpins.

    With `anyName`, a name that is none of those is a model of the vendor in use.
    """

    method = "session.setModel"
    session_id: str
    model: str | None = None
    any_name: bool = False


class CurrentEffort(Wire):
    session_id: str
    effort: Effort | None  # None leaves it to the vendor
    effort_source: EffortSource
    pinned: Effort | None


class GetEffort(Method[CurrentEffort]):
    """The reasoning effort of a session's next turn."""

    method = "session.getEffort"
    session_id: str


class SetEffort(Method[CurrentEffort]):
    """Pin the reasoning effort, from the next prompt. Null unpins."""

    method = "session.setEffort"
    session_id: str
    effort: Effort | None = None


class Spent(Wire):
    requests: int
    input_tokens: int  # the cached ones included
    cached_tokens: int
    output_tokens: int
    cost: float | None  # of the requests whose price is known, if there are any
    unpriced_requests: int


class SpentBySession(Spent):
    session_id: str
    workdir: str


class SpentByModel(Spent):
    provider: str
    model: str


class SpentByDay(Spent):
    day: str


class UsageReport(Wire):
    total: Spent
    sessions: list[SpentBySession]
    models: list[SpentByModel]
    days: list[SpentByDay]


class ReportUsage(Method[UsageReport]):
    """Tokens and US dollars by session, model and UTC day. Deleted sessions do not count."""

    method = "usage.report"
    session_id: str | None = None
    since: Day | None = None
