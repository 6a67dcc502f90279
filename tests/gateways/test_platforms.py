"""What must hold on each platform."""

import re

from snowpea.scripted import Call, Reply
from tests.gateways.helpers import connected, event, fault, prompts, rows, stored_bytes
from tests.harness import wait_until

LONG = "Intro 🌱\n```c\n" + "if (a < b && b < c) 🌱 x <<= 1;\n" * 190 + "```\nThe end."
PINGS = "@everyone @here @channel @alice <!channel> <@U123> <@123> <@&9> **@bob** `x` @carol"


def test_a_listed_user_prompts_and_approves_and_a_stranger_does_neither(sp, app):
    sp.model.script(Reply(calls=[Call("shell", command="touch made")]), Reply("I made it."))
    client = connected(sp)
    app.say("do harm", user=app.STRANGER)
    assert event(client, "refused")["userId"] == app.STRANGER
    app.say("make a < file")
    request = app.expect("touch made")
    assert re.fullmatch(r"apr:ap-\w+:allow", request.buttons["Allow"])

    app.click(request, "Allow", user=app.STRANGER)
    app.click(request, "Allow", chat=app.GROUP)
    wait_until(lambda: len(app.toasts) == 2)
    assert client.call("approval.list")["requests"] and not (sp.project / "made").exists()

    app.click(request, "Allow")
    assert app.expect("I made it.").channel == app.CHAT
    assert (sp.project / "made").exists()
    wait_until(lambda: "Allowed." in request.text and not request.buttons)
    assert prompts(sp)[0] == "make a < file"
    assert f'"by":"{app.name}:{app.USER}"' in (sp.home / "logs/approvals.jsonl").read_text()


def test_a_long_reply_arrives_whole_through_a_rate_limit_and_pings_nobody(sp, app):
    sp.model.script(Reply(f"{PINGS}\n{LONG}"))
    app.retry_sec = 0.3 if app.name == "discord" else 1  # the others count whole seconds
    connected(sp)
    app.say("show me")
    app.expect("The end.")
    assert len(app.sent) > 1
    assert "".join(each.text for each in app.sent).count("if (a < b && b < c) 🌱 x <<= 1;") == 190
    assert all(each.text.count("```") % 2 == 0 for each in app.sent)
    assert "everyone" in app.sent[0].text and not any(each.pings for each in app.sent)


def test_a_group_is_heard_only_when_it_speaks_to_the_bot_and_has_its_own_session(sp, app):
    sp.model.script(Reply("in private"), Reply("in the group"))
    client = connected(sp)
    app.say("lunch, anyone?", chat=app.GROUP)
    app.say("a secret")
    app.expect("in private")
    app.say(app.mention("hello"), chat=app.GROUP)
    assert app.expect("in the group").channel == app.GROUP
    assert prompts(sp) == ["a secret", "hello"]
    assert len(client.call("session.list")["sessions"]) == 2


def test_after_a_kill_nothing_runs_twice_and_what_is_old_needs_a_yes(sp, app):
    sp.model.script(Reply("first answer"), Reply("confirmed answer"))
    client = connected(sp)
    first = app.say("first", age=500)
    event(client, "answered")
    client.call("settings.set", patch={"gateway": {"confirmAfterSec": 60}})
    sp.kill_daemon()
    app.say("wipe it", age=400)
    app.say("still wanted", age=300)
    connected(sp)
    app.repeat(first)
    unwanted, wanted = app.expect("wipe it"), app.expect("still wanted")
    assert prompts(sp) == ["first"]

    app.click(unwanted, "Discard")
    app.click(wanted, "Run")
    app.expect("confirmed answer")
    assert prompts(sp) == ["first", "still wanted"]
    assert len(app.sent) == 4
    assert b"first answer" in sp.model.requests[-1].body


def test_garbage_is_a_failed_part_that_harms_nothing_else_and_heals(sp, app):
    sp.model.script(Reply("a turn"), Reply("healed"))
    app.outage = "garbage"
    client = sp.connect()
    assert "makes no sense" in wait_until(lambda: fault(client))
    assert list(client.call("system.info")["failedParts"]) == [f"messenger {app.name}"]
    assert rows(client)[0]["state"] == "inactive"
    assert sp.session().says("hello") == "a turn"

    app.outage = None
    wait_until(lambda: not fault(client))
    app.say("again")
    app.expect("healed")


def test_a_refused_token_is_named_in_status_and_is_in_no_file(sp, app):
    token, app.TOKEN = app.TOKEN, "revoked"
    client = sp.connect()
    assert re.search("revoked|invalid_auth", wait_until(lambda: fault(client)))
    status = sp.run("daemon", "status", "--check")
    assert status.returncode == 1 and f"messenger {app.name}" in status.stdout
    assert len(app.calls) == 1  # platforms ban those who insist

    app.TOKEN = token
    assert client.call("gateway.sync")["kept"] == [app.name]
    wait_until(lambda: not fault(client))
    sp.close()
    assert b"a messenger failed" in stored_bytes(sp)
    assert token.encode() not in stored_bytes(sp) + status.stdout.encode()
