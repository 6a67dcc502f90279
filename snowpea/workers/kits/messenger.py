"""The tool that writes to a chat."""

from typing import Annotated

from msgspec import Meta

from snowpea.rpc.methods import gateway
from snowpea.workers.tools.base import Outcome, Tool, ToolContext


class SendMessage(Tool):
    """Send a message to a Telegram, Discord or Slack chat that the user has named. Your final
    answer already reaches the chat that you were asked in."""

    name = "send_message"
    category = "messenger"
    tag = "send"

    channel: Annotated[str, Meta(description="Such as telegram:123")]
    text: str

    async def preview(self, context: ToolContext) -> str:
        return f"To {self.channel}:\n{self.text}"

    async def run(self, context: ToolContext) -> Outcome:
        await context.state.link.call(gateway.SendMessage(self.channel, self.text))
        return Outcome(f"Sent to {self.channel}.")


TOOLS: tuple[type[Tool], ...] = (SendMessage,)
