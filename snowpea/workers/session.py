"""A worker that serves one session: it loads the session, then runs its turns."""

import os

import msgspec
import trio

from snowpea.config.home import Home
from snowpea.config.masking import Masker
from snowpea.rpc import pipe
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Error, MessageDone, MessageUser
from snowpea.rpc.link import Link
from snowpea.rpc.wire import TurnReason, new_id
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.backends.sites import BackendRefused, Sites
from snowpea.workers.calls import Calls
from snowpea.workers.context.compaction import Compactor
from snowpea.workers.context.history import History
from snowpea.workers.conversation import Prefix, ToolCall
from snowpea.workers.hooks import Hooks
from snowpea.workers.model import Model, Providers
from snowpea.workers.notes.briefing import Briefing
from snowpea.workers.permissions.gate import Gate
from snowpea.workers.prompts import prompt
from snowpea.workers.providers.base import ProviderError
from snowpea.workers.records import BYTES_IN_A_TOKEN, Replied
from snowpea.workers.state import SessionState
from snowpea.workers.tools.registry import specs_for
from snowpea.workers.tools.workspace import Workspace
from snowpea.workers.turn import Turn

BACKGROUND_CHECK_SEC = 1


class SessionWorker:
    def __init__(self, link: Link, nursery: trio.Nursery, home: Home, load: pipe.Load) -> None:
        self.backend = LocalBackend(nursery, {})
        self._link = link
        self._nursery = nursery
        self._home = home
        self._load = load
        self._history = History(home.attachments(load.session_id))
        self._state: SessionState | None = None
        self._providers = Providers()
        self._turn_scope = trio.CancelScope()
        self._resting = trio.CancelScope()
        self._is_running = False

    def on_notice(self, notice: pipe.Notice) -> None:
        match notice:
            case pipe.Load():
                self._history = History(self._home.attachments(notice.session_id))
            case pipe.Replay():
                for kind, payload in notice.events:
                    self._history.replay(kind, payload)
            case pipe.StopTurn():
                self._turn_scope.cancel()
            case pipe.Steering() if self._state:
                self._state.is_steered = True
            case pipe.Spent() if self._state and self._state.model:
                self._state.model.spend(notice.tokens, notice.cost)
            case pipe.SetPolicy() if self._state:
                self._state.sites.apply_policy(self._state, notice.policy)
            case pipe.SetSite() if self._state:
                self._state.sites.wanted = notice.site
                if not self._is_running:
                    self._state.sites.leave_if_stale(self._state)

    def begin(self, order: pipe.RunTurn) -> None:
        """Done as the order is read, so that the notices which follow it find it in force."""
        self._resting.cancel()
        self._turn_scope = trio.CancelScope()
        os.umask(order.umask)
        self.backend.env = order.env
        self._state = state = self._state or self._first_state(order)
        state.order, state.history, state.is_steered = order, self._history, order.is_steered
        state.workspace.seen = self._history.seen[state.workspace.site]
        state.workspace.masker = Masker(order.secrets, order.env)
        state.workspace.max_output_chars = order.settings.tools.max_output_chars
        state.workspace.max_result_lines = order.settings.tools.max_result_lines
        state.workspace.read_before_write = order.settings.tools.read_before_write
        state.sites.apply_policy(state, order.policy)
        state.sites.wanted, self._is_running = order.site, True

    async def run(self, order: pipe.RunTurn) -> pipe.TurnEnded:
        state = self._state
        assert state
        reason: TurnReason = "interrupted"
        model = state.model = Model(state, self._providers)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._beat, order.beat_sec)
            try:
                with self._turn_scope:
                    reason = await _do_job(state, model)
            except BackendRefused as error:
                state.emit(Error(order.turn_id, error.code, error.message, "backend", {}))
                reason = "denied"
            except (ProviderError, RpcError) as error:
                state.emit(Error(order.turn_id, error.code, state.safe(str(error))))
                reason = "budget" if error.code == "budget" else "error"
            nursery.cancel_scope.cancel()
        self._is_running = False
        state.sites.leave_if_stale(state)
        if isinstance(order.job, pipe.Converse):
            state.emit(model.context())
        if holds_processes := state.workspace.holds_processes:
            self._resting = trio.CancelScope()
            self._nursery.start_soon(self._outlast_commands, state, self._resting)
        return pipe.TurnEnded(reason, holds_processes)

    async def watch(self, request: pipe.Watch) -> None:
        import pickle

        if self._is_running and self._state and self._state.calls:
            await self._state.calls.watch(pickle.loads(request.access), has_run=request.has_run)

    def _first_state(self, order: pipe.RunTurn) -> SessionState:
        load = self._load
        if frozen := load.prefix:
            prefix = msgspec.json.decode(frozen, type=Prefix)
        else:
            parts = (prompt("system"), prompt("subagent") if order.child else "", order.role.prompt)
            prefix = Prefix("\n\n".join(filter(None, parts)), specs_for(order.settings, order.role))
            self._link.post(pipe.Freeze(frozen := msgspec.json.encode(prefix)))
        gate = Gate(order.policy, self._home, self.backend, order.env.get("HOME", "/"))
        workspace = Workspace(
            backend=self.backend,
            nursery=self._nursery,
            workdir=load.workdir,
            home=self._home,
            session_id=load.session_id,
            masker=Masker((), {}),
            seen=self._history.seen[""],
            hidden=gate.hidden,
            max_output_chars=order.settings.tools.max_output_chars,
            max_result_lines=order.settings.tools.max_result_lines,
            read_before_write=order.settings.tools.read_before_write,
        )
        tokens = len(frozen) // BYTES_IN_A_TOKEN
        sites = Sites(self.backend, load.workdir, order.policy)
        return SessionState(
            self._link, prefix, self._history, workspace, order.policy, gate, tokens, sites, order
        )

    async def _beat(self, seconds: float) -> None:
        while True:
            await trio.sleep(seconds)
            self._link.post(pipe.Beat())

    async def _outlast_commands(self, state: SessionState, scope: trio.CancelScope) -> None:
        with scope:
            while state.workspace.holds_processes:
                await trio.sleep(BACKGROUND_CHECK_SEC)
            self._link.post(pipe.Unburdened())


