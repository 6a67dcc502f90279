"""All that each release stored still opens and works. `write.py` says what the homes hold."""

import json
import subprocess

import pytest

from snowpea import __version__
from snowpea.scripted import Reply
from tests.conversations.test_input_and_output import PNG
from tests.gateways.telegram import Telegram
from tests.harness import Snowpea, payloads, use
from tests.homes import write
from tests.homes.place import ROOT, empty_root, replace_addresses

RELEASES = {__version__, *(path.name[: -len(".tar.gz")] for path in write.FOLDER.glob("*.tar.gz"))}


def goes_on(sp, session_id):
    """What the model is sent when the session is resumed."""
    write.ask(sp, "go on", [Reply("went on")], "--resume", session_id)
    return sp.model.requests[-1]


def settings(sp, _):
    assert sp.json("trust", "--show")["trusted"]
    assert sp.json("model", "profiles")["profiles"]["fast"]["model"] == "gpt-4.1"
    write.ask(sp, "read", [write.calls("shell", command="cat a.txt"), Reply("ok")], "--mode=accept")
    assert sp.model.requests[-1].headers["authorization"] == "Bearer sk-openai-key-for-the-tests"
    assert sp.json("daemon", "status")["failedParts"] == {}
    assert (sp.home / "token").read_text() == write.TOKEN


def sessions(sp, ids):
    def files():
        return {path.name: path.read_text() for path in sp.project.glob("[ab].txt")}

    work = sp.resume(ids["work"])
    work.says("/redo")
    assert files() == {"a.txt": "new\n", "b.txt": "b\n"}
    work.says("/undo")
    work.says("/undo")
    assert files() == {"a.txt": "old\n"}
    request = goes_on(sp, work.id)
    assert len(request.images) == 1 and "An attached note." in "".join(request.user_texts)
    call_id = payloads(work.replayed, "tool.call")[0]["callId"]
    assert "\n3000\n" not in request.tool_results[0]
    paged = sp.resume(work.id).tool("process_output", id=call_id, offset=13_000)
    assert "\n3000\n" in paged["output"]
    assert PNG in [path.read_bytes() for path in sp.home.glob(f"attachments/{work.id}/*")]

    body = goes_on(sp, ids["long"]).body
    assert b"approach B" in body and b"Remark 0." not in body
    assert "Remark 0." in write.run(sp, "session", "export", ids["long"]).stdout
    assert ids["long"] in write.run(sp, "memory", "history", "rambled").stdout

    sp.use_vendor("anthropic")
    assert goes_on(sp, ids["thinking"]).reasoning == ["A signed thought."]
    sp.use_vendor(None)
    sp.model.vendor = "openai"
    assert ids["long"] in write.run(sp, "usage", "--json").stdout


def subagent(sp, parent):
    [done] = payloads(sp.resume(parent).replayed, "subagent.done")
    assert "child's report" in write.run(sp, "session", "export", done["sessionId"]).stdout
    assert "child's report" in goes_on(sp, parent).tool_results[0]


def memories(sp, _):
    found = {each["text"] for each in sp.json("memory", "search", "tulip")}
    assert found == {"Everyone likes tulips.", "This project grows tulips."}


def board(sp, _):
    [task] = sp.json("team", "status")["tasks"]
    assert (task["title"], task["status"]) == ("Make c", "merged")
    assert "* delivery" in write.run(sp, "team", "list").stdout


def plugin(sp, _):
    (sp.project / "hooked").unlink()
    write.ask(sp, "/kit:lint", [Reply("linted")])
    assert b"Lint it well." in sp.model.requests[-1].body
    assert (sp.project / "hooked").exists()
    assert "kit" in write.run(sp, "skill", "update").stdout


def mcp(sp, _):
    assert sp.json("mcp", "get", "notes")["toolCount"] == 8
    assert use(sp.session(), "mcp__notes__env", text="API_TOKEN")["output"] == "[snowpea:masked]"


def automation(sp, jobs):
    sp.model.script(Reply("still here"))
    sp.telegram.say("are you there?", chat=Telegram.GROUP, message_id=1000)
    sp.telegram.expect("still here")
    body = sp.model.requests[-1].body
    assert b"You watch the servers." in body and b"remember the code" in body
    client = sp.connect()
    assert client.call("memory.search", query="pager", namespace="agent:ops")["hits"]

    listed = {job["jobId"]: job for job in client.call("job.list")["jobs"]}
    assert listed[jobs["daily"]]["state"] == "paused"
    assert listed[jobs["distant"]]["nextRunAt"].startswith("2200-01-01")
    assert "first report" in str(client.call("job.runs", jobId=jobs["daily"]))
    sp.model.script(Reply("second report"))
    write.run(sp, "job", "run", jobs["daily"])
    sp.telegram.expect("second report")


CHECKS = {
    check.__name__: check
    for check in (settings, sessions, subagent, memories, board, plugin, mcp, automation)
}


@pytest.mark.skipif(ROOT.resolve() != ROOT, reason="the homes were written where /tmp is no link")
@pytest.mark.parametrize("release", sorted(RELEASES))
def test_all_of_a_home_opens(model, release):
    with empty_root() as root, Telegram() as telegram:
        sp = Snowpea(root, model)
        subprocess.run(["tar", "-xzf", write.FOLDER / f"{release}.tar.gz", "-C", root], check=True)
        mocks = {"MODEL_URL": model.base_url("openai"), "TELEGRAM_URL": telegram.url}
        replace_addresses(sp.home, mocks)
        sp.use_vendor(None)  # the stored key must do
        sp.telegram = telegram
        try:
            for row in sp.json("session", "list", "--include-closed"):
                assert sp.connect().call("session.history", sessionId=row["sessionId"])["events"]
            for part, ids in json.loads((root / "parts.json").read_text()).items():
                CHECKS[part](sp, ids)
        finally:
            sp.close()
        assert not model.refused and not telegram.refusals
        assert "Traceback" not in (sp.home / "logs/daemon.log").read_text()
