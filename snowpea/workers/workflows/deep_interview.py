"""/deep-interview: rounds of questions, until the idea can be written as a specification."""

from typing import Annotated

from msgspec import Meta, Struct

from snowpea.rpc.asking import Option, Question
from snowpea.rpc.errors import RpcError
from snowpea.workers.commands.base import unquoted
from snowpea.workers.tools.registry import LOOKING
from snowpea.workers.workflows.orchestration import Brief, Report, Run
from snowpea.workers.workflows.plans import Text, Title

MAX_ROUNDS = 10
ENOUGH = "Enough: write the specification"


class OpenPoint(Struct):
    question: Text
    options: Annotated[list[Title], Meta(max_length=6)] = []


class Round(Struct):
    specification: Text
    questions: Annotated[list[OpenPoint], Meta(max_length=3)]


async def perform(run: Run, args: str) -> Report:
    if not run.state.order.can_ask:
        raise RpcError("invalid_params", "an interview needs someone to answer; use a terminal")
    idea, draft, heard, is_last = unquoted(args), "", list[str](), False
    for number in range(1, MAX_ROUNDS + 2):
        is_last |= number > MAX_ROUNDS
        facts = {"idea": idea, "draft": draft, "answers": "\n\n".join(heard)}
        facts["last_round"] = "yes" if is_last else ""
        brief = Brief("interview", f"Round {number}", facts, tools=LOOKING)
        try:
            latest = await run.ask(brief, Round)
        except RpcError as error:
            if not heard:
                raise
            so_far = f"{draft}\n\n## Answers so far\n\n{facts['answers']}"
            return await run.publish("specs", idea, so_far, str(error))
        draft = latest.specification
        if is_last or not latest.questions:
            break
        asked = [_question(point) for point in latest.questions]
        answers = await run.state.ask(asked)
        if not answers:
            return await run.publish("specs", idea, draft, "the questions went unanswered")
        for question, answer in zip(asked, answers, strict=False):
            said = "; ".join(filter(None, (*answer.selected, answer.text)))
            heard.append(f"Q: {question.question}\nA: {said}")
            is_last |= ENOUGH in answer.selected
    return await run.publish("specs", idea, draft)


def _question(point: OpenPoint) -> Question:
    labels = dict.fromkeys([*(point.options or ["You decide"]), ENOUGH])  # Enter takes the first
    return Question(point.question, "Interview", tuple(map(Option, labels)))
