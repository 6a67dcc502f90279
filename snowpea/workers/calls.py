"""Runs the calls of a reply: each through the gate, and neighbours that are alike together."""

import functools
import itertools
import sys
import traceback
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from snowpea.config.errors import ConfigError
from snowpea.config.permissions.tool_names import COUNTERPARTS, SKILL_TOOL
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import (
    Diff,
    Error,
    FilesChanged,
    TasksChanged,
    ToolCalled,
    ToolProgress,
    ToolResult,
    Warned,
)
from snowpea.rpc.pipe import Commit
from snowpea.rpc.wire import new_id
from snowpea.workers.admission import Candidate, admit
from snowpea.workers.context.history import OUTCOME_UNKNOWN
from snowpea.workers.conversation import ToolCall
from snowpea.workers.hooks import BLOCKED, Hooks
from snowpea.workers.permissions.access import Access
from snowpea.workers.records import Seen
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import Outcome, Stream, Tool, ToolContext, ToolError
from snowpea.workers.tools.finding import ToolUse
from snowpea.workers.tools.offers import Offer, offer_of, parse_arguments
from snowpea.workers.tools.output import with_note
from snowpea.workers.tools.registry import TOOLS
from snowpea.workers.tools.toolbox import is_known
from snowpea.workers.undo.changes import Changes
from snowpea.workers.undo.recorder import Recorder

MAX_REFUSALS = 3
READS_AT_ONCE = 16
MIN_OUTPUT_CHARS = 2000
MAX_SKILL_CHARS = 200_000


