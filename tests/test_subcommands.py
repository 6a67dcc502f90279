"""The subcommands that need no model."""

import json
import os

import pytest

from snowpea import __version__
from snowpea.scripted import Call, Reply
from tests.harness import records


@pytest.fixture
def saved(sp, model):
    def run(prompt="go", *options):
        model.script(Reply("an answer"))
        return records(sp.run("-c", prompt, "--json", *options))[-1]["sessionId"]

    return run


def test_version_and_help_start_no_daemon(sp):
    assert sp.run("--version").stdout == f"snowpea {__version__}\n"
    shown = sp.run("--help").stdout
    for part in ("--approve-none", "--resume", "--home", "setup", "demo", "status, start, stop"):
        assert part in shown
    assert "status" in sp.run("daemon", "--help").stdout
    assert "--check" in sp.run("daemon", "status", "--help").stdout
    assert "--include-closed" in sp.run("session", "list", "--help").stdout
    assert list(sp.home.iterdir()) == []


def test_a_mistaken_run_leaves_no_process_and_an_untouched_home(sp):
    reader, writer = os.pipe()  # which all that the run starts inherits
    run = sp.start("-c", "go", "--mdoe", "auto", pass_fds=[writer])
    os.close(writer)
    with open(reader) as held_by_them:
        assert held_by_them.read() == ""
    assert "--mdoe" in run.communicate()[1]
    assert list(sp.home.iterdir()) == []


def test_tools_and_commands_are_listed_without_a_vendor(sp):
    sp.use_vendor(None)
    tags = {row["name"]: row["permissionTag"] for row in sp.json("tools", "list")}
    assert (tags["grep"], tags["edit_file"], tags["shell"]) == ("read", "write", "exec")
    names = [row["name"] for row in sp.json("commands", "list")]
    assert {"help", "tools", "init", "mode", "allow", "deny", "allowlist"} <= set(names)
    assert all(name in sp.run("-c", "/tools").stdout for name in list(tags)[:2])
    shown = sp.run("-c", "/help").stdout
    assert all(f"/{name}" in shown for name in names)


def test_a_prompt_that_begins_with_a_path_is_no_command(sp, model, saved):
    saved("/usr/bin/env is missing")
    assert model.requests[0].user_texts[-1] == "/usr/bin/env is missing"


def test_sessions_are_listed_newest_first_and_by_directory(sp, saved):
    (sp.project / "sub").mkdir()
    first, second, live = saved("one"), saved("two\nlines", "--cwd", "sub"), sp.session().id

    def listed(*options):
        return [row["sessionId"] for row in sp.json("session", "list", *options)]

    assert listed() == [live]
    assert listed("--include-closed") == [live, second, first]
    assert listed("--include-closed", "--workdir", "sub/") == [second]
    row = sp.run("session", "list", "--include-closed").stdout.splitlines()[2]
    assert all(part in row for part in (second, "accept", str(sp.project / "sub"), "two lines"))


def test_show_prints_a_saved_session_without_reopening_it(sp, model):
    model.script(Reply("Looking.", [Call("glob", pattern="*.py")]), Reply("Nothing there."))
    session_id = records(sp.run("-c", "find code", "--json"))[-1]["sessionId"]
    shown = sp.run("session", "show", session_id).stdout
    assert shown.endswith("> find code\nLooking.\n• glob *.py\nNothing there.\n")
    assert sp.json("session", "show", session_id)["events"][-1]["kind"] == "turn.done"
    assert sp.json("session", "list") == []


def test_a_live_session_is_never_deleted(sp):
    session = sp.session()
    session.tool("shell", command="seq 100000")
    outputs = sp.home / "outputs" / session.id
    refused = sp.run("session", "delete", session.id)
    assert (refused.returncode, "close it first" in refused.stderr) == (2, True)
    assert sp.json("session", "clear", "--all") == {"deleted": 0}
    assert outputs.exists()
    assert sp.run("session", "close", session.id).returncode == 0
    assert sp.json("session", "delete", session.id) == {"deleted": 1}
    assert not outputs.exists()


