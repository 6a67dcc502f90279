"""A round of the subcommands, each a whole process, which leaves the home as it was."""

import json
import subprocess

from bench.growth import workflows
from bench.growth.remote import PLUGIN
from bench.task import BadRun
from tests.gateways.telegram import Telegram

WITHOUT_ARGUMENTS = (
    *("--version", "--help", "daemon status", "daemon logs", "doctor", "usage", "agents", "trust"),
    *("tools list", "commands list", "provider list", "provider models", "model profiles"),
    *("skill list", "skill sources", "mcp list", "mcp catalog", "agent list", "team list"),
    *("memory list", "job list", "gateway list", "gateway sync", "demo"),
    *("service install", "service status", "service uninstall"),
)


class CommandLine:
    def __init__(self, home, watch):
        self._account, self._watch = home.account, watch

    def __call__(self, command, *arguments, name=None):
        done = self._account.run(*command.split(), *map(str, arguments))
        self._watch.note(f"snowpea {name or command}", (done.ended - done.started) * 1000)
        return json.loads(done.stdout) if "--json" in arguments else None


def run_all(home, watch):
    run = CommandLine(home, watch)
    for command in WITHOUT_ARGUMENTS:
        run(command)
    for family in (_sessions, _settings, _memory, _jobs, _agents, _skills, _servers, _gateways):
        family(home, run)
    _pair(home, watch)


def _sessions(home, run):
    run("-c", home.prompt())
    run("session list", "--include-closed")
    for verb in ("show", "export", "context"):
        run(f"session {verb}", home.long_session)
    copy = run("session fork", home.long_session, "--json")["sessionId"]
    run("-c", home.prompt(), "--resume", copy, name="-c --resume")
    run("session undo", copy)
    with home.summarizing():
        run("session compact", copy)
    with home.connect() as client:
        client.resume(copy, replay=False)
        run("session close", copy)
    run("session delete", copy)
    folder = home.small_repository()
    with workflows.played(home, tasks=1):
        home.account.run("-c", "/workers 1 Build it", "--mode", "auto", "--cwd", folder)
    run("team status")
    run("workers status")
    with home.writing_instructions():
        run("init", "--cwd", folder)
    run("session clear", "--workdir", folder)


def _settings(home, run):
    run("completion", "bash")
    run("setup", "--browser-provider", "local_chromium")
    run("provider add-local", "box", "--url", home.env["OPENAI_BASE_URL"], "--no-test")
    run("model add", "spare", "box")
    run("model assign", "role-0", "spare")
    run("model default", "spare")
    run("model remove", "spare")
    run("provider remove", "box")


def _memory(home, run):
    memory = run("memory add", f"Note: {home.prose(150)}", "--json")["id"]
    for command in ("memory search", "memory history", "search test"):
        run(command, "value", "expression")
    run("memory forget", memory)


def _jobs(home, run):
    job = run("job schedule", "--spec", "in 1w", "--task", "Go.", "--json")["jobId"]
    run("job edit", job, "--task", home.prompt())
    for verb in ("show", "run", "runs", "pause", "resume", "cancel", "delete"):
        run(f"job {verb}", job)


def _agents(home, run):
    run("agent create", "visitor", "Visits.")
    run("agent bind", "visitor", "telegram:8")
    run("agent new", "visitor")
    run("agent delete", "visitor")
    run("team create", "guests", "role-0")
    run("team use", "none")
    run("team delete", "guests")


def _skills(home, run):
    run("skill search", "expression")
    run("skill install", home.plugin)
    run("skill update", PLUGIN)
    run("skill remove", PLUGIN)


def _servers(home, run):
    run("mcp add", "spare", "--global", "--", *home.server)
    run("mcp configure", "spare", "--global", "--tools", "fetch_0")
    for verb in ("disable", "enable", "remove"):
        run(f"mcp {verb}", "spare", "--global")
    entry = {"command": home.server[0], "args": home.server[1:]}
    run("mcp add-json", "spare", json.dumps(entry), "--global", "--no-test")
    run("mcp remove", "spare", "--global")
    for verb in ("get", "test", "reload"):
        run(f"mcp {verb}", "records")


def _gateways(home, run):
    target = f"new:{home.workdir}"
    bound = run("gateway bind", "telegram", "telegram", target, "--channel", "7", "--json")
    run("gateway send", f"telegram:{Telegram.CHAT}", "Done.")
    run("gateway unbind", bound["bindingId"])


def _pair(home, watch):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with (
        watch.timing("snowpea gateway pair"),
        home.account.spawn("gateway", "pair", "telegram", **streams) as pairing,
    ):
        home.telegram.say(pairing.stderr.readline().split()[-1])
        if pairing.wait():
            raise BadRun(f"pairing failed: {pairing.stderr.read()}")
