"""A round of every method that leaves the daemon up, which leaves the home as it was."""

from pathlib import Path

from bench.growth import workflows
from bench.growth.remote import PLUGIN
from bench.rig import wait_for
from snowpea.scripted import Call
from tests.gateways.telegram import Telegram


def call_all(caller, home, watch):
    with caller(home, watch) as call:
        for family in FAMILIES:
            with home.connect() as onlooker:  # for what is not timed
                family(home, call, onlooker, {"workdir": home.workdir})


def _saved_sessions(home, call, onlooker, here):
    call("session.list", includeClosed=True)
    call("session.history", sessionId=home.long_session, limit=5000)
    copy = {"sessionId": call("session.fork", sessionId=home.long_session)["sessionId"]}
    call("session.resume", env=home.env, **copy)
    call("session.rename", title="A copy", **copy)
    call("session.setMode", mode="plan", **copy)
    call("session.setEffort", effort="low", **copy)
    call("session.setModel", model="openai", **copy)
    call("session.addDir", path=home.plugin, **copy)
    call("backend.set", kind="local", **copy)
    for method in ("session.getModel", "session.getEffort", "backend.get"):
        call(method, **copy)
    with home.summarizing():
        call("session.compact", **copy)
    call("session.close", **copy)
    call("session.deleteSaved", **copy)
    call("usage.report")


def _turns(home, call, onlooker, here):
    """These answer as a turn begins. The tools and commands are timed to its end."""
    session = {"sessionId": call("session.create", env=home.env, mode="auto", **here)["sessionId"]}
    onlooker.resume(session["sessionId"])
    for method, params in {
        "session.prompt": {"text": home.prompt()},
        "session.shell": {"command": "true"},
        "command.run": {"name": "mode", "args": "show"},
    }.items():
        call(method, **params, **session)
        onlooker.finish()
    call("agent.spawn", task=home.prompt(), name="role-0", **session)
    onlooker.expect("session.event", kind="subagent.done")
    onlooker.prompt(session["sessionId"], home.prompt(Call("shell", command="sleep 60")))
    onlooker.expect("session.event", kind="tool.call")
    call("session.interrupt", **session)
    onlooker.finish()
    call("session.unsubscribe", **session)
    onlooker.call("session.close", **session)


def _asking(home, call, onlooker, here):
    session = onlooker.create(mode="accept")
    for family, asking, answer in (
        ("approval", Call("shell", command="touch /"), {"decision": "deny"}),
        ("question", Call("ask_user", question="Which?"), {"answers": [{"text": "This."}]}),
    ):
        onlooker.prompt(session, home.prompt(asking))
        request = onlooker.expect(f"{family}.request")["params"]["requestId"]
        call(f"{family}.list")
        call(f"{family}.respond", requestId=request, **answer)
        onlooker.finish()
    onlooker.call("session.close", sessionId=session)


def _system(home, call, onlooker, here):
    for name in ("health", "info", "workers", "reloadSettings", "checkDatabase"):
        call(f"system.{name}")
    call("backend.check", backend={"kind": "local"}, env=home.env, **here)


def _settings(home, call, onlooker, here):
    call("settings.get")
    call("settings.set", patch={"agent": {"max_retries": home.random.randrange(100)}})
    call("setup.catalog", env=home.env)
    call("trust.status", **here)
    call("trust.grant", digests=[], **here)
    call("trust.revoke", **here)
    for rules in ("permission.allowlist", "permission.denylist"):
        rule = call(f"{rules}.add", pattern="make all", scope="always")
        call(f"{rules}.list")
        call(f"{rules}.remove", patternId=rule["patternId"])


def _models(home, call, onlooker, here):
    call("provider.list", env=home.env)
    call("provider.models", vendor="openai", env=home.env)
    call("provider.check", vendor="openai", env=home.env)
    call("provider.discover")
    server = {"preset": "local", "base_url": home.env["OPENAI_BASE_URL"]}
    call("provider.configure", vendor="box", config=server)
    onlooker.call("settings.set", patch={"models": {"profiles": {"spare": {"provider": "box"}}}})
    call("model.profiles", **here)
    call("model.removeProfile", name="spare")
    call("provider.remove", vendor="box")


