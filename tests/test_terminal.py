"""The command on a real terminal."""

import json
import sys
import threading

import pytest

from snowpea.scripted import Call, Reply

TOUCH = Call("shell", command="touch made")


@pytest.mark.parametrize(("key", "code"), [("y", 0), ("n", 4), ("", 4)])
def test_an_approval_shows_the_command_and_takes_y_or_n(sp, model, terminal, key, code):
    model.script(Reply(calls=[TOUCH]), Reply("done"))
    assert "touch made" in terminal("-c", "go").expect("Allow?")
    terminal.type(key)
    assert terminal.exit_code() == code
    assert (sp.project / "made").exists() == (code == 0)


def test_an_approval_shows_the_diff(sp, model, terminal):
    model.script(Reply(calls=[Call("write_file", path="../out", content="a\x1b[2Jb\n")]), Reply())
    assert "+a\\x1b[2Jb" in terminal("-c", "go").expect("Allow?")


def test_a_allows_the_rest_of_the_run(model, terminal):
    model.script(Reply(calls=[TOUCH, Call("shell", command="touch other")]), Reply("done"))
    terminal("-c", "go").expect("Allow?")
    terminal.type("a")
    assert terminal.exit_code() == 0


def test_p_remembers_a_rule_for_the_project(sp, model, terminal):
    model.script(Reply(calls=[Call("shell", command="git status --short")]), Reply("done"))
    terminal("-c", "go").expect("Allow?")
    terminal.type("p")
    terminal.expect("Rule")
    terminal.type("^git{99999999999999999999}")
    assert "not a regular expression" in terminal.expect("Rule")
    terminal.type("w")
    assert terminal.exit_code() == 0
    [rule] = json.loads((sp.project / ".snowpea/settings.json").read_text())["allowlist"]
    assert rule["pattern"].startswith("^git status")


def test_approve_none_asks_nothing(model, terminal):
    model.script(Reply(calls=[TOUCH]))
    assert terminal("-c", "go", "--approve-none").exit_code() == 4


def test_an_unanswered_approval_times_out(sp, model, terminal):
    sp.settings(approvals={"timeoutSec": 0.2})
    model.script(Reply(calls=[TOUCH]))
    terminal("-c", "go").expect("Allow?")
    assert terminal.exit_code() == 4


def test_a_question_takes_a_number(model, terminal):
    options = [{"label": "Red"}, {"label": "Blue"}]
    model.script(Reply(calls=[Call("ask_user", question="Which?", options=options)]), Reply())
    assert "2. Blue" in terminal("-c", "go").expect("Answer")
    terminal.type("2")
    assert terminal.exit_code() == 0
    assert "Blue" in model.requests[-1].tool_results[0]


SECRET_QUESTIONS = """
from unittest.mock import Mock
from snowpea.cli.asking import Asker
asker = Asker(connection := Mock())
for number, secret in enumerate([True, False, True]):
    question = {"question": "Key?", "options": [], "multi": False, "allowOther": True}
    params = {"questions": [question | {"secret": secret}]}
    asker.take({"id": number, "method": "question.request", "params": params})
    asker.read_answer() if number < 2 else asker.close()
print("sent", connection.reply.call_args_list, "then", input("Closed"))"""


def test_only_the_answer_to_a_secret_question_is_not_echoed(sp, terminal):
    sp.command, usual = sys.executable, sp.command  # no tool of ours asks for a secret
    terminal("-c", SECRET_QUESTIONS)
    sp.command, shown = usual, ""
    for prompt, line in (("Answer", "hidden"), ("Answer", "open"), ("Closed", "afterwards")):
        shown += terminal.expect(prompt)
        terminal.type(line)
    shown += terminal.expect("sent")
    assert "hidden" not in shown and "open" in shown and "afterwards" in shown
    assert "hidden" in terminal.expect("then")


def test_a_yes_trusts_the_project(sp, model, terminal):
    sp.project_settings(defaultMode="auto")
    model.script(Reply(calls=[TOUCH]), Reply("done"))
    assert "auto mode" in terminal("-c", "go").expect("Trust these settings?")
    terminal.type("y")
    assert terminal.exit_code() == 0
    assert sp.json("trust", "--show")["trusted"]


def test_text_and_command_output_show_while_they_come(sp, model, terminal):
    def stall():
        yield "thinking aloud"
        model.closing.wait()

    wait = Call("shell", command="echo $((6 * 7)); until [ -e go ]; do sleep 0.01; done")
    model.script(Reply(calls=[wait]), Reply(stall()))
    terminal("-c", "go", "--mode", "auto").expect("42")
    (sp.project / "go").touch()
    assert "42" not in terminal.expect("thinking aloud")


def test_keys_typed_ahead_approve_nothing(sp, model, terminal):
    release = threading.Event()
    model.script(Reply(calls=[TOUCH], hold=release), Reply("done"))
    terminal("-c", "go").type("y")
    terminal.expect("y")  # its echo, so the terminal has it
    release.set()
    terminal.expect("Allow?")
    terminal.type("n")
    assert terminal.exit_code() == 4


def test_a_long_command_cannot_hide_its_beginning(model, terminal):
    model.script(Reply(calls=[Call("shell", command="touch hidden; echo" + "\n" * 60 + "ls")]))
    assert "touch hidden" in terminal("-c", "go").expect("Allow?").splitlines()[-2]


def test_an_answer_that_is_no_option_is_asked_again(model, terminal):
    ask = Call("ask_user", question="Which?", options=["Red", "Blue"], allow_other=False)
    model.script(Reply(calls=[ask]), Reply())
    terminal("-c", "go")
    for typed in ("7", "red"):
        terminal.expect("Answer")
        terminal.type(typed)
    assert terminal.exit_code() == 0
    assert model.requests[-1].tool_results[0].endswith("Red")


def test_a_number_names_its_option_even_if_labels_are_numbers(model, terminal):
    model.script(Reply(calls=[Call("ask_user", question="How many?", options=["8", "1"])]), Reply())
    assert "1. 8" in terminal("-c", "go").expect("Answer")
    terminal.type("1")
    assert terminal.exit_code() == 0
    assert model.requests[-1].tool_results[0].endswith("8")


def test_an_option_that_the_ui_refuses_leaves_no_worktree(sp, terminal):
    sp.git("init")
    sp.git("commit", "--allow-empty", "-m", "first")
    terminal("--worktree", "idea", "--timeout", "5").expect("--timeout needs a prompt")
    assert terminal.exit_code() == 2
    assert "idea" not in sp.git("branch")
