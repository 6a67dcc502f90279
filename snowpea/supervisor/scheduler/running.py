"""One run of a job: a session, one turn in it, and what came of that."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio
from msgspec import Struct, field

from snowpea.rpc import events
from snowpea.rpc.errors import RpcError
from snowpea.rpc.methods import sessions
from snowpea.rpc.methods.job import RunStatus
from snowpea.supervisor.clients.local_peer import LocalPeer, SessionEvent, local_peer
from snowpea.supervisor.scheduler.channels import asking_in
from snowpea.supervisor.scheduler.records import Order, Run

if TYPE_CHECKING:
    from snowpea.supervisor.daemon import Daemon

KEPT_CHARACTERS = 50_000
CUT_OFF = "The daemon stopped before this run had ended. It is not repeated."
STOPPED = "The run was stopped."

_REFUSALS: dict[str, RunStatus] = {
    "mode_denied": "denied",
    "approval_denied": "denied",
    "approval_timeout": "denied_by_timeout",
}


class Underway(Struct):
    run: Run
    order: Order  # an edit counts from the next run
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)  # of its turn
    ended: trio.Event = field(default_factory=trio.Event)


async def carry_out(daemon: "Daemon", underway: Underway, on_open: Callable[[], None]) -> None:
    """Leaves the outcome in the run, whatever goes wrong."""
    run = underway.run
    run.status, run.text = await _outcome(daemon, underway, on_open)
    if len(run.text) > KEPT_CHARACTERS:
        run.text = f"{run.text[:KEPT_CHARACTERS]}…\n\nThe rest is in session {run.session_id}."


async def _outcome(
    daemon: "Daemon", underway: Underway, on_open: Callable[[], None]
) -> tuple[RunStatus, str]:
    if underway.scope.cancel_called:
        return "interrupted", STOPPED
    try:
        async with local_peer(daemon) as peer:
            created = await peer.call(_opening(underway))
            underway.run.session_id = session_id = created.session_id
            try:
                on_open()
                with asking_in(daemon, underway.order.channel, session_id):
                    return await _converse(daemon, peer, underway, session_id)
            finally:
                with contextlib.suppress(RpcError):  # it has closed already
                    await peer.call(sessions.Close(session_id))
    except Exception as error:
        failure = daemon.as_rpc_error(error)
        if failure.code in ("stopping", "restarting"):
            return "interrupted", CUT_OFF
        return "error", failure.message


def _opening(underway: Underway) -> sessions.Create:
    order = underway.order
    return sessions.Create(
        workdir=order.workdir,
        mode=order.mode,
        model=order.model,
        backend=order.backend,
        allow=order.allow,
        deny=order.deny,
        agent=order.agent,
        kind="scheduled",
        job_id=underway.run.job_id,
        headless=True,
    )


async def _converse(
    daemon: "Daemon", peer: LocalPeer, underway: Underway, session_id: str
) -> tuple[RunStatus, str]:
    order, run = underway.order, underway.run
    limit = order.timeout_sec or daemon.settings.scheduler.timeout_sec
    prompt = sessions.Prompt(session_id, order.task, timeout_sec=limit, max_cost=order.max_cost)
    turn_id = (await peer.call(prompt)).turn_id
    answer, errors = "", list[events.Error]()
    with underway.scope:
        while True:
            heard = await peer.receive()
            match heard.payload if isinstance(heard, SessionEvent) else None:
                case events.Usage(cost=float(cost)):
                    run.cost = (run.cost or 0) + cost
                case events.MessageDone() as done if done.turn_id == turn_id:
                    answer = done.text
                case events.Error() as error if error.turn_id == turn_id:
                    errors.append(error)
                case events.TurnDone() as end if end.turn_id == turn_id:
                    status, cause = _verdict(end, errors, limit)
                    return status, "\n\n".join(filter(None, (cause, answer)))
    return "interrupted", STOPPED


def _verdict(
    end: events.TurnDone, errors: list[events.Error], limit: float
) -> tuple[RunStatus, str]:
    """As for a headless run, any refused call makes it a denied one."""
    match end.reason:
        case "interrupted":
            return "interrupted", CUT_OFF if end.synthetic else STOPPED
        case "timeout":
            return "timeout", f"The run was stopped after {limit:g} s."
        case "error" | "budget":
            return end.reason, errors[-1].message if errors else ""
    if refused := [error for error in errors if error.code in _REFUSALS]:
        return _REFUSALS[refused[-1].code], refused[-1].message
    return "ok" if end.reason == "complete" else "denied", ""
