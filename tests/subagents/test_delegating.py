import json
import os
import threading

import pytest

from snowpea.client.connection import DaemonError
from snowpea.client.decoding import from_envelope
from snowpea.client.transcript import Transcript
from snowpea.scripted import Failure, Reply
from tests.harness import payloads, reason_of, records, wait_until
from tests.subagents.cast import asked, calls, cast, define, delegate, endings


def test_a_child_works_in_a_session_of_its_own_and_reports_back(sp):
    (sp.project / "a.txt").write_text("apple")
    cast(sp.model, go=[delegate("look", agent="Explore")], look=[calls("read_file", path="a.txt")])
    session = sp.session()
    events = session.turn()

    first, second = asked(sp.model, "look")
    assert "go" not in first.user_texts and "one question about the code" in first.system
    assert "grep" in first.tool_names and not {"shell", "delegate_task"} & {*first.tool_names}
    assert "apple" in second.tool_results[0]
    assert asked(sp.model, "go")[1].tool_results == ["look is done"]
    assert [each["text"] for each in payloads(events, "subagent.update")] == ["", "read_file a.txt"]
    done = endings(events)["look"]
    assert (done["name"], done["ok"], done["result"]) == ("explore", True, "look is done")

    def children():
        listed = session.client.call("session.list", includeClosed=True, kinds=["subagent"])
        return listed["sessions"]

    wait_until(lambda: not children()[0]["live"])
    [row] = children()
    assert (row["sessionId"], row["parentSessionId"]) == (done["sessionId"], session.id)
    assert session.client.call("session.list", includeClosed=True, latest=True)["sessions"] == [
        session.call("session.list")["sessions"][0]
    ]
    session.call("session.close")
    assert session.call("session.deleteSaved")["deleted"] == 2


def test_the_calls_of_one_reply_run_together_up_to_the_limit(sp):
    sp.project_settings(agents={"max_concurrent": 3})
    hold = threading.Event()
    cast(sp.model, go=[delegate(*"abcde")], **{n: [Reply(n, hold=hold)] for n in "abcde"})
    session = sp.session()
    session.prompt()
    wait_until(lambda: len(sp.model.requests) == 4)
    statuses = [row["status"] for row in sp.json("agents") if row["kind"] == "subagent"]
    assert statuses == ["running"] * 3 + ["queued"] * 2
    hold.set()
    assert reason_of(session.finish()) == "complete"
    assert asked(sp.model, "go")[1].tool_results == list("abcde")


def test_a_headless_run_shows_progress_and_adds_up_the_usage_of_the_tree(sp):
    def script():
        cast(
            sp.model,
            go=[Reply(calls=delegate("mid").calls, usage=(1, 1)), Reply("all done", usage=(2, 2))],
            mid=[Reply(calls=delegate("leaf").calls, usage=(10, 10)), Reply("m", usage=(20, 20))],
            leaf=[
                Reply(calls=calls("glob", pattern="*").calls, usage=(100, 100)),
                Reply("l", usage=(200, 200)),
            ],
        )

    script()
    lines = records(sp.run("-c", "go", "--json"))
    assert (lines[-1]["usage"]["inputTokens"], lines[-1]["text"]) == (333, "all done")
    assert endings(lines)["mid"]["usage"] == {"inputTokens": 330, "outputTokens": 330}
    mid, leaf = payloads(lines, "subagent.spawn")
    assert (mid["parentId"], leaf["parentId"]) == (None, mid["agentId"])
    assert sp.json("usage")["total"]["inputTokens"] == 333

    script()
    shown = sp.run("-c", "go")
    assert shown.stdout == "all done\n"
    assert "  [2 subagent] leaf\n  [2 subagent] • glob *\n  [2 subagent] ✓ done\n" in shown.stderr
    saved = sp.run("session", "show", lines[-1]["sessionId"]).stdout
    assert "• subagent: mid (ok, s-" in saved and "\n  • subagent: leaf (ok, s-" in saved
    assert "delegate_task" not in saved
    assert "leaf" not in sp.run("session", "list", "--include-closed").stdout


def test_the_strongest_choice_of_model_wins(sp):
    profiles = {name: {"provider": "openai", "model": f"m-{name}"} for name in "abc"}
    sp.settings(models={"profiles": profiles}, agents={"models": {"Assigned": "b"}})
    define(sp.home, "assigned", model="c")
    define(sp.home, "own", model="c")
    define(sp.project / ".claude", "foreign", model="sonnet")
    wanted = {"assigned": "m-b", "own": "m-c", "foreign": "pinned", "executor": "pinned"}
    reply = [call for name in wanted for call in delegate(name, agent=name).calls]
    cast(sp.model, go=[Reply(calls=[*reply, *delegate("told", agent="assigned", model="a").calls])])
    sp.session(model="pinned").turn()
    assert {task: asked(sp.model, task)[0].model for task in wanted} == wanted
    assert asked(sp.model, "told")[0].model == "m-a"


