import pytest

from snowpea.scripted import Call, Reply
from tests.harness import payloads, use
from tests.skills.helpers import heard, page, refusal, warnings, write


def test_only_a_description_is_sent_until_the_skill_is_used(sp):
    files = {
        "pdf/SKILL.md": page("BODY of ${CLAUDE_SKILL_DIR}", description="Use when: a PDF comes"),
        "pdf/forms/notes.txt": "NOTES",
        "ship/SKILL.md": page(
            "SHIP with the Bash tool and TodoWrite",
            description="Deploys",
            disable_model_invocation="true",
        ),
    }
    folder = write(sp.home / "skills", files)
    (folder / "pdf/key").symlink_to(sp.home / "token")
    told = heard(session := sp.session("plan"))
    assert "- pdf: Use when: a PDF comes" in told
    assert "BODY" not in told and "Deploys" not in told
    assert f"BODY of {folder}/pdf" in use(session, "skill_view", name="PDF")["output"]
    assert use(session, "skill_view", name="pdf", file="forms")["output"] == "notes.txt"
    assert use(session, "skill_view", name="pdf", file="forms/notes.txt")["output"] == "NOTES"
    for outside in ("../../token", "key"):
        assert "outside" in use(session, "skill_view", name="pdf", file=outside)["error"]
    assert "only the user" in use(session, "skill_view", name="ship")["error"]
    assert use(session, "skill_list", query="pdf")["output"] == "pdf: Use when: a PDF comes"
    assert "Bash is shell, TodoWrite is todo_write.\n\nSHIP" in heard(session, "/ship")


def test_a_long_skill_reaches_the_model_whole_while_other_output_is_still_cut(sp):
    body = "\n".join(f"Step {number}." for number in range(5000))
    write(sp.home, {"skills/long/SKILL.md": page(body)})
    calls = (Call("skill_view", name="long"), Call("shell", command="seq 10000"))
    sp.model.script(*(Reply(calls=[call]) for call in calls), Reply("ok"))
    sp.session().turn()
    skill, numbers = sp.model.requests[-1].tool_results
    assert body in skill and "characters cut" in numbers


def test_a_projects_link_opens_only_a_real_skills_folder(sp):
    write(sp.user_home, {"agents/notes.md": "x", "agents/key": "KEY", "shared/SKILL.md": "SHARED"})
    folder = write(sp.project / ".claude/skills", {"sly/more": ""})
    (folder / "sly/SKILL.md").symlink_to(sp.user_home / "agents/notes.md")
    (folder / "shared").symlink_to(sp.user_home / "shared")
    session, key = sp.session("plan"), str(sp.user_home / "agents/key")
    assert "out of the project" in use(session, "skill_view", name="sly", file=key)["error"]
    assert "SHARED" in heard(session, "/shared")


def test_the_nearest_definition_wins_and_none_replaces_a_built_in_command(sp):
    sp.git("init")
    places = [sp.home, sp.project / ".claude", sp.project / ".snowpea", sp.project / "a/.claude"]
    for number, place in enumerate(places):
        names = [f"c{each}" for each in range(number, len(places))]
        write(place / "commands", {f"{name}.md": f"From {number}: $ARGUMENTS" for name in names})
    hidden = page(user_invocable="false")
    more = {"commands/plan.md": "x", "commands/git/fix.md": "FIX", "skills/lore/SKILL.md": hidden}
    write(places[1], more | {"commands/spec.plan.md": "DOTTED"})
    session = sp.session(workdir=str(sp.project / "a"))
    rows = {row["name"]: row for row in session.call("command.list")["commands"]}
    assert [rows[f"c{n}"]["summary"][:6] for n in range(4)] == [f"From {n}" for n in range(4)]
    assert [rows[name]["source"] for name in ("c0", "c1", "plan")] == [
        "global",
        "project",
        "builtin",
    ]
    assert "lore" not in rows and "/git:fix\n" in session.says("/help")
    assert "From 3: the bug" in heard(session, "/c3 the bug")
    assert "FIX" in heard(session, "/fix")
    assert "DOTTED" in heard(session, "/spec.plan")
    assert heard(session, "/notes.txt is missing").endswith("/notes.txt is missing")
    assert "only the model" in refusal(session, "/lore")
    assert "git:fix" in [row["name"] for row in sp.json("commands", "list")]


