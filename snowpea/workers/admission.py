"""Whether a call may run: the gate's word, then the hooks', then a person's."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from snowpea.config.permissions.tool_names import NAMED_BY_PLUGINS, our_input, subject_of
from snowpea.rpc.pipe import AskApproval, Refusal
from snowpea.workers.conversation import ToolCall
from snowpea.workers.hooks import BLOCKED, Hooks
from snowpea.workers.hooks.ruling import Ruling, Use
from snowpea.workers.permissions.access import Access, Verdict
from snowpea.workers.tools.base import Tool, ToolContext, ToolError
from snowpea.workers.tools.offers import Offer


class Candidate(Struct, frozen=True):
    call: ToolCall
    args: dict[str, Any]
    offer: Offer
    tool: Tool
    context: ToolContext
    access: Access
    note: str = ""  # from hooks, for the model

    @classmethod
    async def of(
        cls, call: ToolCall, args: dict[str, Any], offer: Offer, context: ToolContext
    ) -> "Candidate":
        tool = offer.build(args)
        return cls(call, args, offer, tool, context, await tool.access(context))

    @property
    def use(self) -> Use:
        return Use(self.call.id, self.call.name, self.args, self.access)

    async def verdict(self) -> Verdict:
        name, state = self.call.name, self.context.state
        subject, rules = subject_of(name, self.args), (*state.policy.deny, *state.policy.ask)
        if name in NAMED_BY_PLUGINS and any(rule.target == f"call:{name}" for rule in rules):
            from snowpea.workers.extensions.naming import full_name

            subject = full_name(state, name, subject)
        return await state.gate.judge(name, self.offer.tag, self.access, subject)


async def admit(
    candidate: Candidate, *, needs_approval: bool, is_vouched: bool
) -> Candidate | Refusal:
    """The call as it may run, which a hook may have rewritten.

    If it `is_vouched`, the user has trusted its very text, which answers ordinary questions.
    """
    ruling = Ruling(allows=is_vouched)
    hooks, verdict = Hooks(candidate.context.state), await candidate.verdict()
    if verdict.action != "deny" and hooks.watch_calls:
        ruling += await hooks.before_call(candidate.use)
        if ruling.objection:
            return Refusal(BLOCKED, ruling.objection, ends_turn=bool(ruling.halt))
        # Even an unchanged call is judged anew, since links and rules may have changed meanwhile.
        call = candidate.call
        args = candidate.args | our_input(call.name, ruling.updated_input)
        candidate = await Candidate.of(call, args, candidate.offer, candidate.context)
        if ruling.updated_input:
            ruling += Ruling(context=f"A hook changed the arguments to {_safe_args(candidate)}")
        candidate = replace(candidate, note=ruling.context)
        verdict = await candidate.verdict()
    verdict = ruling.applied_to(verdict)
    if verdict.action == "ask" and needs_approval:
        if refusal := await _ask(candidate, verdict):
            return refusal
        verdict = await candidate.verdict()
    return Refusal("mode_denied", verdict.reason) if verdict.action == "deny" else candidate


async def _ask(candidate: Candidate, verdict: Verdict) -> Refusal | None:
    tool, context, state = candidate.tool, candidate.context, candidate.context.state
    ask = AskApproval(
        tool=candidate.call.name,
        args=msgspec.json.decode(_safe_args(candidate)),
        tag=verdict.tag,
        note=state.safe(verdict.reason),
        preview=state.safe(await tool.preview(context)),
        rules=verdict.rules,
        suggested_pattern=verdict.suggested_pattern,
    )
    if refusal := await state.link.request(ask):
        return refusal
    # A person may take minutes, in which links, rules and the mode can change.
    if not state.sites.is_settled or await tool.access(context) != candidate.access:
        raise ToolError("what this call touches changed while it waited; make it again")
    return None


def _safe_args(candidate: Candidate) -> str:
    return candidate.context.state.safe(msgspec.json.encode(candidate.args).decode())
