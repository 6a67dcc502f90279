from typing import TYPE_CHECKING

import trio
from msgspec.structs import replace

from snowpea.config.permissions.rules import Rule
from snowpea.config.projects.project import Project
from snowpea.config.projects.trust import grant_trust, revoke_trust
from snowpea.rpc.asking import ApprovalRequest, QuestionRequest
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import permissions as methods
from snowpea.rpc.methods.base import Ok
from snowpea.supervisor.sessions import rulebook
from snowpea.supervisor.sessions.session import Session

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon


async def on_list_approvals(
    daemon: "Daemon", _: object, params: methods.ListApprovals
) -> methods.Approvals:
    requests = (pending.request for pending in daemon.asking.of(params.session_id))
    return methods.Approvals([each for each in requests if isinstance(each, ApprovalRequest)])


async def on_list_questions(
    daemon: "Daemon", _: object, params: methods.ListQuestions
) -> methods.Questions:
    requests = (pending.request for pending in daemon.asking.of(params.session_id))
    return methods.Questions([each for each in requests if isinstance(each, QuestionRequest)])


async def on_respond(
    daemon: "Daemon", _: object, params: methods.RespondToApproval | methods.RespondToQuestion
) -> Ok:
    daemon.asking.respond(params.request_id, params, "client")
    return Ok()


async def on_add_rule(
    daemon: "Daemon", peer: "Peer | None", params: methods.AddAllowRule | methods.AddDenyRule
) -> methods.RuleId:
    name, session = _list_name(params.method), _session(daemon, peer, params.session_id)
    entry = await rulebook.add(daemon, name, Rule.parse(params.pattern), params.scope, session)
    return methods.RuleId(entry.id_in(name))


async def on_list_rules(
    daemon: "Daemon", peer: "Peer | None", params: methods.ListAllowRules | methods.ListDenyRules
) -> methods.RuleList:
    name, session = _list_name(params.method), _session(daemon, peer, params.session_id)
    return methods.RuleList(
        [
            methods.RuleRow(entry.id_in(name), str(entry.rule), entry.scope)
            for entry in await rulebook.entries(daemon, name, session)
            if params.scope in (None, entry.scope)
        ]
    )


async def on_remove_rule(
    daemon: "Daemon", peer: "Peer | None", params: methods.RemoveAllowRule | methods.RemoveDenyRule
) -> Ok:
    session = _session(daemon, peer, params.session_id)
    await rulebook.remove(daemon, _list_name(params.method), params.pattern_id, session)
    return Ok()


async def on_show_trust(
    daemon: "Daemon", _: object, params: methods.ShowTrust
) -> methods.TrustStatus:
    return _trust_status(await _project(daemon, params.workdir))


async def on_grant_trust(
    daemon: "Daemon", _: object, params: methods.GrantTrust
) -> methods.TrustStatus:
    project = await _project(daemon, params.workdir)
    if not set(params.digests) <= {layer.digest for layer in project.layers}:
        raise RpcError("invalid_params", "the project's settings have changed; look at them again")
    await daemon.configuration.change(
        lambda: grant_trust(daemon.home, project.root, params.digests)
    )
    return _trust_status(await _project(daemon, params.workdir))


async def on_revoke_trust(
    daemon: "Daemon", _: object, params: methods.RevokeTrust
) -> methods.TrustStatus:
    project = await _project(daemon, params.workdir)
    await daemon.configuration.change(
        lambda: revoke_trust(daemon.home, project.root), *(layer.path for layer in project.layers)
    )
    return _trust_status(await _project(daemon, params.workdir))


def _list_name(method: str) -> rulebook.ListName:
    return "denylist" if "denylist" in method else "allowlist"


def _session(daemon: "Daemon", peer: "Peer | None", session_id: str | None) -> Session | None:
    if session_id:
        return daemon.sessions.get(session_id)
    if peer and peer.latest_session:
        return peer.latest_session
    return next(iter(daemon.sessions.live.values())) if len(daemon.sessions.live) == 1 else None


async def _project(daemon: "Daemon", workdir: str) -> Project:
    """With the skills and agents that ask for trust, which are too many to read for each prompt."""
    from snowpea.config.extensions.trust import definition_layers

    folder, project, _ = await daemon.configuration.open_project(workdir)
    user_home = daemon.configuration.user_home()
    more = await trio.to_thread.run_sync(
        definition_layers, daemon.home, project.root, folder, user_home
    )
    return replace(project, layers=[*project.layers, *more])


def _trust_status(project: Project) -> methods.TrustStatus:
    files = [
        methods.TrustRequest(layer.path, layer.wants, layer.digest, layer.trusted)
        for layer in project.layers
        if layer.wants
    ]
    return methods.TrustStatus(project.root, all(file.trusted for file in files), files)
