import json
import threading

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Reply
from tests.harness import payloads, wait_until


def texts(entries):
    return [entry["text"] for entry in entries]


def other_project(sp):
    (folder := sp.project.with_name("other")).mkdir(exist_ok=True)
    return str(folder)


def test_a_memory_outlasts_a_killed_daemon_and_opens_the_next_session(sp, model):
    assert sp.session("accept").tool("memory_write", text="Deploy with make ship.")["ok"]
    sp.kill_daemon()
    model.script(Reply("ok"))
    assert sp.run("-c", "hello").returncode == 0
    assert "- (project) Deploy with make ship." in "".join(model.requests[-1].user_texts)


def test_the_digest_is_small_and_told_once(sp, model):
    client = sp.connect()
    for number in range(60):
        client.call("memory.write", text=f"Fact {number} " + "x" * 400)
    session = sp.session()
    session.tool("memory_write", text="A later fact.")
    model.script(Reply("ok"))
    session.turn()
    [digest] = [text for text in model.requests[-1].user_texts if "Fact 59" in text]
    assert len(digest) < 3300
    assert "A later fact" not in digest


def test_no_project_or_agent_sees_the_memories_of_another(sp, model):
    client = sp.connect()
    client.call("memory.write", text="shared tulip")
    sp.settings(daemon={"env": {"HOME": str(sp.user_home)}})
    client.call("agent.create", name="ops", description="Ops", named=True, workdir=str(sp.project))
    client.call("memory.write", text="agent tulip", namespace="agent:ops")
    theirs = f"project:{other_project(sp)}"
    foreign = client.call("memory.write", text="their tulip", namespace=theirs)["id"]
    session = sp.session()
    session.tool("memory_write", text="our tulip")
    found = session.tool("memory_search", query="tulip")["output"]
    assert sorted(line.split(") ")[1] for line in found.splitlines()) == [
        "our tulip",
        "shared tulip",
    ]
    assert "no memory of this project" in session.tool("memory_forget", id=foreign)["error"]
    assert b"their tulip" not in model.requests[-1].body
    assert b"agent tulip" not in model.requests[-1].body
    assert texts(client.call("memory.search", query="tulip", namespace=theirs)["hits"]) == [
        "their tulip"
    ]


def test_worktrees_and_subfolders_share_their_projects_memories(sp):
    sp.git("init", "-q")
    sp.git("commit", "-q", "--allow-empty", "-m", "first")
    sp.git("worktree", "add", "-q", str(tree := sp.project.with_name("tree")))
    (tree / "deep").mkdir()
    assert sp.run("memory", "add", "one repository").returncode == 0
    assert texts(sp.json("memory", "list", "--workdir", str(tree / "deep"))) == ["one repository"]


def test_plan_mode_writes_nothing_and_a_global_memory_needs_a_yes(sp):
    assert "mode_denied" in sp.session("plan").tool("memory_write", text="a")["error"]
    session = sp.session("accept")
    assert "approval_denied" in session.tool("memory_write", text="b", scope="global")["error"]
    assert session.approvals[0]["preview"] == "b"
    assert sp.json("memory", "list", "--scope", "all") == []


def test_a_key_is_not_remembered(sp):
    key = sp.env["OPENAI_API_KEY"]
    sp.session().says(f"/memory add the key is {key}")
    [entry] = sp.json("memory", "list")
    assert entry["text"].startswith("the key is")
    assert key not in entry["text"]


def test_a_note_is_kept_as_it_was_typed(sp):
    session = sp.session()
    assert "(project)" in session.says("/memory add Install:\n  npm i --global")
    assert "(global)" in session.says("/memory add --global git fetch --all")
    assert texts(sp.json("memory", "list")) == ["git fetch --all", "Install:\n  npm i --global"]


def test_users_add_list_search_and_forget(sp):
    first = sp.json("memory", "add", "Tabs, not spaces", "--global", "--tag", "style")["id"]
    assert sp.json("memory", "add", "Tabs, not spaces", "--global")["id"] == first
    sp.run("memory", "add", "Uses \x1b[31mPostgres")
    sp.run("memory", "add", "Elsewhere", "--workdir", other_project(sp))
    listed = sp.run("memory", "list").stdout
    assert "Postgres" in listed and "Elsewhere" not in listed and "\x1b" not in listed
    assert texts(sp.json("memory", "list", "--global")) == ["Tabs, not spaces"]
    assert len(sp.json("memory", "list", "--scope", "all")) == 3
    assert texts(sp.json("memory", "search", "elsewhere", "--scope", "all")) == ["Elsewhere"]
    session = sp.session()
    assert first in session.says("/memory search tab")
    assert session.says(f"/memory forget {first}") == "Forgotten."
    assert session.says("/memory list --global") == "No memories."
    again = sp.run("memory", "forget", first)
    assert (again.returncode, "no memory has the id" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"text": " \n"}, "blank"),
        ({"text": "x" * 4001}, "4000"),
        ({"text": "x", "namespace": "team"}, "agent:NAME"),
        ({"text": "x", "namespace": "agent:typo"}, "no named agent"),
        ({"text": "x", "namespace": "project:relative"}, "absolute"),
    ],
)
def test_a_bad_memory_is_refused_with_its_cause(sp, params, cause):
    with pytest.raises(DaemonError, match=cause):
        sp.connect().call("memory.write", **params)


