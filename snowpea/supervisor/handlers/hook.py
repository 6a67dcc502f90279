from typing import TYPE_CHECKING

from msgspec.structs import replace

from snowpea.config.projects.file_rules import FileRules
from snowpea.rpc.methods.hook import HookList, HookRow, ListHooks

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

STALE = "The files have changed since this session took its hooks; `/hooks reload` takes them anew."


async def on_list(daemon: "Daemon", _: object, params: ListHooks) -> HookList:
    session = daemon.sessions.get(params.session_id)
    workdir, env = session.record.workdir, session.first_visit.env
    _, project, notices = await daemon.configuration.open_project(workdir, env, session.root)
    now, theirs = FileRules.of(daemon.settings, project), FileRules.if_trusted(project)
    if params.reload:
        session.rules = replace(session.rules, hooks=now.hooks)
        for peer, visit in session.visits.items():
            if visit.trust:
                trusted = replace(visit.trusted, hooks=theirs.hooks)
                session.visits[peer] = replace(visit, trusted=trusted)
        session.share_policy()
    visits = session.visits.values()
    by_flag = [hook for visit in visits for hook in visit.trusted.hooks]
    held = dict.fromkeys((*session.rules.hooks, *by_flag))
    has_flag = any(visit.trust for visit in visits)
    of_settings = {hook for hook in held if not hook.is_from_front_matter}
    if of_settings != {*now.hooks, *(theirs.hooks if has_flag else ())}:
        notices.append(STALE)
    rows = [HookRow(hook.occasion, hook.command, hook.source) for hook in held]
    return HookList(rows, notices if has_flag else notices + project.skipped())