def test_clear_takes_one_directory_unless_told_all(sp, saved):
    for name in ("a", "b"):
        (sp.project / name).mkdir()
        saved("go", "--cwd", name)
    saved()
    assert sp.json("session", "clear") == {"deleted": 1}
    (sp.project / "a").rmdir()
    assert sp.json("session", "clear", "--workdir", "a") == {"deleted": 1}
    assert sp.json("session", "clear", "--all") == {"deleted": 1}
    assert sp.json("session", "list", "--include-closed") == []


@pytest.mark.parametrize("command", ["show", "close", "delete"])
def test_an_unknown_session_exits_2(sp, saved, command):
    saved()
    for session_id in ("../../x' OR 1=1 --", ""):
        assert sp.run("session", command, session_id).returncode == 2
    assert len(sp.json("session", "list", "--include-closed")) == 1


def test_an_empty_home_option_never_means_the_usual_home(sp, saved):
    saved()
    for command in (("session", "clear", "--all"), ("mcp", "list")):
        done = sp.run(*command, "--home=")
        assert (done.returncode, "empty" in done.stderr) == (2, True)
    assert len(sp.json("session", "list", "--include-closed")) == 1


def test_options_that_contradict_each_other_change_nothing(sp):
    for whose in (("--agent", ""), ("--global", "--project"), ("--scope", "all")):
        assert sp.run("memory", "add", "a fact", *whose).returncode == 2
    assert sp.run("trust", "--show", "--revoke").returncode == 2
    assert not (sp.home / "state.db").exists()


def test_a_piped_key_loses_its_bom_and_must_be_one_line_of_text(sp, tmp_path):
    def set_up(saved):
        (tmp_path / "key").write_bytes(saved)
        with (tmp_path / "key").open() as file:
            return sp.run("setup", "--vendor", "openai", "--key", "-", "--no-test", stdin=file)

    assert set_up("sk-saved-by-notepad\r\n".encode("utf-8-sig")).returncode == 0
    assert "not UTF-8" in set_up("sk-other".encode("utf-16")).stderr
    assert "line break" in set_up(b"# mine\nsk-other").stderr
    stored = json.loads((sp.home / "credentials.json").read_text())
    assert stored["openai"]["token"] == "sk-saved-by-notepad"


@pytest.mark.parametrize("command", ["tools list", "job schedule --in 1h --task go"])
def test_a_deleted_directory_is_not_blamed_on_the_daemon(sp, command):
    (gone := sp.project / "gone").mkdir()
    done = sp.run(*command.split(), cwd=gone, preexec_fn=lambda: os.rmdir(gone))
    assert (done.returncode, "no longer exists" in done.stderr) == (2, True)


def test_a_prompt_in_place_of_a_command_is_pointed_to_its_option(sp):
    done = sp.run("fix the bug")
    assert (done.returncode, "snowpea -c TEXT" in done.stderr) == (2, True)


def test_a_memory_needs_no_quotes(sp):
    sp.json("memory", "add", "Deploy", "with", "make")
    assert [entry["text"] for entry in sp.json("memory", "list")] == ["Deploy with make"]


@pytest.mark.parametrize("command", ["session list", "job --help"])
def test_a_subcommand_needs_no_output(sp, command):
    done = sp.run(*command.split(), preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_choice_may_be_in_any_letter_case(sp):
    schedule = ("job", "schedule", "--task", "go", "--in", "1h", "--save-key", "--mode")
    sp.json(*schedule, "PLAN")
    assert [job["mode"] for job in sp.connect().call("job.list")["jobs"]] == ["plan"]
    refused = sp.run(*schedule, "Plain")
    assert refused.returncode == 2 and "--mode" in refused.stderr and "accept" in refused.stderr


def test_an_empty_search_is_refused_in_words(sp):
    refused = sp.run("search", "test", " ")
    assert refused.returncode == 2 and "give some words" in refused.stderr