def test_a_sloppy_call_neither_names_a_missing_model_nor_leaves_a_child_without_tools(sp):
    sloppy = [*delegate("a", model="sonnet").calls, *delegate("b", tools=["terminal"]).calls]
    cast(sp.model, go=[Reply(calls=sloppy)])
    sp.session(model="pinned").turn()
    assert (asked(sp.model, "a")[0].model, asked(sp.model, "b")) == ("pinned", [])
    assert "no tool 'terminal'" in asked(sp.model, "go")[1].tool_results[1]


def test_a_file_overrides_a_built_in_agent_and_a_call_only_narrows_its_tools(sp):
    define(sp.project / ".snowpea", "critic", "Rhyme.", tools="Read, Grep, Bash(git *)")
    cast(
        sp.model,
        go=[delegate("judge", agent="critic", tools=["Read", "write_file"])],
        judge=[calls("write_file", path="x", content="")],
    )
    sp.session().turn()
    first, second = asked(sp.model, "judge")
    assert first.system.endswith("Rhyme.") and first.tool_names == ["read_file"]
    assert "no such tool" in second.tool_results[0] and not (sp.project / "x").exists()
    [row] = [row for row in sp.json("agents") if row["name"] == "critic"]
    assert (row["source"], row["path"]) == ("project", f"{sp.project}/.snowpea/agents/critic.md")


def test_the_model_hears_of_the_users_agents_and_an_agent_gets_its_skills(sp):
    define(sp.home, "poet", skills="[rhyming, missing]")
    (folder := sp.home / "skills/rhyming").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Rhymes\n---\nUse couplets.")
    cast(sp.model, go=[delegate("ode", agent="poet")])
    session = sp.session()
    session.turn()
    assert "- poet: For tests" in "".join(asked(sp.model, "go")[0].user_texts)
    assert "Use couplets." in "".join(asked(sp.model, "ode")[0].user_texts)
    assert "could not rehearse" not in (sp.home / "logs/daemon.log").read_text()
    define(sp.home, "poet", "An edit counts at once.")
    session.says("$poet again")
    assert sp.model.requests[-1].system.endswith("An edit counts at once.")


def test_an_active_team_limits_who_is_given_work(sp):
    sp.project_settings(agents={"teams": {"pair": ["Critic", "executor"]}, "activeTeam": "pair"})
    session = sp.session()
    for agent in ("explore", None):
        error = session.tool("delegate_task", task="x", agent=agent)["error"]
        assert error == "the team pair is active, so the agent must be one of Critic, executor"
    cast(sp.model)
    assert session.says("$critic x") == "x is done"


def test_the_user_delegates_by_command_or_mention(sp):
    cast(sp.model)
    session = sp.session()
    assert session.says('/delegate explore "find it"') == "find it is done"
    events = session.turn("$architect plan\nit")
    _, child, answer = Transcript(map(from_envelope, events)).entries
    assert (child.name, child.state, answer.text) == ("architect", "ok", "plan\nit is done")
    assert session.says("$HOME is unset") == "$HOME is unset is done"
    assert "plan\\nit is done" in sp.model.requests[-1].body.decode()
    assert "delegate_task" in sp.model.requests[-1].tool_names


def test_a_delegation_that_fails_has_its_exit_code(sp):
    (sp.home / "agents").mkdir()
    (sp.home / "agents/broken.md").write_text("---\nname: broken\n")
    unknown = sp.run("-c", "/delegate broken x")
    assert unknown.returncode == 2
    assert "no agent 'broken'; choose one of architect" in unknown.stderr
    assert "has no closing" in unknown.stderr
    assert sp.run("-c", "/delegate explore").returncode == 2
    sp.model.script(Failure(400, "no thanks"))
    failed = sp.run("-c", "$explore x")
    assert failed.returncode == 1 and "no thanks" in failed.stderr


