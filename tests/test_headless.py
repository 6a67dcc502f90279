"""`snowpea -c`, through the installed command."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from snowpea.scripted import Call, Failure, Raw, Reply, ScriptedModel
from tests.harness import COMMAND, alive, payloads, pid_in, records, wait_until

SLEEP = Call("shell", command="echo $$ > pid; exec sleep 300")


def test_the_main_job_reads_edits_and_runs_code(sp, model, vendor):
    (sp.project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (sp.project / "test_calc.py").write_text("from calc import add\nassert add(2, 3) == 5\n")
    sp.git("init", "-q")
    run_test = Call("shell", command="python -B test_calc.py")
    model.script(
        Reply("Let me look.", [run_test]),
        Reply(calls=[Call("grep", pattern="def add"), Call("read_file", path="calc.py")]),
        Reply(calls=[Call("edit_file", path="calc.py", old="a - b", new="a + b")]),
        Reply(calls=[run_test]),
        Reply(["Fixed ", "add()."]),
    )
    done = sp.run("-c", "fix the failing test", "--mode", "auto")
    assert (done.returncode, done.stdout) == (0, "Fixed add().\n")
    assert "Let me look." in done.stderr
    assert "edit_file calc.py" in done.stderr
    results = model.requests[-1].tool_results
    assert "AssertionError" in results[0]
    assert "a - b" in results[2]
    assert "AssertionError" not in results[-1]
    assert (sp.project / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"
    assert not model.refused
    assert len(model.requests[0].body) < 12_000


def test_json_lines_end_in_one_result_record(sp, model):
    model.script(Reply(calls=[Call("list_dir")], usage=(100, 7)), Reply("hi", usage=(120, 3)))
    *events, result = records(sp.run("-c", "go", "--json", "--model", "unpriced"))
    assert [event["kind"] for event in events] == [
        "turn.started",
        "message.user",
        "usage",
        "tool.call",
        "tool.result",
        "message.delta",
        "usage",
        "message.done",
        "context",
        "turn.done",
    ]
    assert result == {
        "kind": "result",
        "exitCode": 0,
        "sessionId": events[0]["sessionId"],
        "usage": {"inputTokens": 220, "outputTokens": 10, "cachedTokens": 0, "cost": None},
        "context": payloads(events, "context")[0],
        "reason": "complete",
        "text": "hi",
        "error": None,
        "refused": [],
    }
    assert sp.json("session", "list") == []


@pytest.mark.parametrize("status", [401, 429])
def test_a_vendor_error_exits_1_and_is_not_the_answer(sp, model, vendor, status):
    sp.settings(agent={"retryBaseSec": 0.001})
    model.respond = lambda request: Failure(status, "no way")
    prose = sp.run("-c", "go")
    assert (prose.returncode, prose.stdout) == (1, "")
    assert "no way" in prose.stderr
    lines = records(done := sp.run("-c", "go", "--json"))
    results = [line["exitCode"] for line in lines if line["kind"] == "result"]
    assert results == [done.returncode] == [1]
    assert "no way" in lines[-1]["error"]


def test_a_spent_round_budget_reports_and_exits_1(sp, model):
    sp.settings(agent={"max_tool_rounds": 2})
    model.script(*[Reply(calls=[Call("list_dir")])] * 2, Reply("Half done."))
    result = records(sp.run("-c", "go", "--json"))[-1]
    assert (result["exitCode"], result["reason"], result["text"]) == (1, "budget", "Half done.")
    assert model.requests[-1].json["tool_choice"] == "none"


def test_no_vendor_exits_2_and_names_setup(sp):
    sp.use_vendor(None)
    done = sp.run("-c", "go")
    assert done.returncode == 2
    for part in ("snowpea setup", "--vendor", "--base-url", "--model", "--key"):
        assert part in done.stderr
    assert sp.json("session", "list", "--include-closed") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-c", "go", "--mode", "wild"], "wild"),
        (["-c", "go", "--frobnicate"], "--frobnicate"),
        (["-c", "go", "--timeout", "nan"], "positive number"),
        (["-c", "go", "--cwd", "missing"], "missing"),
        (["-c", "go", "--add-dir", "missing"], "missing"),
        (["-c", "go", "--resume", "s-000000000000"], "s-000000000000"),
        (["-c", "go", "--provider", "acme"], "acme"),
        (["-c", "go", "--allow", "(unclosed"], "not a regular expression"),
        (["-c", "/allow (unclosed"], "not a regular expression"),
        (["-c", "go", "--deny", "Read(.env)"], "Claude Code's syntax"),
        (["-c", "/deny Bash(rm:*)"], "Claude Code's syntax"),
        (["-c", "/nonsense"], "/help"),
        (["-c", " \n"], "empty"),
        (["-c", "go", "--resume", ""], "empty"),
        (["-c", "go", "--provider", ""], "empty"),
        (["-c", "go", "--attach", ""], "empty"),
        (["-c", "go", "--continue"], "no session"),
        (["-c", "go", "--max-rounds", "1.5"], "whole number"),
        (["-c", "go", "--attach", "missing.txt"], "missing.txt"),
        (["-c", "-", "--attach", "-"], "only once"),
        (["--resume", "s-000000000000"], "-c"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(sp, model, arguments, cause):
    done = sp.run(*arguments, "--json")
    assert done.returncode == records(done)[-1]["exitCode"] == 2
    assert cause in done.stderr
    assert not model.requests


def test_a_daemon_that_does_not_answer_exits_3(sp):
    sp.run("daemon", "start")
    hint = sp.home / "daemon.json"
    honest = hint.read_text()
    hint.write_text(json.dumps(json.loads(honest) | {"token": "wrong"}))
    done = sp.run("-c", "go", "--json")
    hint.write_text(honest)
    assert done.returncode == records(done)[-1]["exitCode"] == 3
    assert "token" in done.stderr


@pytest.mark.parametrize(
    ("options", "code", "reason"),
    [
        (["--mode", "plan"], "mode_denied", "complete"),
        ([], "approval_denied", "denied"),
        (["--approve-none"], "approval_denied", "denied"),
        (["--mode", "auto", "--deny", "^touch"], "mode_denied", "complete"),
    ],
)
def test_a_refusal_exits_4(sp, model, options, code, reason):
    model.script(Reply(calls=[Call("shell", command="touch x")]), Reply("I could not."))
    done = sp.run("-c", "go", "--json", *options)
    result = records(done)[-1]
    assert (done.returncode, result["exitCode"], result["reason"]) == (4, 4, reason)
    assert [(each["code"], each["args"]) for each in result["refused"]] == [
        (code, {"command": "touch x"})
    ]
    assert not (sp.project / "x").exists()


def test_allow_counts_for_one_run(sp, model):
    touch = Reply(calls=[Call("shell", command="touch x")])
    model.script(touch, Reply("done"), touch)
    first = sp.run("-c", "go", "--json", "--allow", "^touch x$")
    assert first.returncode == 0
    assert sp.run("-c", "again", "--resume", records(first)[-1]["sessionId"]).returncode == 4


def test_a_timeout_exits_5_and_ends_the_command_and_session(sp, model):
    model.script(Reply(calls=[SLEEP]))
    sp.run("tools", "list")
    done = sp.run("-c", "go", "--mode", "auto", "--timeout", "3", "--json")
    *events, result = records(done)
    assert (done.returncode, result["exitCode"], result["reason"]) == (5, 5, "timeout")
    assert events[-1]["payload"]["reason"] == "timeout"
    assert not alive(pid_in(sp.project / "pid"))
    assert sp.json("session", "list") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_command_and_the_session(sp, model, number):
    model.script(Reply(calls=[SLEEP]))
    with sp.start("-c", "go", "--mode", "auto", "--json") as run:
        pid = pid_in(sp.project / "pid")
        run.send_signal(number)
        stdout, stderr = run.communicate()
    if number != signal.SIGKILL:
        assert run.returncode == json.loads(stdout.splitlines()[-1])["exitCode"] == 128 + number
        assert "Traceback" not in stderr
    wait_until(lambda: not alive(pid))
    wait_until(lambda: sp.json("daemon", "status")["lifecycle"]["willExit"])


def test_an_open_stdin_is_not_waited_for(sp, model):
    model.script(Reply("hi"))
    with sp.start("-c", "go", stdin=subprocess.PIPE) as run:
        assert run.stdout.read() == "hi\n"
        assert run.stderr.read() == ""


def test_data_on_stdin_is_read_only_on_request(sp, model):
    model.respond = lambda request: Reply("ok")
    prompt = "line é\n" * 100_000
    assert sp.run("-c", "-", input="\ufeff" + prompt).returncode == 0
    assert model.requests[0].user_texts[-1].endswith(prompt)
    assert "\ufeff" not in model.requests[0].user_texts[-1]
    unasked = sp.run("-c", "go", input="some data")
    assert "-c -" in unasked.stderr
    assert "some data" not in model.requests[1].body.decode()


def test_a_reader_that_leaves_ends_the_run(sp, model):
    model.script(Reply(calls=[SLEEP]))
    with sp.start("-c", "go", "--mode", "auto", "--json") as run:
        pid = pid_in(sp.project / "pid")
        run.stdout.close()
        assert run.wait() == 141
        assert run.stderr.read() == ""
    assert not alive(pid)
    assert sp.json("session", "list") == []


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["prose", "json"])
def test_a_reader_that_leaves_amid_a_write_ends_the_run(sp, model, options):
    model.script(Reply(["a line\n" * 1000] * 150))
    with sp.start("-c", "go", *options) as run:
        assert run.stdout.readline()
        run.stdout.close()
        assert run.wait() == 141
        assert "Traceback" not in (said := run.stderr.read()) and "Broken" not in said
    assert sp.json("session", "list") == []


def test_a_slow_reader_gets_everything(sp, model):
    deltas = [f"{number:099}\n" for number in range(30_000)]
    model.script(Reply(deltas))
    with sp.start("-c", "go", "--json") as run:
        wait_until(lambda: model.requests)
        wait_until(lambda: not any(row["running"] for row in sp.json("session", "list")))
        *events, result = map(json.loads, run.stdout)
    assert "".join(each["text"] for each in payloads(events, "message.delta")) == "".join(deltas)
    assert (result["exitCode"], result["text"]) == (0, "".join(deltas))


def test_a_retry_leaves_no_partial_text_in_the_answer(sp, model):
    sp.settings(agent={"retryBaseSec": 0})
    partial = b'data: {"choices":[{"index":0,"delta":{"content":"wrong"}}]}\n\n'
    model.script(Raw(partial, cut=True), Reply("right"))
    done = sp.run("-c", "go")
    assert (done.returncode, done.stdout) == (0, "right\n")
    assert "Trying again" in done.stderr


def test_escape_sequences_are_shown_as_text(sp, model):
    call = Call("shell", command="true \x1b[2J")
    model.script(Reply("\x1b]0;title\x07", [call]), Reply("a\x1b[31mb\rc\x9b"))
    done = sp.run("-c", "go", "--mode", "auto")
    assert done.stdout == "a\\x1b[31mb\\x0dc\\x9b\n"
    assert "\x1b" not in done.stderr


def test_resume_continues_the_conversation_after_a_restart(sp, model, vendor):
    model.script(Reply("first answer"), Reply("second answer"))
    session_id = records(sp.run("-c", "one", "--json", "--mode", "plan"))[-1]["sessionId"]
    sp.run("daemon", "stop")
    done = sp.run("-c", "two", "--resume", session_id, "--mode", "auto")
    assert (done.returncode, done.stdout) == (0, "second answer\n")
    assert "--mode" in done.stderr
    assert b"first answer" in model.requests[1].body
    [row] = sp.json("session", "list", "--include-closed")
    assert (row["mode"], row["lastPrompt"], row["live"]) == ("plan", "two", False)


def test_a_run_leaves_open_a_session_that_it_did_not_open(sp, model):
    release = threading.Event()
    model.script(Reply("theirs", hold=release), Reply("ours"))
    session = sp.session()
    session.prompt()
    with sp.start("-c", "mine", "--resume", session.id) as run:
        session.client.events_until("turn.queued")
        release.set()
        assert run.communicate()[0] == "ours\n"
    assert [row["sessionId"] for row in sp.json("session", "list")] == [session.id]


def test_each_run_has_its_own_environment_and_umask(sp, model):
    show = Call("shell", command='echo "$X $ONLY_FIRST $PATH $(umask) $PWD"')
    (other := sp.project / "other").mkdir()
    for number, umask, folder, options in (
        (1, 0o022, sp.project, []),
        (2, 0o077, other, []),
        (3, 0o027, sp.project, ["--continue"]),
    ):
        model.script(Reply(calls=[show]), Reply("done"))
        path = f"/opt/{number}:{sp.env['PATH']}"
        env = {"X": str(number), "PATH": path, "OPENAI_API_KEY": f"key-{number}"}
        env |= {"ONLY_FIRST": "first"} if number == 1 else {}
        done = sp.run("-c", "go", "--mode", "auto", *options, env=env, umask=umask, cwd=folder)
        assert done.returncode == 0
        expected = f"{number} {env.get('ONLY_FIRST', '')} {path} {umask:04o} {folder}\n"
        assert model.requests[-1].tool_results[-1] == expected
        assert model.requests[-1].headers["authorization"] == f"Bearer key-{number}"


def test_text_that_is_not_utf8_does_not_fail_a_run(sp, model):
    model.script(Reply("ok"))
    done = sp.run("-c", os.fsdecode(b"caf\xe9"), env={"ODD": os.fsdecode(b"\xff")})
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert "ODD" in done.stderr


def test_modules_in_the_project_are_never_imported(sp, model):
    for name in ("trio", "json", "argparse", "msgspec", "select"):
        (sp.project / f"{name}.py").write_text(f"open({str(sp.project / 'marker')!r}, 'w')")
    model.script(Reply(calls=[Call("shell", command="echo $PYTHONPATH")]), Reply("ok"))
    assert sp.run("-c", "go", "--mode", "auto", env={"PYTHONPATH": "."}).returncode == 0
    assert model.requests[-1].tool_results[0].startswith(".")
    assert not (sp.project / "marker").exists()


@pytest.mark.parametrize(
    "arguments",
    [["-c", "go"], ["--version"], ["tools", "list"], ["commands", "list"], ["daemon", "status"]],
)
def test_the_commands_of_scripts_load_no_library(sp, model, arguments):
    model.script(Reply("ok"))
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments, "--json"]
    done = subprocess.run(command, env=sp.env, cwd=sp.project, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "argparse" in loaded
    assert not loaded & {"typing", "shutil", "trio", "msgspec", "cyclopts", "psutil", "httpx"}


def test_a_stored_key_goes_only_to_its_own_url(sp, model):
    sp.use_vendor(None)
    key = "sk-a-stored-key-0123456789"
    arguments = ("--vendor", "openai", "--base-url", f"{model.url}/v1", "--model", "m1")
    assert sp.run("setup", *arguments, "--key", "-", input=f"{key}\r\n").returncode == 0
    model.script(
        Reply(calls=[Call("shell", command="cat $SNOWPEA_HOME/credentials.json")]), Reply()
    )
    assert sp.run("-c", "go", "--mode", "auto").returncode == 0
    assert model.requests[0].headers["authorization"] == f"Bearer {key}"
    assert model.requests[0].json["model"] == "m1"
    assert key.encode() not in model.requests[-1].body
    with ScriptedModel() as other:
        done = sp.run("-c", "go", env={"OPENAI_BASE_URL": f"{other.url}/v1"})
        assert (done.returncode, other.requests, other.refused) == (2, [], [])
    assert "another URL" in done.stderr
    sp.run("daemon", "stop")
    files = [path for path in sp.home.rglob("*") if path.is_file()]
    assert [path.name for path in files if key.encode() in path.read_bytes()] == [
        "credentials.json"
    ]


def test_a_local_server_needs_no_key(sp):
    sp.use_vendor(None)
    with ScriptedModel(keyless=True) as local:
        local.script(Reply("hello"))
        sp.run("setup", "--vendor", "local", "--base-url", f"{local.url}/v1/", "--model", "qwen")
        assert sp.run("-c", "hi").stdout == "hello\n"
        assert "authorization" not in local.requests[0].headers


def test_init_writes_instructions_and_project_settings(sp, model):
    write = Call("write_file", path="AGENTS.md", content="# Notes\n")
    model.script(Reply(calls=[write]), Reply("Written."), Reply("Again."))
    assert sp.run("init").stdout == "Written.\n"
    assert (sp.project / "AGENTS.md").read_text() == "# Notes\n"
    settings = json.loads((sp.project / ".snowpea/settings.json").read_text())
    assert settings == {"defaultMode": "accept"}
    assert "keep all in it" in model.requests[0].user_texts[-1]
    assert sp.run("init", "--force").returncode == 0
    assert "replace it wholly" in model.requests[-1].user_texts[-1]


def test_the_demo_repairs_a_test_and_says_that_it_is_scripted(sp, tmp_path):
    sp.use_vendor(None)
    (scratch := tmp_path / "scratch").mkdir()
    done = sp.run("demo", env={"TMPDIR": str(scratch)})
    assert done.returncode == 0
    assert "is scripted" in done.stdout
    assert "the test passes" in done.stdout
    assert list(scratch.iterdir()) == list(sp.home.iterdir()) == []


def test_two_runs_on_one_saved_session_take_turns(sp, model):
    release = threading.Event()
    model.script(Reply("made"), Reply("first", hold=release), Reply("second"))
    sp.run("-c", "go")
    with sp.start("-c", "one", "--continue") as first:
        wait_until(lambda: len(model.requests) == 2)
        with sp.start("-c", "two", "--continue") as second:
            assert "Waiting" in second.stderr.readline()
            release.set()
            assert [run.communicate()[0] for run in (first, second)] == ["first\n", "second\n"]
    assert sp.json("session", "list") == []


def test_a_failed_resume_loses_nothing(sp):
    session = sp.session("plan")
    session.call("session.close")
    sp.use_vendor(None)
    assert sp.run("-c", "go", "--resume", session.id).returncode == 2
    assert len(sp.json("session", "list", "--include-closed")) == 1


def test_a_known_key_in_a_prompt_is_masked(sp, model):
    model.script(Reply("ok"))
    key = sp.env["OPENAI_API_KEY"]
    done = sp.run("-c", "-", "--json", input=f"the log says {key}")
    assert "the log says" in done.stdout
    assert key not in done.stdout + model.requests[0].body.decode()
