"""The turns of /delegate and /agent create."""

import msgspec

from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Error, MessageDone, MessageUser, Warned
from snowpea.rpc.methods.agent import CreateAgent
from snowpea.rpc.pipe import Delegate, DraftAgent
from snowpea.rpc.wire import TurnReason
from snowpea.workers.calls import Calls
from snowpea.workers.children import run_child
from snowpea.workers.model import Model
from snowpea.workers.prompts import prompt
from snowpea.workers.state import SessionState
from snowpea.workers.structured import json_in
from snowpea.workers.tools.registry import LOOKING

DRAFTS = 3


class Draft(msgspec.Struct, rename="camel"):
    name: str
    description: str
    prompt: str
    read_only: bool = False


async def run(state: SessionState, model: Model, job: Delegate | DraftAgent) -> TurnReason:
    if isinstance(job, Delegate):
        return await _delegate(state, job)
    if state.policy.mode == "plan":
        message = "Plan mode does not allow writing an agent's file."
        state.emit(Error(state.order.turn_id, "mode_denied", message, "agent", {}))
        return "denied"
    draft = await _draft(model, job.prompt.text)
    tools = list(LOOKING) if draft.read_only else None
    made = await state.link.call(CreateAgent(draft.description, draft.name, draft.prompt, tools))
    report = f"Wrote {made.path}. Try it with: ${made.name} TASK"
    state.emit(MessageDone(state.order.turn_id, report))
    return "complete"


async def _delegate(state: SessionState, job: Delegate) -> TurnReason:
    """The session's own model later reads the task and the report as part of the conversation."""
    state.emit(MessageUser(f"${job.agent} {job.prompt.text}"))
    calls = Calls(state)
    await calls.settle(for_a_call=True)
    try:
        result = await run_child(
            state,
            job.prompt.text,
            agent=job.agent,
            output_schema=msgspec.json.decode(job.output_schema) if job.output_schema else None,
            attachments=job.prompt.attachments,
            team_only=True,
        )
    except RpcError:
        if calls.denied:  # its worktree
            return "denied"
        raise
    finally:
        await calls.finish()
    if text := result.text if job.output_schema else result.report:
        state.answer(text)
    if job.output_schema and result.worktree_note:
        state.emit(Warned("worktree", result.worktree_note))
    if result.reason in ("complete", "denied"):
        return result.reason
    raise RpcError(result.code, f"{job.agent} did not finish: {result.error}")


async def _draft(model: Model, description: str) -> Draft:
    fault = ""
    for _ in range(DRAFTS):
        retry = fault and f"\n\nYour last answer was not such an object: {fault}"
        _, text = await model.aside(prompt("draft_agent"), description + retry)
        try:
            return msgspec.json.decode(json_in(text), type=Draft)
        except (msgspec.DecodeError, RecursionError) as error:
            fault = str(error)
    raise RpcError("invalid_output", f"the model wrote no usable definition: {fault}")
