"""One turn with no UI."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import stat
import time

from snowpea.cli import exits, inputs
from snowpea.cli.outcome import Outcome
from snowpea.cli.terminal import YELLOW, OutputClosed, complain, stderr, stdout
from snowpea.client.connection import Connection, DaemonError
from snowpea.client.launch import PATIENCE_SEC, attach
from snowpea.config.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable

    from snowpea.cli.asking import Asker
    from snowpea.client.connection import Json

RETRY_SEC = 0.05
GRACE_SEC = 10  # for the daemon to end a turn and close its session


class Signalled(BaseException):
    pass


class HeadlessRun:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._prompt = inputs.prompt_params(options)
        self._outcome = Outcome(wants_json=options.output_schema is not None)
        self._deadline = options.timeout and time.monotonic() + options.timeout
        self._can_ask = os.isatty(0) and not options.approve_none
        self._asker: Asker | None = None
        self._connection: Connection | None = None
        self._turn_id: str | None = None
        self._steered_turn_id: str | None = None
        self._turn_is_running = False
        self._stdin_mentioned = "-" in (options.prompt, *options.attach)
        self._prose = None
        if not options.json:
            from snowpea.cli.prose import Prose

            self._prose = Prose()

    def run(self) -> int:
        try:
            _on_signals(_interrupt)
            self._start()
            self._follow(self._deadline and self._deadline + GRACE_SEC)
            self._mention_stdin()
        except Signalled as caught:
            number = signal.Signals(caught.args[0])
            self._outcome.fail(128 + number, f"interrupted by {number.name}")
        except OutputClosed as closed:
            self._close()
            if closed.exit_code == exits.FAILED:
                complain(str(closed))
            raise
        except (DaemonError, exits.UsageError, OSError) as error:
            self._fail(error)
        self._close()
        if self._prose:
            self._prose.finish()
        return self._outcome.report(self._options.json)

    def _fail(self, error: DaemonError | exits.UsageError | OSError) -> None:
        if (
            isinstance(error, TimeoutError)
            and self._deadline
            and time.monotonic() >= self._deadline
        ):
            self._outcome.reason = "timeout"
        elif isinstance(error, OSError) and self._turn_id:
            resume = f"continue with --resume {self._outcome.session_id}"
            self._outcome.fail(exits.FAILED, f"lost the daemon ({error}); {resume}")
        else:
            self._outcome.fail(*exits.explain(error))

    def _start(self) -> None:
        options, terms = self._options, inputs.terms(self._options, self._can_ask)
        patience = min(self._deadline or float("inf"), time.monotonic() + PATIENCE_SEC)
        while True:
            self._connection = connection = attach(Home(options.home), patience)
            try:
                resumes = options.resume or options.latest
                opened = (self._resume if resumes else self._create)(connection, terms)
                break
            except (DaemonError, ConnectionError) as error:
                # A daemon that was just going idle is followed by a new one.
                is_final = isinstance(error, DaemonError) and error.code != "restarting"
                if is_final or time.monotonic() + 1 > patience:
                    raise
                connection.close()
                time.sleep(RETRY_SEC)
        for notice in opened["notices"]:
            complain(notice, YELLOW)
        seconds = self._deadline and max(0, self._deadline - time.monotonic())
        self._turn_id = connection.call(
            "session.prompt", sessionId=opened["sessionId"], timeoutSec=seconds, **self._prompt
        )["turnId"]
        self._mention_stdin()

    def _create(self, connection: Connection, terms: Json) -> Json:
        options = self._options
        workdir = inputs.absolute_directory(options.cwd or ".")
        if self._can_ask and not options.trust:
            from snowpea.cli.asking import offer_trust

            offer_trust(connection, workdir)
            connection.deadline = time.monotonic() + PATIENCE_SEC
        choices = {name: getattr(options, name) for name in ("mode", "provider", "model", "effort")}
        created: Json = connection.call(
            "session.create", workdir=workdir, originSurface="cli", **choices, **terms
        )
        self._outcome.session_id = created["sessionId"]
        return created

    def _resume(self, connection: Connection, terms: Json) -> Json:
        options = self._options
        session_id = options.resume or inputs.latest_session(connection, options.cwd or ".")
        resumed: Json = connection.call(
            "session.resume", sessionId=session_id, replay=False, **terms
        )
        self._outcome.session_id = session_id
        given = {"--mode": options.mode, "--provider": options.provider}
        given["--cwd"] = options.resume and options.cwd
        if ignored := ", ".join(name for name, value in given.items() if value):
            resumed["notices"].append(
                f"a resumed session keeps its own, so this is ignored: {ignored}"
            )
        if options.model:
            connection.call(
                "session.setModel", sessionId=session_id, model=options.model, anyName=True
            )
        if options.effort:
            connection.call("session.setEffort", sessionId=session_id, effort=options.effort)
        return resumed

    def _follow(self, deadline: float | None, watch_output: bool = True) -> None:
        connection = self._connection
        assert connection
        while self._outcome.reason is None:
            connection.deadline = None
            if message := connection.buffered():
                self._take(message)
            else:
                self._wait(connection, deadline, watch_output)

    def _wait(self, connection: Connection, deadline: float | None, watch_output: bool) -> None:
        stderr.flush()
        stdout.flush()
        socket = connection.websocket.fileno()
        seconds = deadline and max(0, deadline - time.monotonic())
        if self._asker and self._asker.is_asking:
            ready = select.select([socket, 0], [], [], seconds)[0]  # macOS cannot poll a terminal
        else:
            poller = select.poll()
            poller.register(socket, select.POLLIN)
            if watch_output and _is_pipe(1):
                poller.register(1, 0)  # reports a reader that has left
            milliseconds = None if seconds is None else min(seconds * 1000, 2**31 - 1)
            ready = [descriptor for descriptor, _ in poller.poll(milliseconds)]
        if socket in ready:
            connection.websocket.fill()
        elif 1 in ready:
            raise OutputClosed(BrokenPipeError())
        elif self._asker and 0 in ready:
            self._asker.read_answer()
        elif deadline and time.monotonic() >= deadline:
            raise TimeoutError("timed out")

    def _take(self, message: Json) -> None:
        if message["method"] == "session.event":
            self._take_event(message["params"])
        elif "id" in message or self._asker:
            from snowpea.cli.asking import Asker

            assert self._connection
            if self._prose and "id" in message:
                self._prose.finish()
            self._asker = self._asker or Asker(self._connection)
            self._asker.take(message)

    def _take_event(self, event: Json) -> None:
        kind, payload = event["kind"], event["payload"]
        if "turnId" in payload:
            ours = payload["turnId"] in (self._turn_id, self._steered_turn_id)
            self._turn_is_running |= ours and kind == "turn.started"
            if ours and payload.get("into"):  # we steer that turn, and so it is ours too
                self._steered_turn_id, self._turn_is_running = payload["into"], True
        else:  # in a session that others use too, their turn may be running
            ours = self._turn_is_running or kind in ("mode.changed", "model.changed", "warning")
            ours |= kind == "backend.changed"
        if not ours:
            return
        self._outcome.take(kind, payload)
        if kind == "warning" and not self._prose:
            complain(payload["message"], YELLOW)
        if self._prose:
            self._prose.show(kind, payload)
        else:
            stdout.line(json.dumps(event, separators=(",", ":")))

    def _close(self) -> None:
        """If any of this fails, the daemon does the same when the connection goes."""
        _on_signals(signal.SIG_DFL)
        connection, session_id = self._connection, self._outcome.session_id
        if connection and session_id:
            with contextlib.suppress(DaemonError, OSError, ValueError):
                connection.deadline = deadline = time.monotonic() + GRACE_SEC
                if self._turn_id and not self._outcome.reason:
                    connection.call("session.interrupt", sessionId=session_id, turnId=self._turn_id)
                    with contextlib.suppress(OutputClosed):
                        self._follow(deadline, watch_output=False)
                connection.deadline = deadline
                connection.call("session.unsubscribe", sessionId=session_id)
        if self._asker:
            self._asker.close()

    def _mention_stdin(self) -> None:
        if not self._stdin_mentioned and _stdin_has_data():
            self._stdin_mentioned = True
            complain("standard input is not read; to send it, use -c - or --attach -", YELLOW)


def _interrupt(number: int, _: object) -> None:
    raise Signalled(number)


def _on_signals(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _is_pipe(descriptor: int) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def _stdin_has_data() -> bool:
    if not _is_pipe(0):
        return os.path.isfile(0) and os.fstat(0).st_size > 0
    poller = select.poll()
    poller.register(0, select.POLLIN)
    return any(flags & select.POLLIN for _, flags in poller.poll(0))
