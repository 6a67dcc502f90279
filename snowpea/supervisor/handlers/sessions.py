import os
from typing import TYPE_CHECKING, Any

import msgspec
import trio

from snowpea.config.projects.folders import existing_directory
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import ModeChanged
from snowpea.rpc.methods import sessions
from snowpea.rpc.methods.base import Ok
from snowpea.rpc.pipe import TypedCommand
from snowpea.rpc.wire import iso_time
from snowpea.supervisor.sessions.session import Session, Turn, Visit
from snowpea.supervisor.store import events
from snowpea.supervisor.store import sessions as stored

if TYPE_CHECKING:
    from snowpea.supervisor.clients.peer import Peer
    from snowpea.supervisor.daemon import Daemon


async def on_create(daemon: "Daemon", peer: "Peer", params: sessions.Create) -> sessions.Created:
    session, notices = await daemon.sessions.create(peer, params)
    return sessions.Created(session.id, session.record.mode, notices)


async def on_resume(daemon: "Daemon", peer: "Peer", params: sessions.Resume) -> sessions.Resumed:
    session, reopened, notices = await daemon.sessions.resume(peer, params.session_id, params)
    peer.outbox.unfollow(session.id)
    journal = session.journal
    start = params.after_seq or 0 if params.replay else params.after_seq
    cursor = journal.committed if start is None else min(start, journal.committed)
    replayed: list[Any] = []
    has_more = params.replay
    while has_more:
        page, has_more = await daemon.database.read(events.after, journal.key, cursor)
        replayed += _envelopes(page, session.id)
        cursor = page[-1].seq if page else cursor
    if peer in session.visits:  # it may have closed meanwhile
        peer.outbox.follow(journal, cursor)
        daemon.start(daemon.asking.show_to, peer, session)
    return sessions.Resumed(session.id, replayed, cursor, reopened, notices)


async def on_unsubscribe(daemon: "Daemon", peer: "Peer", params: sessions.Unsubscribe) -> Ok:
    if session := peer.sessions.get(params.session_id):
        if daemon.sessions.ends_with(peer, session):
            await daemon.sessions.close(session)
        else:
            daemon.sessions.leave(peer, session)
    return Ok()


async def on_history(daemon: "Daemon", _: object, params: sessions.History) -> sessions.HistoryPage:
    record, _ = await daemon.sessions.saved(params.session_id)
    end = events.END if params.before_seq is None else params.before_seq
    page = await daemon.database.read(events.before, record.key, end, params.limit)
    return sessions.HistoryPage(_envelopes(page.events, record.id), page.has_more)


async def on_prompt(daemon: "Daemon", peer: "Peer", params: sessions.Prompt) -> sessions.Accepted:
    turn = await daemon.turns.submit(followed(daemon, peer, params.session_id), peer, params)
    return sessions.Accepted(turn if isinstance(turn, str) else turn.id)


async def on_compact(
    daemon: "Daemon", peer: "Peer", params: sessions.Compact
) -> sessions.Compaction:
    session = followed(daemon, peer, params.session_id)
    if session.current:
        raise RpcError("invalid_params", "a turn is running; compact when it has ended")
    command = sessions.Prompt(session.id, f"/compact {params.instructions or ''}".strip())
    turn = await daemon.turns.submit(session, peer, command)
    assert isinstance(turn, Turn)
    await turn.done.wait()
    await daemon.database.flush()
    if (done := turn.compacted) is None:
        raise (
            turn.failure or turn.reported or RpcError("stopping", "the compaction was interrupted")
        )
    return sessions.Compaction(done.before, done.after, done.summary_chars)


async def on_shell(daemon: "Daemon", peer: "Peer", params: sessions.RunShell) -> sessions.Accepted:
    session = followed(daemon, peer, params.session_id)
    prompt = sessions.Prompt(session.id, f"!{params.command}")
    turn = await daemon.turns.submit(session, peer, prompt, TypedCommand(params.command))
    assert isinstance(turn, Turn)
    return sessions.Accepted(turn.id)


async def on_rename(daemon: "Daemon", _: object, params: sessions.Rename) -> Ok:
    session = daemon.sessions.get(params.session_id)
    session.record.title = " ".join(params.title.split()) or None
    await _apply(daemon, session)
    return Ok()


async def on_fork(daemon: "Daemon", _: object, params: sessions.Fork) -> sessions.Forked:
    return sessions.Forked(await daemon.sessions.fork(params.session_id, params.turn))


async def on_interrupt(daemon: "Daemon", _: object, params: sessions.Interrupt) -> Ok:
    session = daemon.sessions.get(params.session_id)
    await daemon.turns.interrupt(session, params.turn_id)
    return Ok()


