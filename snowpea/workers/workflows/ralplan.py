"""/ralplan: a planner drafts, and redrafts until an architect and a critic both approve."""

from snowpea.rpc.errors import RpcError
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows.orchestration import Brief, Report, Run, together
from snowpea.workers.workflows.review import Verdict

MAX_DRAFTS = 3
JUDGES = ("architect", "critic")


async def perform(run: Run, args: str) -> Report:
    task, plan, objections = unquoted(args), "", ""
    for number in range(1, MAX_DRAFTS + 1):
        facts = {"task": task, "last_draft": plan, "objections": objections}
        draft = await run.work(Brief("ralplan-draft", f"Draft {number}", facts, tools=LOOKING))
        if draft.undone or not draft.text.strip():
            return Report(plan, f"the planner failed: {draft.undone or 'it wrote nothing'}")
        plan = draft.text.strip()
        try:
            objections = await _objections_to(run, task, plan)
        except RpcError as error:
            return Report(plan, str(error))
        if not objections:
            return await run.publish("plans", task, plan)
    text = f"{plan}\n\n## Not agreed\n\n{objections}"
    return Report(text, f"there was no agreement after {MAX_DRAFTS} drafts")


async def _objections_to(run: Run, task: str, plan: str) -> str:
    async def judge(agent: str) -> str:
        brief = Brief(
            "ralplan-judge", "Judge the plan", {"task": task, "plan": plan}, agent, LOOKING
        )
        objections = (await run.ask(brief, Verdict)).objections
        return objections and f"From the {agent}, {objections}"

    return "\n\n".join(filter(None, await together(judge, JUDGES)))
