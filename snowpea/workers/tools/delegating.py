from typing import Annotated

from msgspec import Meta

from snowpea.config.permissions.tool_names import our_name
from snowpea.workers.tools.base import Outcome, Tool, ToolContext, ToolError


class DelegateTask(Tool):
    """Hand a large or separable task to a subagent, and get its report. It sees none of this
    conversation, so say all that it needs. Calls in one reply run together: give them different
    files. `agent` is optional: explore, architect, critic and reviewer only read; executor,
    test-engineer and verifier also run commands."""

    name = "delegate_task"
    category = "delegate"
    tag = "delegate"

    task: str
    agent: str | None = None
    title: str = ""
    tools: tuple[str, ...] = ()
    timeout: Annotated[float, Meta(gt=0, le=10**9)] | None = None
    model: str | None = None

    async def run(self, context: ToolContext) -> Outcome:
        from snowpea.workers.children import run_child
        from snowpea.workers.tools.toolbox import is_known

        for name in self.tools:  # else it would be left with none, and only talk
            tool = our_name(name.partition("(")[0].strip())
            if tool and not ("*" in tool or is_known(tool)):
                raise ToolError(f"there is no tool {name!r}; leave `tools` out to give it all")
        result = await run_child(
            context.state,
            self.task,
            agent=self.agent,
            title=self.title,
            tools=self.tools or None,  # models send an empty list for an argument left out
            model=self.model,
            timeout=self.timeout,
            team_only=True,
        )
        error = None if result.ok else f"the subagent did not finish: {result.error}"
        return Outcome(result.report, error)