async def on_close(daemon: "Daemon", _: object, params: sessions.Close) -> Ok:
    await daemon.sessions.close(daemon.sessions.get(params.session_id))
    return Ok()


async def on_list(daemon: "Daemon", _: object, params: sessions.List) -> sessions.SessionList:
    live, workdir = daemon.sessions.live, _resolved(params.workdir)

    def listing(found: list[stored.Saved]) -> sessions.SessionList:
        wanted = _wanted(found, params)
        return sessions.SessionList([_row(each, seq, live.get(each.id)) for each, seq in wanted])

    if params.include_closed:  # there may be so many that even making the rows would block
        return await daemon.database.read(
            lambda database: listing(stored.find(database, params.session_id, workdir))
        )
    return listing(
        [
            (session.record, session.journal.committed)
            for session in sorted(live.values(), key=lambda session: -session.record.key)
            if workdir in (None, session.record.workdir) and params.session_id in (None, session.id)
        ]
    )


async def on_delete(daemon: "Daemon", _: object, params: sessions.DeleteSaved) -> sessions.Deleted:
    if params.session_id in daemon.sessions.live:
        raise RpcError("invalid_params", f"{params.session_id} is live; close it first")
    if not (params.session_id or params.workdir or params.all):
        return sessions.Deleted(0)
    deleted = await daemon.sessions.delete(params.session_id or None, _resolved(params.workdir))
    return sessions.Deleted(deleted)


async def on_set_mode(
    daemon: "Daemon", _: object, params: sessions.SetMode
) -> sessions.CurrentMode:
    session = daemon.sessions.get(params.session_id)
    if session.child:
        raise RpcError("invalid_params", "a subagent takes its mode from its parent")
    session.record.mode = params.mode
    session.journal.emit(ModeChanged(params.mode))
    await _apply(daemon, session)
    return sessions.CurrentMode(params.mode)


async def on_add_dir(daemon: "Daemon", _: object, params: sessions.AddDir) -> Ok:
    session = daemon.sessions.get(params.session_id)
    record, path = session.record, params.path
    if path.partition("/")[0] == "~":
        env = daemon.configuration.environment(session.first_visit.env)
        path = env.get("HOME", "~") + path[1:]
    folder = await trio.to_thread.run_sync(existing_directory, path, record.workdir)
    daemon.sessions.get(session.id)  # it may have closed meanwhile
    if folder not in record.added_dirs:
        record.added_dirs += (folder,)
    await _apply(daemon, session)
    return Ok()


def followed(daemon: "Daemon", peer: "Peer", session_id: str) -> Session:
    session = daemon.sessions.get(session_id)
    if peer not in session.visits:
        daemon.sessions.attach(peer, session, Visit())
        peer.outbox.follow(session.journal, session.journal.committed)
    return session


async def _apply(daemon: "Daemon", session: Session) -> None:
    session.save()
    session.share_policy()
    await daemon.database.flush()
    daemon.sessions.changed(session)


def _envelopes(page: list[events.Stored], session_id: str) -> list[Any]:
    return [msgspec.Raw(event.envelope(session_id)) for event in page if event.is_public]


def _resolved(workdir: str | None) -> str | None:
    """As stored, even if the directory has since been deleted."""
    if workdir and not (os.path.isabs(workdir) and "\0" not in workdir):
        raise RpcError("invalid_params", f"{workdir!r} is not an absolute path")
    return os.path.realpath(workdir) if workdir else None


def _wanted(found: list[stored.Saved], params: sessions.List) -> list[stored.Saved]:
    if kinds := params.kinds or (["chat"] if params.latest else None):
        found = [each for each in found if each[0].kind in kinds]
    if params.latest:
        prompted = [each for each in found if each[0].prompted_at]
        return sorted(prompted, key=lambda each: each[0].prompted_at)[-1:]
    return found


def _row(record: stored.SessionRecord, seq: int, live: Session | None) -> sessions.SessionRow:
    return sessions.SessionRow(
        session_id=record.id,
        workdir=record.workdir,
        mode=record.mode,
        provider=record.provider or record.pin.provider,
        model=record.last_model or record.pin.model,
        effort=record.pin.effort,
        origin_surface=record.origin_surface,
        created_at=iso_time(record.created_at),
        seq=seq,
        context_used=record.context_used,
        context_window=record.context_window,
        last_prompt=record.last_prompt,
        running=bool(live and live.current),
        waiting=bool(live and live.open_questions),
        live=bool(live),
        title=record.title,
        backend=record.backend_kind,
        kind=record.kind,
        parent_session_id=record.parent_id,
        job_id=record.job_id,
        agent=record.agent,
    )