async def _do_job(state: SessionState, model: Model) -> TurnReason:
    order = state.order
    match order.job:
        case pipe.Workflow():
            from snowpea.workers import workflows

            return await workflows.run(state, model, order.job)
        case pipe.Delegate() | pipe.DraftAgent():
            from snowpea.workers import agent_jobs

            return await agent_jobs.run(state, model, order.job)
        case pipe.End():
            await Hooks(state).session_ended()
            return "complete"
        case pipe.Converse():
            return await Turn(state, model, order.job).run()
        case pipe.TypedCommand(command):
            return await _run_typed(state, command)
        case pipe.Compact(instructions):
            compactor = Compactor(state, model, Briefing(state, model.window).repeat)
            is_shorter = await compactor.compact(auto=False, instructions=instructions)
            verb = "is compacted to" if is_shorter else "stays at"
            report = f"The conversation {verb} about {state.tokens_used} tokens."
        case pipe.Rewind():
            from snowpea.workers.undo.rewind import rewind

            report = await rewind(state, order.job)
    state.emit(MessageDone(order.turn_id, state.safe(report)))
    return "complete"


async def _run_typed(state: SessionState, command: str) -> TurnReason:
    """To the model it reads as a request to run the command, and the call that did."""
    calls = Calls(state)
    calls.needs_approval = False
    arguments = msgspec.json.encode({"command": state.safe(command), "timeout": 3600}).decode()
    call = ToolCall(new_id("c"), "", "shell", arguments)
    state.emit(MessageUser(state.safe(f"!{command}")))
    state.emit(Replied("", [call]))
    try:
        await calls.run([call])
    finally:
        await calls.finish()
    return "complete"
