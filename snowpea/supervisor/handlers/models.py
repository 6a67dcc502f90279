"""A session's model and effort, the profiles, and what has been spent."""

from typing import TYPE_CHECKING

from msgspec import Struct, structs

from snowpea.config.errors import ConfigError
from snowpea.config.models import choice
from snowpea.config.models.choice import Pin, Selection
from snowpea.config.models.routing import project_routing, routing_of
from snowpea.config.projects.project import Project
from snowpea.config.settings.schema import no_such_profile
from snowpea.config.settings.snapshot import Snapshot
from snowpea.rpc.events import ModelChanged
from snowpea.rpc.methods import models
from snowpea.supervisor.sessions.session import Session
from snowpea.supervisor.store import usage

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon


class Chooser(Struct, frozen=True):
    """A session, with all that its choice of model depends on."""

    session: Session
    snapshot: Snapshot
    project: Project
    env: dict[str, str]

    @classmethod
    async def of(cls, daemon: "Daemon", peer: "Peer | None", session_id: str) -> "Chooser":
        configuration = daemon.configuration
        project = await configuration.project_of(daemon.sessions.get(session_id))
        session = daemon.sessions.get(session_id)  # it may have closed meanwhile
        env = configuration.environment(session.env_for(peer))
        return cls(session, configuration.snapshot, project, env)

    def select(self, pin: Pin, last_vendor: str | None) -> Selection | None:
        return choice.select(self.snapshot, self.project, self.env, pin, last_vendor)

    def pin_for(self, reference: str, any_name: bool) -> Pin:
        """A bare name is more often a mistyped profile than a model, unless we know it as one."""
        pin = choice.pin_for(self.snapshot, self.project, self.env, None, reference)
        if pin.provider or pin.profile:
            return pin
        settings, chosen = self.snapshot.settings, self.select(pin, self.session.record.provider)
        if chosen and (any_name or reference in choice.known_models(settings, chosen.vendor)):
            return Pin(chosen.vendor.id, reference)
        unknown = no_such_profile(reference, routing_of(settings, self.project).profiles)
        raise ConfigError(f"{unknown}. A model is named VENDOR:MODEL")

    async def adopt(self, pin: Pin, last_vendor: str | None) -> None:
        record, chosen = self.session.record, self.select(pin, last_vendor)
        record.pin = pin
        record.provider = chosen.vendor.id if chosen else None
        record.last_model = chosen.model if chosen else None
        effort = self.effort()
        self.session.journal.emit(
            ModelChanged(record.provider, record.last_model, effort.effort, effort.effort_source)
        )
        self.session.save()
        await self.session.journal.database.flush()

    def model(self) -> models.CurrentModel:
        pin, last_vendor = self.session.record.pin, self.session.record.provider
        try:
            notices = choice.choose(self.snapshot, self.project, self.env, pin, last_vendor).notices
        except ConfigError as error:  # the next client may bring the key
            notices = [str(error)]
        is_pinned = bool(pin.profile or pin.provider or pin.model)
        if chosen := self.select(pin, last_vendor):
            vendor_id = chosen.vendor.id
            return models.CurrentModel(vendor_id, chosen.model, is_pinned, chosen.profile, notices)
        return models.CurrentModel(None, None, is_pinned, None, notices)

    def effort(self) -> models.CurrentEffort:
        record, settings = self.session.record, self.snapshot.settings
        chosen = self.select(record.pin, record.provider)
        vendor_id, model = (chosen.vendor.id, chosen.model) if chosen else ("", "")
        effort, source = choice.effort_of(settings, vendor_id, model, record.pin.effort)
        return models.CurrentEffort(record.id, effort, source, record.pin.effort)


async def on_get_model(
    daemon: "Daemon", peer: "Peer | None", params: models.GetModel
) -> models.CurrentModel:
    return (await Chooser.of(daemon, peer, params.session_id)).model()


async def on_set_model(
    daemon: "Daemon", peer: "Peer | None", params: models.SetModel
) -> models.CurrentModel:
    chooser = await Chooser.of(daemon, peer, params.session_id)
    reference = (params.model or "").strip()
    pin = (
        Pin()
        if reference.lower() in ("", "inherit")
        else chooser.pin_for(reference, params.any_name)
    )
    await chooser.adopt(structs.replace(pin, effort=chooser.session.record.pin.effort), None)
    return chooser.model()


async def on_get_effort(
    daemon: "Daemon", peer: "Peer | None", params: models.GetEffort
) -> models.CurrentEffort:
    return (await Chooser.of(daemon, peer, params.session_id)).effort()


async def on_set_effort(
    daemon: "Daemon", peer: "Peer | None", params: models.SetEffort
) -> models.CurrentEffort:
    chooser = await Chooser.of(daemon, peer, params.session_id)
    record = chooser.session.record
    await chooser.adopt(structs.replace(record.pin, effort=params.effort), record.provider)
    return chooser.effort()


async def on_list_profiles(
    daemon: "Daemon", _: object, params: models.ListProfiles
) -> models.Profiles:
    workdir, project = None, None
    if params.workdir is None:
        await daemon.configuration.reload()
    else:
        workdir, project, _notices = await daemon.configuration.open_project(params.workdir)
    settings = daemon.configuration.snapshot.settings
    routing, own = routing_of(settings, project), project_routing(project)
    return models.Profiles(
        workdir=workdir,
        default=routing.default,
        global_default=settings.models.default,
        project_default=own.default,
        profiles=routing.profiles,
        agents=routing.agents,
        project=models.ProjectProfiles(own.profiles, own.agents),
    )


async def on_report_usage(
    daemon: "Daemon", _: object, params: models.ReportUsage
) -> models.UsageReport:
    if params.session_id is not None:
        await daemon.sessions.saved(params.session_id)
    await daemon.database.flush()
    return await daemon.database.read(usage.report, params.session_id, params.since or "")