def test_attachments_and_a_schema_go_to_the_delegate(sp):
    (sp.project / "notes.txt").write_text("the notes")
    (sp.project / "schema.json").write_text(json.dumps({"required": ["n"]}))
    sp.model.script(Reply("{}"), Reply('{"n": 1}'))
    options = ("--attach", "notes.txt", "--output-schema", "schema.json", "--json")
    assert records(sp.run("-c", "$explore count", *options))[-1]["output"] == {"n": 1}
    assert "the notes" in sp.model.requests[0].user_texts[-1]


def test_spawned_children_run_beside_the_session_and_stop_with_it(sp):
    hold = threading.Event()
    cast(sp.model, one=[Reply("1", hold=hold)], two=[Reply("2", hold=hold)])
    session = sp.session()
    first = session.call("agent.spawn", name="explore", task="one")["agentId"]
    session.client.call("agent.spawn", name="", task="two")
    wait_until(lambda: len(sp.model.requests) == 2)
    assert session.says("hello") == "hello is done"
    [row] = [row for row in session.call("agent.list")["agents"] if row["agentId"] == first]
    with pytest.raises(DaemonError, match="takes no prompts"):
        sp.connect().call("session.prompt", sessionId=row["sessionId"], text="x")
    with pytest.raises(DaemonError, match="no agent 'nobody'"):
        session.call("agent.spawn", name="nobody", task="x")
    session.call("session.interrupt")
    for _ in range(2):
        assert (
            session.client.events_until("subagent.done")[-1]["payload"]["reason"] == "interrupted"
        )


def test_a_session_can_be_an_agent(sp):
    define(sp.home, "poet", "Rhyme.", tools="grep", permission="plan")
    cast(sp.model)
    session = sp.session("auto", agent="poet")
    session.turn()
    [request], [row] = sp.model.requests, session.call("session.list")["sessions"]
    assert request.system.endswith("Rhyme.") and request.tool_names == ["grep"]
    assert (row["agent"], row["mode"]) == ("poet", "plan")
    with pytest.raises(DaemonError, match="no agent 'nobody'"):
        sp.session(agent="nobody")


def test_the_model_drafts_a_definition_that_then_works(sp):
    draft = {"name": "typos", "description": 'Finds: "typos"', "prompt": "Spell.", "readOnly": True}
    sp.model.script(Reply("Sure!"), Reply(f"```json\n{json.dumps(draft)}\n```"))
    cast(sp.model)
    session = sp.session("accept")
    assert ".snowpea/agents/typos.md" in session.says('/agent create "finds typos"')
    assert 'Finds: "typos" (project)' in session.says("/agent list")
    assert session.says("$typos check") == "check is done"
    request = sp.model.requests[-1]
    assert request.system.endswith("Spell.") and "edit_file" not in request.tool_names
    assert sp.run("-c", "/agent create x", "--mode", "plan").returncode == 4


def test_creating_a_definition_replaces_no_file_and_stays_in_its_folder(sp):
    client = sp.connect()
    made = client.call("agent.create", description="Audits SQL queries: all of them")
    assert made["path"] == f"{sp.home}/agents/audits-sql-queries.md"
    for name, cause in (("audits-sql-queries", "File exists"), ("../x", "cannot name an agent")):
        with pytest.raises(DaemonError, match=cause):
            client.call("agent.create", description="again", name=name)


def test_a_client_cannot_spawn_without_end(sp):
    sp.settings(agents={"maxPerTurn": 2, "max_concurrent": 1})
    cast(sp.model, wait=[Reply("1", hold=threading.Event())])
    session = sp.session()
    for _ in range(2):
        session.call("agent.spawn", task="wait")
    with pytest.raises(DaemonError, match=r"2 unfinished subagents \(agents.maxPerTurn\)"):
        session.call("agent.spawn", task="wait")


def test_a_refusal_may_name_a_file_whose_name_is_not_utf8(sp):
    (folder := sp.project / ".snowpea/agents").mkdir(parents=True)
    (folder / os.fsdecode(b"caf\xe9.md")).write_text("Make coffee.")
    cast(sp.model, go=[delegate("brew", agent="caf")])
    events = sp.session().turn()
    assert reason_of(events) == "complete"
    assert "agents/caf?.md" in payloads(events, "tool.result")[0]["error"]


def test_agents_are_listed_beside_a_file_whose_name_is_not_utf8(sp):
    (folder := sp.project / ".snowpea/agents").mkdir(parents=True)
    (folder / os.fsdecode(b"caf\xe9.md")).write_text("---\nname: barista\n---\nMake coffee.")
    listed = sp.session().call("agent.list")
    assert "explore" in [row["name"] for row in listed["agents"]]
    assert "caf?.md" in listed["notices"][0]
