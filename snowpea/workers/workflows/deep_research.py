"""/deep-research: researchers read the web side by side, and the answer cites only their pages."""

from msgspec import Struct

from snowpea.rpc.errors import RpcError
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.base import ToolError
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows.citations import fault_in_citations
from snowpea.workers.workflows.orchestration import (
    Brief,
    Report,
    Run,
    arguments_used,
    bullets,
    failure_of,
    together,
)
from snowpea.workers.workflows.plans import Plan, Step, Text, make_plan

MAX_FACETS = 5
WEB = ("web_search", "web_extract")


class Facet(Step, kw_only=True):
    question: Text


class Findings(Struct):
    text: str
    pages: list[str]
    failure: str


class Answer(Struct):
    markdown: Text


async def perform(run: Run, args: str) -> Report:
    try:
        await run.state.toolbox.find("web_extract")
    except ToolError as error:
        raise RpcError("invalid_params", f"research needs web_extract: {error}") from None
    facts = {"question": unquoted(args)}
    planning = Brief("research-plan", "Plan", facts, tools=LOOKING)
    facets = await make_plan(run, planning, Plan[Facet], MAX_FACETS)
    found = await together(lambda facet: _research(run, facts, facet), facets)
    failures = [each.failure for each in found if each.failure]
    if not (pages := [*dict.fromkeys(page for each in found for page in each.pages)]):
        return Report(bullets(failures), "no page could be retrieved, so there is no answer")
    facts |= {
        "findings": "\n\n".join(each.text for each in found if each.pages),
        "not_researched": bullets(failures),
        "pages_read": "\n".join(pages),
    }
    answer = await run.ask(
        Brief("research-answer", "Answer", facts, tools=()),
        Answer,
        lambda answer: fault_in_citations(answer.markdown, pages),
    )
    return Report(answer.markdown, "; ".join(failures))


async def _research(run: Run, facts: dict[str, str], facet: Facet) -> Findings:
    own = {"your_part": facet.question}
    result = await run.child(Brief("research-facet", facet.label, facts | own, tools=WEB))
    pages = await arguments_used(run.state, result, "web_extract", "url")
    failure = "" if result.ok else f"{facet.label} failed: {failure_of(result)}"
    return Findings(f"## {facet.title}\n\n{result.text}", pages, failure)
