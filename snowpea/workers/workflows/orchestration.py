"""What the workflows share: ask for a plan, run children, check their work, and report."""

import os
import posixpath
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from snowpea.config.extensions.front_matter import read_page
from snowpea.config.extensions.places import search_order
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Attached, Warned
from snowpea.rpc.methods.workflow import ArgumentsUsed
from snowpea.rpc.pipe import ChildResult
from snowpea.workers.calls import Calls
from snowpea.workers.children import run_child
from snowpea.workers.records import shortened
from snowpea.workers.state import SessionState
from snowpea.workers.tools.base import Outcome, Tool, ToolError
from snowpea.workers.tools.shell import Shell
from snowpea.workers.workflows import own_files

ATTEMPTS = 3  # at an answer that has the right shape, but makes no sense
CHECK_TIMEOUT_SEC = 300
QUOTED_TOKENS = 2000  # of one command's output, in a prompt

# The prompts ask for the word at the start, but models put a label or a sentence before it.
_GAVE_UP = re.compile(
    r"(?m)(?:\A\W*(?i:unfinished)|(?:^|[.:!]\** )[ \t*_#>`\[-]*UNFINISHED)\b\W*(.*)"
)

T = TypeVar("T")
R = TypeVar("R")


class Report(Struct, frozen=True):
    text: str
    undone: str = ""  # in one line; it makes the turn an error


class Refused(Exception):
    """The gate or a person said no to a call that the workflow cannot do without."""


class Brief(Struct, frozen=True):
    """A child's task: a prompt file, followed by what is particular to this run."""

    prompt: str
    title: str
    facts: dict[str, str]
    agent: str | None = None
    tools: tuple[str, ...] | None = None  # None for the agent's own
    workdir: str | None = None


class Run:
    def __init__(
        self, state: SessionState, calls: Calls, attachments: tuple[Attached, ...]
    ) -> None:
        self.state = state
        self.settings = state.order.settings
        self._calls = calls
        self._attachments = attachments
        workspace, root = state.workspace, state.order.policy.roots[0]
        workdir = root if workspace.site else workspace.workdir
        self._places = search_order(workspace.home, state.user_home, root, workdir, [])

    async def child(self, brief: Brief, schema: dict[str, object] | None = None) -> ChildResult:
        sections = [f"<{name}>\n{text}\n</{name}>" for name, text in brief.facts.items() if text]
        return await run_child(
            self.state,
            "\n\n".join([self._prompt(brief.prompt), *sections]),
            agent=brief.agent,
            title=brief.title,
            tools=brief.tools,
            workdir=brief.workdir,
            output_schema=schema,
            attachments=self._attachments,
            in_place=True,
        )

    async def work(self, brief: Brief) -> Report:
        return report_of(await self.child(brief))

    async def ask(
        self, brief: Brief, shape: type[T], fault_in: Callable[[T], str] = lambda answer: ""
    ) -> T:
        """A child's answer as data. The child itself corrects one of the wrong shape."""
        rejection: dict[str, str] = {}
        for _ in range(ATTEMPTS):
            retry = msgspec.structs.replace(brief, facts=brief.facts | rejection)
            result = await self.child(retry, msgspec.json.schema(shape))
            if not result.ok:
                raise RpcError("unfinished", f"{brief.title} failed: {failure_of(result)}")
            try:
                answer = msgspec.json.decode(result.text, type=shape)
                if not (fault := fault_in(answer)):
                    return answer
            except msgspec.DecodeError as error:
                fault = str(error)
            rejection = {"rejected_answer": result.text, "why_it_was_rejected": fault}
        raise RpcError(
            "invalid_output", f"{brief.title} failed: no usable answer in {ATTEMPTS} tries: {fault}"
        )

    async def call(self, tool: Tool) -> Outcome:
        """Through the gate, the hooks and the backend, like a call of the model's."""
        outcome = await self._calls.run_own(tool)
        if self._calls.denied:
            raise Refused
        return outcome

    async def check(self, commands: Iterable[str]) -> dict[str, str]:
        """What each command that fails has to say."""
        failures = {}
        for command in dict.fromkeys(commands):
            outcome = await self.call(Shell(command, timeout=CHECK_TIMEOUT_SEC))
            if outcome.error:
                output = shortened(outcome.output, QUOTED_TOKENS).strip()
                failures[command] = f"$ {command}\n{output}\n[{outcome.error}]"
        return failures

    async def publish(self, folder: str, title: str, text: str, undone: str = "") -> Report:
        """The text, and where it was saved under a new name. Plan mode saves nothing."""
        if self.state.policy.mode == "plan":
            return Report(text, undone)
        workspace = self.state.workspace
        slug = "-".join(re.findall(r"\w+", title.lower()))[:40].strip("-") or folder
        name, copies = f".snowpea/{folder}/{slug}.md", 1
        try:
            while await workspace.backend.stat(f"{workspace.workdir}/{name}"):
                copies += 1
                name = f".snowpea/{folder}/{slug}-{copies}.md"
            await own_files.save(workspace.backend, f"{workspace.workdir}/{name}", f"{text}\n")
        except (ToolError, OSError) as error:
            return Report(text, undone or f"it could not be saved: {error}")
        return Report(f"{text}\n\nSaved as {name}", undone)

    def warn(self, code: str, message: str) -> None:
        self.state.emit(Warned(code, self.state.safe(message)))

    def _prompt(self, name: str) -> str:
        paths = (f"{place.folder}/workflow-prompts/{name}.md" for place in reversed(self._places))
        return read_page(next(filter(os.path.lexists, paths))).body


async def together(act: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """The results, in order. The first exception stops the rest, and is raised as itself."""
    results: dict[int, R] = {}
    failures: list[Exception] = []

    async def one(number: int, item: T) -> None:
        try:
            results[number] = await act(item)
        except Exception as error:
            failures.append(error)
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for numbered in enumerate(items):
            nursery.start_soon(one, *numbered)
    if failures:
        raise failures[0]
    return [results[number] for number in sorted(results)]


async def arguments_used(
    state: SessionState, child: ChildResult, tool: str, name: str
) -> list[str]:
    """From the log of its calls that succeeded, whatever it says itself."""
    if child.session_id is None:
        return []
    return await state.link.call(ArgumentsUsed(child.session_id, tool, name))


async def files_written(state: SessionState, child: ChildResult, workdir: str) -> list[str]:
    names = await arguments_used(state, child, "write_file", "path")
    return [posixpath.normpath(posixpath.join(workdir, name)) for name in names]


def report_of(result: ChildResult) -> Report:
    """A child that fails, or says that it gave up, has left its work undone."""
    if not result.ok:
        return Report(result.text, failure_of(result))
    gave_up = _GAVE_UP.search(result.text)
    return Report(result.text, (gave_up[1] or "it gave up") if gave_up else "")


def failure_of(result: ChildResult) -> str:
    return result.error or f"it ended as {result.reason}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
