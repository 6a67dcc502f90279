"""Runs the hooks of one event side by side, each in its place and within its time."""

import os
import sys
from typing import Any

import msgspec
import trio

from snowpea.config.paths import is_within
from snowpea.config.permissions.hooks import fingerprint
from snowpea.config.permissions.rules import Hook
from snowpea.rpc.backend import Backend, Stream
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import Warned
from snowpea.rpc.pipe import Commit
from snowpea.workers.hooks import inputs
from snowpea.workers.hooks.matching import concerns, success_of
from snowpea.workers.hooks.replies import Ended, HookFailed, name_of, ruling_of
from snowpea.workers.hooks.ruling import Ruling, Use
from snowpea.workers.records import Learned
from snowpea.workers.state import SessionState
from snowpea.workers.tools.running import stop

TIMEOUT_SEC = 60
MAX_OUTPUT_BYTES = 2**20
AT_ONCE = 16


async def fire(
    state: SessionState, hooks: list[Hook], about: Use | str | None, fields: dict[str, Any]
) -> Ruling:
    """A command that several files name runs once."""
    runs = [_Run(state, hook) for hook in hooks if await concerns(state, hook, about)]
    distinct = {run.key: run for run in runs}.values()
    if not distinct:
        return Ruling()
    await state.link.request(Commit())  # they have effects, and may leave processes to sweep up
    stdin = msgspec.json.encode(inputs.describe(state, hooks[0].event, about) | fields) + b"\n"
    rulings = {run: Ruling() for run in distinct if run.is_awaited}
    slots = trio.CapacityLimiter(AT_ONCE)

    async def consult(run: _Run) -> None:
        async with slots:
            rulings[run] = await run.ruling(stdin)

    async with trio.open_nursery() as nursery:
        for run in distinct:
            if run.is_awaited:
                nursery.start_soon(consult, run)
            else:
                state.workspace.nursery.start_soon(run.ruling, stdin)
    ruling = sum(rulings.values(), Ruling())
    if ruling.message:
        state.emit(Warned("hook_message", ruling.message))
    return ruling


class _Run:
    """A container can write the project, so what is the project's runs there and not here."""

    def __init__(self, state: SessionState, hook: Hook) -> None:
        self._state = state
        self._hook = hook
        self.is_awaited = not hook.in_background or hook.event == "SessionEnd"
        site, root = state.sites.wanted, state.order.policy.roots[0]
        is_contained = site is not None and site.mirrors_workdir
        self._in_container = is_contained and not hook.is_personal
        # A subagent may work in a worktree of its own.
        self._folder = hook.project if is_within(hook.project, root) else root
        if is_contained and hook.is_personal:
            self._folder = hook.user_home

    @property
    def key(self) -> object:
        hook = self._hook
        return (
            hook.command,
            hook.plugin,
            hook.fails_closed,
            self.is_awaited,
            self._folder,
            self._in_container,
        )

    async def ruling(self, stdin: bytes) -> Ruling:
        hook = self._hook
        if changed := self._changed_script():
            problem = self._warn(
                f"was not run: {changed} has changed since the session took it."
                " Look at it, then use `snowpea trust` or /hooks reload"
            )
            # What it would have said is unknown, so a person stands in for it.
            return Ruling(ask=problem) if hook.event == "PreToolUse" else Ruling()
        try:
            ruling = ruling_of(hook, ended := await self._run(stdin))
            if hook.once and ended.code == 0 and not ruling.objection:
                self._state.emit(Learned(success_of(hook)))
            return ruling
        except HookFailed as error:
            problem = self._warn(str(error))
        except (OSError, RpcError) as error:
            problem = self._warn(f"could not start: {error}")
        return Ruling(block=problem if hook.fails_closed else "")

    def _changed_script(self) -> str | None:
        marks = ((os.path.join(self._folder, path), mark) for path, mark in self._hook.scripts)
        return next((path for path, mark in marks if fingerprint(path) != mark), None)

    async def _run(self, stdin: bytes) -> Ended:
        state, hook = self._state, self._hook
        backend: Backend = state.sites.local
        if self._in_container:
            await state.sites.enter(state)
            backend = state.workspace.backend
        output: dict[Stream, bytearray] = {"stdout": bytearray(), "stderr": bytearray()}

        def collect(stream: Stream, data: bytes) -> None:
            output[stream] += data[: MAX_OUTPUT_BYTES - len(output[stream])]

        shell = ["bash", "--norc"] if await backend.which("bash") else ["/bin/sh"]
        process = await backend.start(
            [*shell, "-c", "--", hook.command],
            self._folder,
            collect,
            stdin=stdin,
            extra_env=self._variables(),
        )
        seconds = hook.timeout or TIMEOUT_SEC
        try:
            with trio.fail_after(seconds):
                await process.exited.wait()
        except trio.TooSlowError:
            raise HookFailed(f"did not finish within {seconds:g} s, and was ended") from None
        finally:
            if not process.exited.is_set():
                await stop(process)
        stdout, stderr = (state.safe(each.decode(errors="replace")) for each in output.values())
        return Ended(process.code, stdout, stderr)

    def _variables(self) -> dict[str, str]:
        variables = self._hook.variables
        if self._in_container:
            return variables | {"CLAUDE_ENV_FILE": os.devnull}
        if data := variables.get("CLAUDE_PLUGIN_DATA"):
            os.makedirs(data, exist_ok=True)
        if self._hook.event == "SessionStart":
            variables["CLAUDE_ENV_FILE"] = inputs.env_file(self._state)
        home = self._state.workspace.home
        return variables | {"SNOWPEA_HOME": home.path, "SNOWPEA_PYTHON": sys.executable}

    def _warn(self, problem: str) -> str:
        message = self._state.safe(f"{name_of(self._hook)} in {self._hook.source} {problem}")
        self._state.emit(Warned("hook_failed", message))
        return message