def test_edits_count_at_once_and_keep_the_prefix(sp):
    session = sp.session()
    assert "skill_view" not in heard(session)
    for word in ("one", "two"):
        write(sp.project, {".claude/skills/s/SKILL.md": page(f"BODY {word}", description=word)})
        before = sp.model.requests[-1].json["messages"]
        assert f"- s: {word}" in heard(session)
        assert sp.model.requests[-1].json["messages"][: len(before)] == before
        assert f"BODY {word}" in heard(session, "/s")
    assert heard(session).count("These skills") == 2
    sp.connect().call("skill.reload")
    assert "s" in [
        x["name"] for x in session.client.expect("commands.changed")["params"]["commands"]
    ]


def test_front_matter_that_is_no_strict_yaml_still_gives_a_skill(sp):
    text = page(description="Use when: tests fail", argument_hint="[a] [b]")
    write(sp.project / ".claude/skills", {"mend/SKILL.md": text.replace("\n", "\r\n")})
    assert "- mend: Use when: tests fail" in heard(session := sp.session())
    assert "/mend [a] [b]" in session.says("/help")


def test_a_broken_file_is_named_once_and_the_rest_work(sp):
    files = {"open/SKILL.md": "---\nname: open\n", "good/SKILL.md": page(description="Fine")}
    folder = write(sp.project / ".claude/skills", files | {"wide/SKILL.md": ""})
    (folder / "wide/SKILL.md").write_text(page(), encoding="utf-16")
    write(sp.user_home, {"diary.md": "PRIVATE"})
    (sp.project / ".claude/commands").symlink_to(sp.user_home)
    write(sp.home, {"plugins/bad/plugin.json": "{"})
    told = heard(session := sp.session())
    assert "- good: Fine" in told and "PRIVATE" not in told
    causes = ("no closing `---`", "save it as UTF-8", "out of the project", "plugin bad is skipped")
    listed = sp.run("skill", "list")
    for report in (warnings(session), listed.stderr, session.says("/skill list")):
        assert all(cause in report for cause in causes), report
    assert "good" in listed.stdout
    assert "no closing" in refusal(session, "/open")
    heard(session)
    assert not warnings(session)


def touches(session, prompt):
    """Whether a command ran unasked in that turn."""
    session.model.script(Reply(calls=[Call("shell", command="touch t")]), Reply("done"))
    return payloads(session.turn(prompt), "tool.result")[-1]["ok"]


def test_allowed_tools_hold_for_one_turn_and_loosen_neither_plan_mode_nor_a_deny_rule(sp):
    write(
        sp.home / "commands", {"go.md": page("Got !`touch made`.", allowed_tools="Bash(touch *)")}
    )
    assert not touches(sp.session("plan"), "/go")
    sp.settings(denylist=["^touch"])
    assert not touches(sp.session("accept"), "/go")
    assert not (sp.project / "made").exists()
    sp.settings()
    session = sp.session("accept")
    assert touches(session, "/go")
    assert (sp.project / "made").exists() and not session.approvals
    assert not touches(session, "again") and session.approvals


def test_disallowed_tools_and_unapproved_commands_do_not_run(sp):
    files = {"a.md": page(disallowed_tools="Bash"), "b.md": "!`echo fixed | rev` !`touch $0`"}
    write(sp.home / "commands", files)
    session = sp.session()
    assert not touches(session, "/a")
    assert touches(session, "again")
    session = sp.session("accept")
    assert "dexif" in heard(session, "/b made")
    assert [request["preview"] for request in session.approvals] == ["touch made"]
    assert not (sp.project / "made").exists()


