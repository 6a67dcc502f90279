"""The turn loop: ask the model, run its calls, and again until it answers."""

from snowpea.rpc.asking import Option, Question
from snowpea.rpc.events import MessageDone, Warned
from snowpea.rpc.pipe import Converse
from snowpea.rpc.wire import TurnReason
from snowpea.workers.calls import Calls
from snowpea.workers.context.compaction import Compactor
from snowpea.workers.hearing import hear, take_steering
from snowpea.workers.hooks import Hooks
from snowpea.workers.model import Model
from snowpea.workers.notes.briefing import Briefing
from snowpea.workers.notes.introductions import introduce
from snowpea.workers.records import Note
from snowpea.workers.replies import Replies
from snowpea.workers.state import SessionState
from snowpea.workers.structured import OutputFormat

REPORT = "This turn's tool rounds are spent. Call no tool: report what is done and what remains."
GO_ON = "The user has granted more tool rounds. Go on with the task."


class Turn:
    def __init__(self, state: SessionState, model: Model, job: Converse) -> None:
        self._state = state
        self._model = model
        self._usual_rounds = state.order.settings.agent.max_tool_rounds
        self._job = job
        self._briefing = Briefing(state, model.window)
        self._calls = Calls(state)
        self._hooks = Hooks(state)
        compactor = Compactor(state, model, self._brief_again)
        self._replies = Replies(state, model, compactor)
        self._format = OutputFormat(state, job.output_schema)

    async def run(self) -> TurnReason:
        await self._calls.settle(for_a_call=False)
        await introduce(self._state)
        await self._briefing.update()
        self._calls.warn_of_idle_rules()
        self._format.announce()
        await self._hooks.begin_turn()
        if not await hear(self._state, self._job.prompt):
            return "denied"
        try:
            if self._job.skill:
                from snowpea.workers.extensions.skills import begin_with

                await begin_with(self._state, *self._job.skill)
            while (reason := await self._rounds()) is None:
                self._state.emit(Note(REPORT))
                self._state.emit((await self._replies.next(may_call=False))[1])
                if not await self._may_go_on():
                    return "budget"
                self._state.emit(Note(GO_ON))
            return reason
        finally:
            await self._calls.finish()

    async def _rounds(self) -> TurnReason | None:
        """None if they run out."""
        for _ in range(self._job.max_rounds or self._usual_rounds):
            reply, answer = await self._replies.next(may_call=True)
            if not reply.calls and await self._settles_on(answer):
                return "complete"
            self._model.check_budget()
            self._calls.limit_output(reply.calls, self._model.window)
            touched = await self._calls.run(reply.calls)
            if self._calls.denied:
                return "denied"
            await self._calls.settle(for_a_call=False)
            await self._briefing.update(touched)
            await take_steering(self._state)
        return None

    async def _settles_on(self, answer: MessageDone) -> bool:
        if not (self._format.accepts(answer) and await self._hooks.let_stop(answer.text)):
            return False
        if not answer.text.strip():
            self._state.emit(Warned("empty_answer", "The model ended with no answer."))
        self._state.emit(answer)
        return True

    async def _brief_again(self) -> None:
        await introduce(self._state)
        await self._briefing.repeat()
        self._format.announce()

    async def _may_go_on(self) -> bool:
        if self._job.max_rounds:
            return False  # the limit was set for this very turn
        question = Question(
            f"The turn has used {self._usual_rounds} tool rounds. Go on?",
            header="Round budget",
            options=(Option("Continue"), Option("Stop")),
            allow_other=False,
        )
        answers = await self._state.ask([question])
        return any("Continue" in answer.selected for answer in answers)
