"""Starts subagents, a limited number for each parent at once, and sees each to its end."""

from typing import TYPE_CHECKING

import trio

from snowpea.config.projects.folders import existing_directory, find_root
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods.sessions import Attachment, Prompt
from snowpea.rpc.pipe import Converse, RunChild, UserInput
from snowpea.rpc.wire import TurnReason, new_id, now_ms
from snowpea.supervisor.children.child import Child
from snowpea.supervisor.children.terms import concurrency_of, make_child, rounds_for
from snowpea.supervisor.sessions.session import Session, Turn, stricter
from snowpea.supervisor.store import sessions as stored
from snowpea.supervisor.turns.intake import equip

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon


async def start_child(daemon: "Daemon", parent: Session, turn: Turn, order: RunChild) -> Child:
    """Returns once it runs or is queued."""
    try:
        child = await make_child(daemon, parent, turn, order)
    except Exception as error:
        raise daemon.turns.failure_of(error) from None
    await trio.lowlevel.checkpoint_if_cancelled()
    if turn.stopped_as or parent.is_closing:
        raise RpcError("stopping", "the turn has been stopped")
    parent.children[child.id] = child
    child.announce()
    daemon.start(_see_through, daemon, child)
    _admit(daemon, parent)
    return child


def _admit(daemon: "Daemon", parent: Session) -> None:
    for place, child in enumerate(parent.children.values()):
        if place >= concurrency_of(child):
            return
        if not child.is_admitted:
            # In line before its parent gives up its own slot, so a tree is worked depth first.
            daemon.pool.slots.line_up(child.turn, child.depth)
            child.is_admitted = True
            child.woken.set()


async def _see_through(daemon: "Daemon", child: Child) -> None:
    reason: TurnReason = "interrupted"
    await child.woken.wait()
    try:
        if not child.is_unwanted:
            reason = await _run(daemon, child)
    except Exception as error:
        child.turn.failure, reason = daemon.turns.failure_of(error), "error"
    daemon.pool.slots.release(child.turn)
    del child.parent.children[child.id]
    child.end(reason)
    if child.turn.is_unattended and child.parent_turn is child.parent.current:
        child.parent_turn.is_unattended = True
        daemon.turns.stop(child.parent, child.parent_turn, "denied")
    _admit(daemon, child.parent)
    if child.session:
        await daemon.sessions.close(child.session)


async def _run(daemon: "Daemon", child: Child) -> TurnReason:
    turn = child.turn
    child.session = session = await _open(daemon, child)
    skill = child.order.skill
    job = Converse(UserInput(turn.text), skill=(skill, "") if skill else None)
    await equip(daemon, session, turn, job, _prompt(daemon, child, session), child.setup)
    if child.is_unwanted or session.is_closing:
        return "interrupted"
    daemon.database.write(stored.open_turn, session.record.key, turn.id, None)
    admitted = daemon.pool.slots.line_up(turn, child.depth)
    daemon.turns.enqueue(session, turn)
    await admitted.wait()  # its time in the queue does not count
    with trio.move_on_after(
        child.order.timeout or child.setup.snapshot.settings.agents.timeout_sec
    ):
        await turn.done.wait()
    daemon.turns.stop(session, turn, "timeout")
    await turn.done.wait()
    assert turn.reason
    return turn.reason


async def _open(daemon: "Daemon", child: Child) -> Session:
    parent, theirs = child.parent, child.parent.record
    workdir, root = await _place(daemon, child)
    record = stored.SessionRecord(
        key=daemon.sessions.new_key(),
        id=new_id("s"),
        workdir=workdir,
        created_at=now_ms(),
        mode=stricter(theirs.mode, child.mode),
        crashes_before=daemon.sessions.crashes,
        needs_env=theirs.needs_env,
        title=child.title,
        origin_surface=theirs.origin_surface,
        pin=child.pin,
        provider=theirs.provider,
        last_prompt=stored.brief(child.order.task),
        denylist=(*theirs.denylist, *child.turn.visit.deny),
        backend=theirs.backend,
        kind="subagent",
        parent_id=parent.id,
        job_id=theirs.job_id,
        agent=child.name or None,
    )
    session = daemon.sessions.open(record, 0, root, parent.rules, child.turn.visit)
    session.child, session.is_new = child, True
    session.save()
    return session


async def _place(daemon: "Daemon", child: Child) -> tuple[str, str]:
    """Its working directory and its project's root, on the daemon's disk."""
    parent, wanted = child.parent, child.order.workdir
    site = daemon.backends.site_of(parent.top) if parent.top.record.backend else None
    if wanted and site and not site.mirrors_workdir:
        child.place = (wanted, wanted)
    elif wanted:
        workdir = await trio.to_thread.run_sync(existing_directory, wanted)
        user_home = child.setup.env.get("HOME", "/")
        child.place = (workdir, await trio.to_thread.run_sync(find_root, workdir, user_home))
        return child.place
    elif parent.child:
        child.place = parent.child.place
    return parent.record.workdir, parent.root


def _prompt(daemon: "Daemon", child: Child, session: Session) -> Prompt:
    order, budget = child.order, child.top_turn.job
    assert isinstance(budget, Converse)
    folder = daemon.home.attachments(child.parent.id)
    return Prompt(
        session.id,
        order.task,
        [Attachment(name=each.name, path=f"{folder}/{each.file}") for each in order.attachments],
        max_rounds=rounds_for(child),
        max_tokens=budget.max_tokens,
        max_cost=budget.max_cost,
        output_schema=order.output_schema,
    )
