"""Which model a session uses."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from snowpea.config.errors import ConfigError
from snowpea.config.models import prices
from snowpea.config.models.endpoint import Effort, Endpoint, Route, Vendor
from snowpea.config.models.prices import Price, Rates
from snowpea.config.models.routing import routing_of
from snowpea.config.projects.project import Project
from snowpea.config.settings.schema import Profile, Settings
from snowpea.config.settings.snapshot import Snapshot

FORCING_VARIABLE = "SNOWPEA_PROVIDER"
NO_VENDOR = (
    "no model vendor is set up. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY,"
    " or run `snowpea setup`, which asks, or takes --vendor, --base-url, --model and --key"
)

EffortSource = Literal["session", "model", "vendor", "default"]


class Pin(Struct, frozen=True, omit_defaults=True):
    """What a session has chosen for itself."""

    provider: str | None = None
    model: str | None = None
    profile: str | None = None
    effort: Effort | None = None


class Choice(Struct, frozen=True):
    routes: list[Route]  # the model, and then its fallbacks
    effort_source: EffortSource
    notices: list[str] = []


class Selection(Struct, frozen=True):
    """A choice by name, which needs no key."""

    vendor: Vendor
    model: str
    profile: str | None = None
    fallbacks: dict[str, Profile] = {}
    overruled: str | None = None  # the vendor of the pin, if the environment forces another


def pin_for(
    snapshot: Snapshot,
    project: Project | None,
    env: Mapping[str, str],
    provider: str | None,
    reference: str | None,
) -> Pin:
    """`reference` is a profile, `vendor:model`, a vendor, or the name of a model."""
    settings = snapshot.settings
    vendor_id = settings.vendor(provider).id if provider else None
    if not (reference := (reference or "").strip()):
        return Pin(vendor_id)
    head, _, model = reference.partition(":")
    named, given = head.lower(), vendor_id or _forced(settings, env)
    # A local server's own names may begin like a vendor, as Ollama's `qwen:7b` does.
    is_local_name = model and given and given != named and settings.vendor(given).self_hosted
    if profile := routing_of(settings, project).profiles.get(reference):
        pin, named = Pin(profile=reference), settings.vendor(profile.provider).id
    elif named in settings.vendor_ids() and not is_local_name:
        pin = Pin(named, model or None)
    else:
        return Pin(vendor_id, reference)
    if vendor_id not in (None, named):
        raise ConfigError(f"{reference} is served by {named}, not by {vendor_id}")
    return pin


def choose(
    snapshot: Snapshot,
    project: Project | None,
    env: Mapping[str, str],
    pin: Pin,
    last_vendor: str | None,
) -> Choice:
    """Raises ConfigError if no vendor is set up, or the chosen one has no key."""
    chosen = select(snapshot, project, env, pin, last_vendor)
    if chosen is None:
        raise ConfigError(NO_VENDOR)
    routes = [route_to(snapshot, env, chosen.vendor, chosen.model, pin.effort)]
    notices = []
    if chosen.overruled:
        notices.append(f"{FORCING_VARIABLE} forces {chosen.vendor.id}, not {chosen.overruled}")
    for name, profile in chosen.fallbacks.items():
        vendor = snapshot.settings.vendor(profile.provider)
        model = profile.model or model_of(snapshot.settings, vendor)
        try:
            routes.append(route_to(snapshot, env, vendor, model, pin.effort))
        except ConfigError as error:
            notices.append(f"the fallback {name} cannot be used: {error}")
    source = effort_of(snapshot.settings, chosen.vendor.id, chosen.model, pin.effort)[1]
    return Choice(routes, source, notices)


def select(
    snapshot: Snapshot,
    project: Project | None,
    env: Mapping[str, str],
    pin: Pin,
    last_vendor: str | None,
) -> Selection | None:
    """None if no vendor is set up."""
    settings = snapshot.settings
    routing, forced = routing_of(settings, project), _forced(settings, env)
    if pin.profile and pin.profile not in routing.profiles:
        raise ConfigError(
            f"this session's profile {pin.profile!r} no longer exists; choose another with /model"
        )
    name = pin.profile or (None if pin.provider else routing.default)
    fallbacks = routing.chain(name) if name else {}
    profile = fallbacks.pop(name) if name else None
    wanted = settings.vendor(profile.provider).id if profile else pin.provider

    if forced and wanted not in (None, forced):
        vendor, is_pinned = settings.vendor(forced), bool(pin.profile or pin.provider)
        model = (None if is_pinned else pin.model) or model_of(settings, vendor)
        return Selection(vendor, model, overruled=wanted if is_pinned else None)
    if profile and not pin.model:
        vendor = settings.vendor(profile.provider)
        usable = {n: p for n, p in fallbacks.items() if forced in (None, p.provider.lower())}
        return Selection(vendor, profile.model or model_of(settings, vendor), name, usable)
    vendor_id = forced or pin.provider or last_vendor or wanted or _default_vendor(settings)
    if vendor_id is None:
        vendor_id = next((vendor.id for vendor in snapshot.set_up_vendors(env)), None)
    if vendor_id is None:
        return None
    vendor = settings.vendor(vendor_id)
    return Selection(vendor, pin.model or model_of(settings, vendor))


def _default_vendor(settings: Settings) -> str | None:
    name = settings.providers.get("default")
    try:
        return None if name is None else settings.vendor(str(name)).id
    except ConfigError as error:
        raise ConfigError(f"providers.default in the home's settings.json: {error}") from None


def route_to(
    snapshot: Snapshot,
    env: Mapping[str, str],
    vendor: Vendor,
    model: str,
    pinned_effort: Effort | None = None,
) -> Route:
    settings = snapshot.settings
    saved, url = settings.provider(vendor.id), snapshot.url(vendor, env)
    facts = prices.Facts() if vendor.self_hosted else prices.look_up(vendor.id, url, model)
    window = saved.context_window or saved.context_windows.get(model) or facts.context_window
    endpoint = Endpoint(
        vendor=vendor,
        base_url=url,
        model=model,
        key=snapshot.key(vendor, url, env),
        max_tokens=saved.max_tokens or settings.agent.max_tokens,
        first_byte_timeout=saved.first_byte_timeout_sec or (1800 if vendor.self_hosted else 600),
        idle_timeout=saved.idle_timeout_sec or (600 if vendor.self_hosted else 300),
        context_window=window,
        effort=effort_of(settings, vendor.id, model, pinned_effort)[0],
        thinking=saved.thinking or settings.agent.thinking,
        wire=saved.wire,
    )
    return Route(endpoint, own_price(settings, vendor.id, model) or facts.price, saved.vision)


def model_of(settings: Settings, vendor: Vendor) -> str:
    return settings.provider(vendor.id).model or vendor.default_model


def known_models(settings: Settings, vendor: Vendor) -> list[str]:
    """Those that can be named without asking the server."""
    saved = settings.provider(vendor.id)
    return list(dict.fromkeys((model_of(settings, vendor), *(saved.models or vendor.models))))


def effort_of(
    settings: Settings, vendor_id: str, model: str, pinned: Effort | None
) -> tuple[Effort | None, EffortSource]:
    if pinned:
        return pinned, "session"
    if effort := settings.agent.effort_by.get(f"{vendor_id}:{model}"):
        return effort, "model"
    if effort := settings.agent.effort_by.get(vendor_id):
        return effort, "vendor"
    return settings.agent.effort, "default"


def _forced(settings: Settings, env: Mapping[str, str]) -> str | None:
    name = env.get(FORCING_VARIABLE, "").strip()
    return settings.vendor(name).id if name else None


def own_price(settings: Settings, vendor_id: str, model: str) -> Price | None:
    own = settings.prices.get(f"{vendor_id}:{model}") or settings.prices.get(model)
    if own is None:
        return None
    cached = own.input if own.cached is None else own.cached
    cache_write = own.input if own.cache_write is None else own.cache_write
    return Price((Rates(own.input, own.output, cached, cache_write),))