class Calls:
    def __init__(self, state: SessionState) -> None:
        self.denied = False  # refusals have ended the turn
        self.needs_approval = True
        self._state = state
        self._hooks = Hooks(state)
        self._turn_id = state.order.turn_id
        self._start_recording()
        self._refusals = 0
        self._touched: list[str] = []
        self._readers = trio.Semaphore(READS_AT_ONCE)
        state.calls = self

    def warn_of_idle_rules(self) -> None:
        for rule in self._state.policy.deny:
            if rule.tool and not (
                is_known(rule.tool) or rule.tool in COUNTERPARTS or "*" in rule.tool
            ):
                message = f"The deny rule {rule} names no tool; `snowpea tools list` has them."
                self._state.emit(Warned("unknown_tool", message))

    def limit_output(self, calls: list[ToolCall], window: int | None) -> None:
        """The results of one reply may take about a quarter of the window."""
        limit = self._state.order.settings.tools.max_output_chars
        if any(call.name == SKILL_TOOL or f'"{SKILL_TOOL}"' in call.arguments for call in calls):
            limit = max(limit, MAX_SKILL_CHARS)  # instructions are of no use without their middle
        if window and calls:
            limit = min(limit, max(window // len(calls), MIN_OUTPUT_CHARS))
        self._state.workspace.max_output_chars = limit

    async def run(self, calls: list[ToolCall]) -> list[str]:
        """Returns the paths that they touched."""
        self._touched = []
        for shared, group in itertools.groupby(calls, _shared_tag):
            async with trio.open_nursery() as together:
                for number, call in enumerate(group):
                    may_switch = not (shared and number and self._state.workspace.site)
                    if self.denied or not (admitted := await self._admit(call, may_switch)):
                        continue
                    if shared == "read":
                        together.start_soon(self._read, admitted)
                    elif shared:  # subagents start in order, and the supervisor queues them
                        await together.start(self._execute, admitted)
                    else:
                        await self._execute(admitted)
        return self._touched

    async def run_own(self, tool: Tool, *, is_vouched: bool = False) -> Outcome:
        """A call that a workflow or a skill makes, whether or not the model is offered that tool.

        A refusal ends the turn, unless the call `is_vouched` by the user's trust in a skill.
        """
        call = ToolCall(new_id("c"), "", tool.name, msgspec.json.encode(tool).decode())
        admitted = await self._clear(
            call, offer_of(type(tool)), is_vital=not is_vouched, is_vouched=is_vouched
        )
        return await self._execute(admitted) if isinstance(admitted, Candidate) else admitted

    async def watch(self, access: Access, *, has_run: bool) -> None:
        """Record, as this turn's, what a subagent's call changes."""
        record = self._recorder.after if has_run else self._recorder.before
        self._keep(await record(access, by_child=True))

    async def finish(self) -> None:
        """Record what the turn did to files, however it ended."""
        nothing = Changes([], []) if self._has_kept else None  # it still supersedes the parts
        self._keep(await self._recorder.finish() or nothing, whole=True)

    async def settle(self, *, for_a_call: bool) -> None:
        """Move to the chosen backend. Only a call or a project's hook makes a container."""
        state, sites = self._state, self._state.sites
        if sites.is_settled:
            return
        await self.finish()
        try:
            sites.leave_if_stale(state)
            is_ssh = sites.wanted and sites.wanted.kind == "ssh"
            if for_a_call or is_ssh or self._hooks.need_container:
                await sites.enter(state)
        finally:
            self._touched = []
            self._start_recording()

    def _start_recording(self) -> None:
        state = self._state
        to_ancestor = state.link if state.order.child and state.order.child.is_watched else None
        self._recorder = Recorder(state.workspace, state.policy.roots[0], to_ancestor)
        self._has_kept = False

    async def _admit(self, call: ToolCall, may_switch: bool) -> Candidate | None:
        try:
            if may_switch:  # not while neighbouring reads are using a remote backend
                await self.settle(for_a_call=True)
            if call.name == ToolUse.name:
                call = _call_inside(call)
            offer = await self._state.toolbox.find(call.name)
        except Exception as error:
            self._report(call, self._failure(error))
            return None
        admitted = await self._clear(call, offer)
        return admitted if isinstance(admitted, Candidate) else None

    async def _clear(
        self, call: ToolCall, offer: Offer, *, is_vital: bool = False, is_vouched: bool = False
    ) -> Candidate | Outcome:
        """An outcome is that of a call which may not run, and has been reported."""
        try:
            args = _decode_arguments(call.arguments)
            candidate = await Candidate.of(call, args, offer, self._context(call))
            admitted = await admit(
                candidate, needs_approval=self.needs_approval, is_vouched=is_vouched
            )
        except Exception as error:
            return self._report(call, self._failure(error))
        if isinstance(admitted, Candidate):
            self._touched += (*admitted.access.reads, *admitted.access.writes)
            return admitted
        self._refusals += admitted.code != BLOCKED  # hooks block in order to steer, too
        self.denied |= is_vital or admitted.ends_turn or self._refusals >= MAX_REFUSALS
        message = self._state.safe(admitted.message)
        self._state.emit(Error(self._turn_id, admitted.code, message, call.name, args))
        return self._report(call, Outcome("", f"{admitted.code}: {message}"))

    async def _read(self, admitted: Candidate) -> None:
        async with self._readers:
            await self._execute(admitted)

    async def _execute(
        self, admitted: Candidate, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> Outcome:
        call, outcome = admitted.call, Outcome("", OUTCOME_UNKNOWN)
        if has_effects := admitted.offer.tag != "read":
            self._keep(await self._recorder.before(admitted.access))
        self._state.emit(ToolCalled(call.id, call.name, admitted.args))
        try:
            try:
                if has_effects:
                    await self._state.link.request(Commit())
            finally:
                task_status.started()
            outcome = await admitted.tool.run(admitted.context)
            # Before the recorder looks, so that undo takes a formatter's work as the call's.
            outcome = await self._with_hooks_word(admitted, outcome)
        except trio.Cancelled:
            self._report(call, outcome)
            raise
        except Exception as error:
            outcome = self._failure(error)
        finally:
            if has_effects:
                self._keep(await self._recorder.after(admitted.access))
        return self._report(call, outcome, admitted.context.workspace.site)

    async def _with_hooks_word(self, admitted: Candidate, outcome: Outcome) -> Outcome:
        ruling = await self._hooks.after_call(admitted.use, outcome)
        self.denied |= bool(ruling.halt)
        notes = filter(None, (admitted.note, ruling.block, ruling.context))
        return replace(outcome, output=functools.reduce(with_note, notes, outcome.output))

    def _keep(self, changes: Changes | None, whole: bool = False) -> None:
        if changes:
            self._has_kept = True
            encoded = msgspec.Raw(msgspec.json.encode(changes))
            self._state.emit(FilesChanged(encoded, whole, self._state.workspace.site))

    def _report(self, call: ToolCall, outcome: Outcome, site: str = "") -> Outcome:
        state = self._state
        notices = "".join(f"[{notice}]\n" for notice in state.sites.take_notices())
        output = state.workspace.fit(call.id, state.safe(notices + outcome.output))
        error = outcome.error and state.safe(outcome.error)
        state.emit(ToolResult(call.id, call.name, error is None, output, error))
        if outcome.diff:
            state.emit(Diff(*map(state.safe, outcome.diff)))
        if outcome.tasks is not None:
            state.emit(TasksChanged(outcome.tasks))
        if outcome.seen:
            path, digest = outcome.seen
            state.emit(Seen(path.encode(errors="replace").decode(), digest, site))
        return replace(outcome, output=output, error=error)

    def _failure(self, error: Exception) -> Outcome:
        if isinstance(error, ToolError | RpcError | ConfigError):
            return Outcome("", str(error))
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            return Outcome("", f"{place}{error.strerror or error}")
        print(self._state.safe("".join(traceback.format_exception(error))), file=sys.stderr)
        return Outcome("", f"the tool failed unexpectedly: {error!r}")

    def _context(self, call: ToolCall) -> ToolContext:
        state, numbers = self._state, itertools.count()

        async def progress(stream: Stream, chunk: str, truncated: bool) -> None:
            state.emit(ToolProgress(call.id, call.name, stream, chunk, next(numbers), truncated))
            await state.link.drain()

        return ToolContext(call.id, state.workspace, progress, state.ask, state)


def _shared_tag(call: ToolCall) -> str | None:
    """Neighbours that have the same one run together."""
    tag = TOOLS[call.name].tag if call.name in TOOLS and call.name != ToolUse.name else None
    return tag if tag in ("read", "delegate") else None


def _call_inside(call: ToolCall) -> ToolCall:
    use = parse_arguments(ToolUse, _decode_arguments(call.arguments))
    assert isinstance(use, ToolUse)
    if use.tool == ToolUse.name:
        raise ToolError("name the tool to call")
    given = use.arguments or "{}"
    arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
    return replace(call, name=use.tool, arguments=arguments)


def _decode_arguments(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(
            f"not run: the arguments are not one complete JSON object ({error})."
            " If they were cut off, send less at a time"
        ) from None