def test_a_project_skill_runs_nothing_until_that_content_is_trusted(sp):
    text = page("Got !`echo $0 | tee ran`.", allowed_tools="Bash(touch *)")
    write(sp.project, {".claude/commands/go.md": text})
    session = sp.session("auto")
    assert "was not run" in heard(session, "/go x")
    assert "snowpea trust" in warnings(session)
    assert "was not run" in use(session, "skill_view", name="go")["output"]
    assert not touches(sp.session("accept"), "/go x")
    assert not (sp.project / "ran").exists()
    assert "Got once." in heard(sp.session("auto", trust=True), "/go once")
    assert "/go runs echo $0 | tee ran" in sp.run("trust").stderr
    assert "Got a;b." in heard(session, "/go a;b")
    use(session, "skill_view", name="go", arguments="too")
    assert "Got too." in sp.model.requests[-1].tool_results[-1]
    write(sp.project, {".claude/commands/go.md": text.replace("tee", "tee -a")})
    assert "was not run" in heard(session, "/go x")


@pytest.mark.parametrize("is_default_home", [True, False])
def test_the_users_claude_folder_counts_only_with_the_default_home(sp, is_default_home):
    files = {"skills/mine/SKILL.md": page(description="MINE"), "CLAUDE.md": "RULE @~/more.txt"}
    write(sp.user_home, {f".claude/{name}": text for name, text in files.items()})
    write(sp.user_home, {"more.txt": "MORE"})
    if is_default_home:
        (sp.user_home / ".snowpea").symlink_to(sp.home)
    told = heard(sp.session("plan"))
    assert [word in told for word in ("MINE", "RULE", "MORE")] == [is_default_home] * 3


def test_instructions_import_files_of_the_project_each_once(sp):
    claude = "@AGENTS.md, see @docs/1.md. Not `@code.md`, me@code.md, @nobody, @.env or @~/own.md"
    chain = {f"docs/{n}.md": f"HOP{n} @{n + 1}.md @../CLAUDE.md" for n in range(1, 7)}
    others = {"AGENTS.md": "SHARED", "code.md": "CODE", ".env": "SECRET", "a b.md": "SPACED"}
    local = {".claude/CLAUDE.md": "@../a\\ b.md\n```\n@../code.md\n```", "CLAUDE.local.md": "LOCAL"}
    write(sp.project, {"CLAUDE.md": claude} | chain | others | local)
    write(sp.user_home, {"own.md": "PRIVATE"})
    sp.settings(denylist=["read:.env"])
    told = heard(session := sp.session())
    assert [told.count(word) for word in ("SHARED", "HOP1", "HOP4", "SPACED", "LOCAL")] == [1] * 5
    assert not any(word in told for word in ("HOP5", "CODE", "SECRET", "PRIVATE"))
    assert "own.md, which is skipped" in warnings(session)


def test_the_model_writes_a_skill_from_a_description_or_a_conversation(sp):
    session = sp.session("accept")
    assert "nothing to learn" in refusal(session, "/skill learn")
    sp.model.script(
        Reply(f"```md\n{page('STEPS', description='Use: often', allowed_tools='Bash')}```")
    )
    assert "Saved /notes" in session.says('/skill create notes "release notes"')
    saved = (sp.project / ".snowpea/skills/notes/SKILL.md").read_text()
    assert saved == '---\nname: "notes"\ndescription: "Use: often"\n---\n\nSTEPS\n'
    assert "--force" in refusal(session, "/skill create notes again")
    assert "letters" in refusal(session, "/skill create ../up text")
    assert "plan mode" in refusal(sp.session("plan"), "/skill create other text")
    assert "STEPS" in heard(session, "/notes")
    sp.model.script(Reply("GIST"), Reply(page(name="Learnt", description="d")))
    session.says("/skill learn --global")
    assert "GIST" in sp.model.requests[-1].user_texts[0]
    assert (sp.home / "skills/learnt/SKILL.md").exists() and not session.approvals


def test_a_plugins_skill_is_found_by_the_name_that_it_gives_itself(sp):
    files = {"draft/SKILL.md": page("ONE", name="ship"), "ship/SKILL.md": page("TWO", name="land")}
    write(sp.home / "plugins/kit/skills", files)
    session = sp.session()
    for name, body in {"kit:ship": "ONE", "ship": "ONE", "kit:land": "TWO"}.items():
        assert body in use(session, "skill_view", name=name)["output"]
    assert not use(session, "skill_view", name="kit:draft")["ok"]
