import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Reply
from tests.gateways.helpers import connected, rows
from tests.harness import alive, wait_until

REMEMBER = Call("tool_use", tool="memory_write", arguments={"text": "The pager code is 4711"})


def named(client):
    return [row for row in client.call("agent.list")["agents"] if row["kind"] == "named"]


def test_a_named_agent_keeps_its_role_session_and_memory_through_a_kill(sp, telegram):
    sp.model.script(Reply(calls=[REMEMBER]), *map(Reply, ("noted", "again", "other", "afresh")))
    made = sp.json("agent", "create", "Ops", "You watch the servers.", "--mode", "auto")
    assert sp.run("agent", "bind", "ops", f"telegram:{telegram.GROUP}").returncode == 0
    telegram.say("remember the code", chat=telegram.GROUP)
    telegram.expect("noted")
    assert b"You watch the servers." in sp.model.requests[0].body

    sp.kill_daemon()
    client = connected(sp)
    [row] = named(client)
    assert (row["sessionId"], row["namespace"]) == (made["sessionId"], "agent:ops")
    assert row["channels"] == [f"telegram:{telegram.GROUP}"]
    assert client.call("system.info")["counters"]["named_agents"] == 1
    telegram.say("still there?", chat=telegram.GROUP)
    telegram.expect("again")
    assert b"remember the code" in sp.model.requests[-1].body

    telegram.say("a chat of no agent")
    telegram.expect("other")
    assert b"4711" not in sp.model.requests[-1].body

    telegram.say("/new", chat=telegram.GROUP)
    telegram.say("and now?", chat=telegram.GROUP)
    telegram.expect("afresh")
    last = sp.model.requests[-1].body
    assert b"4711" in last and b"remember the code" not in last


def test_deleting_an_agent_ends_its_jobs_and_bindings_and_lets_the_daemon_go(sp, telegram):
    telegram.set_up(sp, enabled=False)
    session = sp.session()
    client, pid = session.client, sp.daemon_pid()
    assert "Made ops" in session.says("/named create ops Watch the servers")
    session.says("/named bind ops telegram:123")
    job = {"spec": "every day at 9am", "task": "look", "workdir": str(sp.project), "agent": "OPS"}
    job_id = client.call("job.schedule", **job)["jobId"]
    [row] = named(client)
    assert (row["jobs"], row["bindings"]) == ([job_id], [rows(client)[0]["bindingId"]])
    assert "1 job, telegram:123" in session.says("/named")

    session.says("/named delete ops")
    assert not (named(client) or rows(client) or list(sp.home.glob("agents/*")))
    session.call("session.close")
    client.call("settings.set", patch={"daemon": {"idleTimeoutSec": 0.1}})
    wait_until(lambda: not alive(pid))


def test_a_definition_of_the_user_can_be_named_and_is_never_replaced_or_removed(sp):
    (path := sp.project / ".snowpea/agents/scribe.md").parent.mkdir(parents=True)
    path.write_text("---\nname: scribe\ndescription: Writes\n---\nWrite well.\n")
    sp.settings(daemon={"env": {"HOME": str(sp.user_home)}})
    client = sp.connect()
    order = {"name": "scribe", "named": True, "workdir": str(sp.project)}
    with pytest.raises(DaemonError, match="has a definition"):
        client.call("agent.create", description="Another", **order)
    first = client.call("agent.create", description="", **order)["sessionId"]
    with pytest.raises(DaemonError, match="already"):
        client.call("agent.create", description="", **order)

    client.call("session.close", sessionId=first)
    client.call("session.deleteSaved", sessionId=first)
    assert named(client)[0]["sessionId"] != first
    client.call("agent.delete", name="scribe")
    assert "Write well." in path.read_text()
    with pytest.raises(DaemonError, match="no named agent"):
        client.call("agent.delete", name="scribe")


@pytest.mark.parametrize("flags", [(), ("--keep-memories",)])
def test_a_new_agent_of_a_deleted_ones_name_inherits_only_what_was_kept(sp, flags):
    sp.settings(daemon={"env": {"HOME": str(sp.user_home)}})
    made = sp.json("agent", "create", "Ops", "You watch the servers.", "--mode", "auto")
    session = sp.resume(made["sessionId"])
    session.calls(REMEMBER)
    assert sp.json("memory", "history", "done", "--agent", "ops")
    sp.model.script(Reply("done, and not yet indexed"))
    session.turn()
    sp.json("agent", "delete", "ops", *flags)
    sp.json("agent", "create", "ops", "You water the plants.")
    assert len(sp.json("memory", "search", "4711", "--agent", "ops")) == len(flags)
    assert sp.json("memory", "history", "done", "--agent", "ops") == []
    assert sp.json("memory", "history", "done") == []


def test_an_agents_job_has_its_memory_role_and_plan_mode(sp, telegram):
    sp.model.script(Reply("all is well"))
    sp.json("agent", "create", "ops", "You watch the servers.", "--mode", "plan")
    sp.json("memory", "add", "The pager code is 4711", "--agent", "ops")
    job = sp.json("job", "schedule", "--in", "1h", "--task", "look", "--agent", "OPS")["jobId"]
    assert sp.run("job", "run", job).stdout == "all is well\n"
    assert sp.connect().call("job.list")["jobs"][0]["mode"] == "plan"
    assert all(part in sp.model.requests[0].body for part in (b"4711", b"watch the servers"))
