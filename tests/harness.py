"""Drives the installed command and the real daemon, as users and clients do."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from snowpea.client.connection import Connection
from snowpea.client.launch import attach
from snowpea.client.starting import is_running
from snowpea.config.home import Home
from snowpea.scripted import Call, Reply

COMMAND = str(Path(sys.executable).with_name("snowpea"))
PATIENCE = 30
# Later Pythons parse as deep as their stack allows, and then the params are what is refused.
TOO_DEEP = (-32700,) if sys.version_info < (3, 12) else (-32700, -32602)


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pid_in(path):
    """The process id that a command writes to this file."""
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def payloads(events, kind):
    return [event["payload"] for event in events if event["kind"] == kind]


def text_of(events):
    return "".join(payload["text"] for payload in payloads(events, "message.delta"))


def warnings_of(events):
    return "\n".join(payload["message"] for payload in payloads(events, "warning"))


def reason_of(events):
    return payloads(events, "turn.done")[-1]["reason"]


def use(session, tool, /, **arguments):
    """The `tool.result` of a call that the model makes as it does any on-demand tool's."""
    return session.tool("tool_use", tool=tool, arguments=json.dumps(arguments))


def records(completed):
    """The lines that `-c --json` printed."""
    return [json.loads(line) for line in completed.stdout.splitlines()]


class Client:
    """A protocol client that keeps what the daemon sends it."""

    def __init__(self, connection: Connection):
        self.connection = connection
        self.received = []

    def call(self, method, **params):
        self.connection.deadline = time.monotonic() + PATIENCE
        return self.connection.call(method, **params)

    def receive(self):
        self.connection.deadline = time.monotonic() + PATIENCE
        self.received.append(self.connection.receive())
        return self.received[-1]

    def expect(self, method):
        """The next notification or request of this name."""
        while (message := self.receive())["method"] != method:
            pass
        return message

    def events_until(self, kind, answer=None):
        """Events up to one of this kind. `answer` maps a request's params to the result."""
        events = []
        while not events or events[-1]["kind"] != kind:
            message = self.receive()
            if "id" in message:
                assert answer, f"unexpected request: {message}"
                self.connection.reply(message["id"], answer(message["params"]))
            elif message["method"] == "session.event":
                events.append(message["params"])
        return events


class Session:
    def __init__(self, snowpea, client, session_id):
        self.model = snowpea.model
        self.client = client
        self.id = session_id
        self.approvals = []  # every approval request that this session has made
        self.decision = {"decision": "deny"}  # how they are answered
        self.answers = []  # how questions are answered

    def call(self, method, **params):
        return self.client.call(method, sessionId=self.id, **params)

    def prompt(self, text="go"):
        return self.call("session.prompt", text=text)["turnId"]

    def finish(self):
        return self.client.events_until("turn.done", self._answer)

    def turn(self, text="go"):
        self.prompt(text)
        return self.finish()

    def says(self, command):
        """The output of a slash command."""
        events = self.turn(command)
        assert reason_of(events) == "complete", payloads(events, "error")
        return payloads(events, "message.done")[0]["text"]

    def calls(self, *calls):
        """The events of a turn in which the model makes these calls in one reply."""
        self.model.script(Reply(calls=calls), Reply("done"))
        return self.turn()

    def tool(self, name, /, **args):
        """The `tool.result` payload of one call."""
        return payloads(self.calls(Call(name, **args)), "tool.result")[0]

    def _answer(self, request):
        if "questions" in request:
            return {"answers": self.answers}
        self.approvals.append(request)
        return self.decision


class Snowpea:
    """One home, one project and one scripted model."""

    def __init__(self, folder, model):
        self.model = model
        self.command = COMMAND
        self.home = folder / "home"
        self.project = folder / "project"
        self.user_home = folder / "user"
        for path in (self.home, self.project, self.user_home):
            path.mkdir(parents=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.user_home),
            "LANG": "C.UTF-8",
            "SNOWPEA_HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.use_vendor("openai")
        self.git("config", "--global", "user.name", "Test")
        self.git("config", "--global", "user.email", "test@example.com")
        self._connections = []

    def use_vendor(self, vendor):
        others = ("_API_KEY", "_BASE_URL")
        self.env = {name: value for name, value in self.env.items() if not name.endswith(others)}
        if vendor:
            self.model.vendor = vendor
            self.env[f"{vendor.upper()}_API_KEY"] = f"sk-{vendor}-key-for-the-tests"
            self.env[f"{vendor.upper()}_BASE_URL"] = self.model.base_url(vendor)

    def settings(self, **settings):
        (self.home / "settings.json").write_text(json.dumps(settings))

    def project_settings(self, **settings):
        (self.project / ".snowpea").mkdir(exist_ok=True)
        (self.project / ".snowpea/settings.json").write_text(json.dumps(settings))

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.project, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    def start(self, *args, env=None, **options):
        defaults = {
            "cwd": self.project,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        return subprocess.Popen(
            [self.command, *args], env=self.env | (env or {}), **defaults | options
        )

    def run(self, *args, input=None, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=2 * PATIENCE)
            finally:
                process.kill()
        assert "Traceback" not in (stderr or ""), stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def json(self, *args):
        completed = self.run(*args, "--json")
        assert completed.returncode == 0, completed.stderr
        return json.loads(completed.stdout)

    def connect(self):
        self._connections.append(attach(Home(str(self.home))))
        return Client(self._connections[-1])

    def session(self, mode="auto", **params):
        client = self.connect()
        params = {"workdir": str(self.project), "mode": mode, "env": self.env} | params
        return Session(self, client, client.call("session.create", **params)["sessionId"])

    def resume(self, session_id, **params):
        session = Session(self, self.connect(), session_id)
        session.replayed = session.call("session.resume", env=self.env, **params)["events"]
        return session

    def daemon_pid(self):
        return json.loads((self.home / "daemon.json").read_text())["pid"]

    def kill_daemon(self):
        os.kill(self.daemon_pid(), signal.SIGKILL)
        wait_until(lambda: not is_running(Home(str(self.home))))

    def log(self):
        path = self.home / "logs/daemon.log"
        return path.read_text() if path.exists() else ""

    def worker_pid(self, session_id):
        workers = self.connect().call("system.workers")["workers"]
        return next((row["pid"] for row in workers if row["sessionId"] == session_id), None)

    def close(self):
        for connection in self._connections:
            connection.close()
        stopped = self.run("daemon", "stop")
        assert stopped.returncode == 0, stopped.stderr