def test_a_client_cannot_speak_as_a_session(sp):
    with pytest.raises(DaemonError, match="no method"):
        sp.connect().call("memory.recall", query="x", limit=1)


def test_past_conversations_are_searched_within_their_project_until_deleted(sp, model):
    model.script(Reply("The flaky test was a race in parseConfig."), Reply("Their race."))
    sp.run("-c", "why is it flaky?")
    sp.run("-c", "and here?", "--cwd", other_project(sp))
    session = sp.session()
    found = session.tool("conversation_search", query="race parse_config")["output"]
    assert "assistant: The flaky test was a race" in found and "Their" not in found
    model.script(Reply("A second race."))
    sp.run("-c", "more")
    assert len(sp.json("memory", "history", "race")) == 2
    sp.run("session", "clear")
    assert sp.json("memory", "history", "race") == []


def test_a_session_full_of_a_word_still_finds_it_in_an_earlier_one(sp, model):
    model.script(Reply("the tulip needs shade"), *[Reply("tulip")] * 15)
    sp.session().turn()
    session = sp.session()
    for _ in range(15):
        session.turn("tulip")
    assert "needs shade" in session.tool("conversation_search", query="tulip", limit=1)["output"]


def test_an_undone_turn_leaves_the_search_and_returns_with_redo(sp, model):
    model.script(Reply("a red tulip"), Reply("a blue tulip"))
    session = sp.session()
    session.turn("first")
    session.turn("second tulip")

    def found():
        passages = session.call("memory.searchConversations", query="tulip")["passages"]
        return sorted(texts(passages))

    assert found() == ["a blue tulip", "a red tulip", "second tulip"]
    session.says("/undo")
    assert found() == ["a red tulip"]
    session.says("/redo")
    assert found() == ["a blue tulip", "a red tulip", "second tulip"]


def test_what_a_command_printed_is_not_searched(sp, model):
    model.script(Reply("our tulip", hold=(hold := threading.Event())))
    session = sp.session()
    theirs = f"project:{other_project(sp)}"
    session.client.call("memory.write", text="their tulip", namespace=theirs)
    session.prompt()
    wait_until(lambda: model.requests)
    assert "their tulip" in session.says("/memory list --all")
    hold.set()
    session.finish()
    assert "their tulip" in session.says("/memory list --all")
    assert texts(sp.json("memory", "history", "tulip")) == ["our tulip"]


def test_a_forgotten_memory_leaves_the_search_and_lends_no_words_to_the_next(sp):
    client = sp.connect()
    client.call("memory.delete", id=client.call("memory.write", text="old tulip")["id"])
    client.call("memory.write", text="new rose")
    assert client.call("memory.search", query="old tulip")["hits"] == []


def test_a_mere_definition_carries_nothing_from_one_project_to_another(sp, model):
    (sp.home / "agents").mkdir()
    (sp.home / "agents/scribe.md").write_text("---\ndescription: Writes\n---\nWrite.\n")
    ours = sp.session(agent="scribe")
    assert "(project)" in ours.tool("memory_write", text="our tulip")["output"]
    model.script(Reply("a spoken tulip"))
    ours.turn()
    theirs = sp.session(agent="scribe", workdir=other_project(sp))
    theirs.calls(Call("memory_search", query="tulip"), Call("conversation_search", query="tulip"))
    assert model.requests[-1].tool_results == [
        "No memory matches.",
        "No past conversation matches.",
    ]
    assert texts(sp.json("memory", "history", "spoken")) == ["a spoken tulip"]


def test_memory_can_be_turned_off(sp, model):
    sp.settings(memory={"enabled": False})
    sp.connect().call("memory.write", text="a tulip")
    result = sp.session().tool("memory_search", query="flower")
    assert result["error"] == "tool_inactive: memory.enabled is false"
    assert b"tulip" not in model.requests[-1].body
    rows = {row["name"]: row for row in sp.json("tools", "list")}
    assert rows["memory_write"]["reason"] == "memory.enabled is false"


def test_finding_and_using_a_tool_keeps_the_prefix(sp, model, each_format):
    arguments = json.dumps({"text": "found on demand"})
    model.script(
        Reply(calls=[Call("tool_search", query="remember a fact")]),
        Reply(calls=[Call("tool_use", tool="memory_write", arguments=arguments)]),
        Reply("done"),
    )
    events = sp.session().turn()
    assert [call["name"] for call in payloads(events, "tool.call")] == [
        "tool_search",
        "memory_write",
    ]
    best = json.loads(payloads(events, "tool.result")[0]["output"].splitlines()[0])
    assert (best["name"], best["schema"]["required"]) == ("memory_write", ["text"])
    first, _, last = model.requests
    assert b"memory_write" not in first.body
    assert (first.json["tools"], first.system) == (last.json["tools"], last.system)
    assert texts(sp.json("memory", "list")) == ["found on demand"]


def test_a_deny_rule_holds_through_tool_use(sp):
    session = sp.session(deny=["tool:memory_write"])
    result = session.tool("tool_use", tool="memory_write", arguments={"text": "x"})
    assert "deny rule" in result["error"]