def _memory(home, call, onlooker, here):
    namespace = f"project:{home.workdir}"
    written = call("memory.write", text=home.prose(150), namespace=namespace)
    call("memory.search", query="the value of an expression", namespace=namespace)
    call("memory.list", project=home.workdir, limit=100)
    call("memory.searchConversations", query="the value of an expression", project=home.workdir)
    call("memory.delete", id=written["id"])
    call("search.query", query="the value of an expression", env=home.env)


def _jobs(home, call, onlooker, here):
    job = {"jobId": call("job.schedule", spec="in 1w", task="Go.", env=home.env, **here)["jobId"]}
    call("job.list")
    call("job.edit", task=home.prompt(), **job)
    for name in ("runNow", "pause", "resume", "runs", "cancel", "delete"):
        call(f"job.{name}", **job)


def _agents(home, call, onlooker, here):
    call("agent.create", name="visitor", description="Visits.", named=True, **here)
    call("agent.list", **here)
    call("agent.bindChannel", name="visitor", channel="telegram:8")
    call("agent.renew", name="visitor")
    call("agent.delete", name="visitor")


def _teams(home, call, onlooker, here):
    call("team.create", name="guests", agents=["role-0"], use=False, **here)
    call("team.list", **here)
    call("team.use", name="none", **here)
    call("team.delete", name="guests", **here)
    folder = str(home.small_repository())
    session = onlooker.create(workdir=folder)
    with workflows.played(home, tasks=1):
        call("team.start", sessionId=session, n=1, task="Build it")
        onlooker.finish()
    call("team.status")
    onlooker.call("session.close", sessionId=session)
    opened = call("worktree.open", env=home.env, **here)
    home.account.git("worktree", "remove", "--force", opened["path"])


def _skills(home, call, onlooker, here):
    here = here | {"env": home.env}
    call("skill.install", source=home.remote.archive, **here)
    for method in ("skill.update", "skill.remove"):
        call(method, name=PLUGIN, **here)
    call("skill.addSource", source=home.remote.marketplace, **here)
    call("skill.search", query="expression", **here)
    call("skill.removeSource", name="shop", **here)
    for method in ("skill.list", "skill.reload", "skill.sources", "tool.list"):
        call(method, **here)
    call("command.list", workdir=home.workdir)


def _servers(home, call, onlooker, here):
    here = here | {"clientEnv": home.env}
    spare, (command, *args) = {"name": "spare", "scope": "global"}, home.server
    call("mcp.add", command=command, args=args, test=False, **spare, **here)
    call("mcp.update", patch={"disabled": True}, **spare, **here)
    call("mcp.remove", **spare, **here)
    call("mcp.list", **here)
    call("mcp.test", name="records", **here)
    call("mcp.reload", name="records", **here)
    call("mcp.catalog")


def _audio(home, call, onlooker, here):
    call("audio.capabilities", env=home.env)
    call("audio.transcribe", path=str(home.sound))
    call("audio.speak", text=home.prose(home.count("characters to speak")))
    call("audio.record.start")
    wait_for((is_recording := Path(home.env["HOME"], "recorder.pid")).exists)
    is_recording.unlink()
    call("audio.record.stop", transcribe=False)
    call("audio.stop")


def _gateways(home, call, onlooker, here):
    bot = {"platform": "telegram", "credentialsRef": "telegram"}
    bound = call("gateway.bind", target={"new_session": here}, channelId="7", **bot)
    call("gateway.list")
    call("gateway.sync")
    call("gateway.check", platform="telegram")
    call("gateway.pair", platform="telegram")
    call("gateway.send", channel=f"telegram:{Telegram.CHAT}", text="Done.")
    call("gateway.unbind", bindingId=bound["bindingId"])


FAMILIES = (
    *(_saved_sessions, _turns, _asking, _system, _settings, _models, _memory, _jobs),
    *(_agents, _teams, _skills, _servers, _audio, _gateways),
)
