"""Conversations longer than the window."""

import itertools
import threading

import psutil
import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Failure, Reply
from tests.harness import payloads, reason_of, records, wait_until

OVERFLOW = Failure(
    400, "This model's maximum context length is exceeded", "context_length_exceeded"
)


def wants_summary(request):
    return "Transcript:" in request.user_texts[-1]


def work(model, rounds, step, summary="We chose approach B."):
    """A model that takes `rounds` steps, and summarises when it is asked to."""
    numbers = itertools.count()

    def respond(request):
        if wants_summary(request):
            return Reply(summary)
        return step(number) if (number := next(numbers)) < rounds else Reply("finished")

    model.respond = respond


def chatter(number):
    return Reply(
        f"Remark {number}. " + "words " * 150, [Call("list_dir")], reasoning=f"idea {number}"
    )


def use_window(sp, vendor, tokens):
    sp.model.context_window = tokens
    sp.settings(providers={vendor: {"context_window": tokens, "max_tokens": 500}})


def test_old_tool_output_goes_first(sp, model):
    use_window(sp, "openai", 12_000)
    work(model, 12, lambda number: Reply(calls=[Call("shell", command=f"seq {number} 1200")]))
    events = sp.session().turn()
    assert reason_of(events) == "complete"
    assert {each["summaryChars"] for each in payloads(events, "compaction")} == {0}
    results = model.requests[-1].tool_results
    assert (len(results), "removed" in results[0], "1200" in results[-1]) == (12, True, True)
    assert not model.refused


def test_a_summary_keeps_the_task_decisions_files_and_instructions(sp, model, each_format):
    use_window(sp, each_format, 8000)
    (sp.project / "AGENTS.md").write_text("Use tabs.")
    tasks = Call("todo_write", tasks=[{"text": "port the lexer", "status": "in_progress"}])
    model.script(Reply(calls=[Call("write_file", path="lexer.py", content=""), tasks]))
    work(model, 50, chatter)
    session = sp.session()
    events = session.turn("Port the parser to Rust")
    assert reason_of(events) == "complete"
    assert not model.refused
    assert len(payloads(events, "compaction.started")) == len(payloads(events, "compaction")) >= 2
    assert all(each["after"] < each["before"] for each in payloads(events, "compaction"))
    told = "\n".join(model.requests[-1].user_texts)
    for kept in (
        "Port the parser",
        "approach B",
        "lexer.py",
        "port the lexer",
        "Use tabs.",
        "Mode:",
    ):
        assert kept in told
    assert b"Remark 0." not in model.requests[-1].body
    assert "Remark 0." in sp.run("session", "export", session.id).stdout

    before = model.requests[-1]
    sp.run("daemon", "restart")
    sp.resume(session.id).turn("thanks")
    assert model.requests[-1].body.startswith(before.body[:-60])


def test_an_overflow_is_recovered_from_when_the_window_is_unknown(sp, model, each_format):
    model.context_window = 7000
    sp.settings(providers={each_format: {"max_tokens": 500}})
    work(model, 40, chatter)
    events = sp.session().turn()
    assert reason_of(events) == "complete"
    assert len(model.refused) == 1  # the window is known from then on
    assert payloads(events, "compaction")


def test_a_vendor_that_always_overflows_ends_the_turn_and_says_why(sp, model):
    session = sp.session()
    work(model, 10, chatter)
    session.turn()
    model.respond = lambda request: OVERFLOW
    count, events = len(model.requests), session.turn()
    [error] = payloads(events, "error")
    assert error["code"] == "context_overflow" and "a summary does not fit" in error["message"]
    assert len(model.requests) - count < 10
    work(model, 0, None)
    assert reason_of(session.turn()) == "complete"


def test_a_prompt_larger_than_the_window_fails_whole_and_the_session_goes_on(sp, model):
    use_window(sp, "openai", 8000)
    work(model, 0, None)
    session = sp.session()
    [error] = payloads(session.turn("word " * 20_000), "error")
    assert (error["code"], "larger window" in error["message"]) == ("context_overflow", True)
    assert all(map(wants_summary, model.requests))
    assert reason_of(session.turn("something small")) == "complete"


def test_a_server_that_cuts_the_prompt_is_noticed_once(sp, model):
    model.respond = lambda request: Reply("ok", usage=(4096, 1))
    session = sp.session()
    events = session.turn("word " * 20_000) + session.turn()
    assert [each["code"] for each in payloads(events, "warning")] == ["prompt_cut"]
    assert payloads(events, "context")[-1]["used"] > 20_000


def test_compaction_on_request(sp, model):
    work(model, 10, chatter)
    session = sp.session()
    session.turn()
    used = sp.json("session", "context")["used"]
    result = session.call("session.compact", instructions="keep the API names")
    assert (result["before"], result["summaryChars"]) == (used, len("We chose approach B."))
    assert sp.json("session", "context", session.id)["used"] == pytest.approx(
        result["after"], rel=0.15
    )
    assert result["after"] < used
    assert "keep the API names" in model.requests[-1].system
    assert "The conversation" in sp.run("session", "compact", session.id).stdout
    model.script(Reply(hold=threading.Event()))
    session.prompt()
    with pytest.raises(DaemonError, match="a turn is running"):
        session.call("session.compact")


def test_a_failed_summary_loses_nothing(sp, model):
    work(model, 10, chatter, summary="")
    session_id = records(sp.run("-c", "go", "--json"))[-1]["sessionId"]
    assert sp.run("session", "compact", session_id).returncode == 1
    sp.run("-c", "more", "--continue")
    assert b"Remark 0." in model.requests[-1].body


def test_two_thousand_rounds_in_a_small_window_take_flat_memory(sp, model):
    use_window(sp, "openai", 8000)
    model.record = False
    session, sizes = sp.session(), []

    def step(number):
        if number in (400, 1999):
            sizes.append(psutil.Process(sp.worker_pid(session.id)).memory_info().rss)
        return chatter(number)

    work(model, 2000, step)
    session.call("session.prompt", text="go", maxRounds=2001)
    events = session.finish()
    assert (reason_of(events), len(payloads(events, "tool.result"))) == ("complete", 2000)
    assert sizes[1] - sizes[0] < 2**20
    assert not model.refused


@pytest.mark.parametrize("line", ["plain words here\n", "日本語の文章です。\n"])
def test_no_result_is_removed_before_the_model_has_seen_it(sp, model, line):
    use_window(sp, "openai", 12_000)
    for number in range(6):
        (sp.project / f"{number}.txt").write_text(f"start of {number}\n" + line * 1200)
    reads = [Call("read_file", path=f"{number}.txt") for number in range(6)]
    work(model, 4, lambda number: Reply(calls=reads))
    events = sp.session().turn()
    assert (reason_of(events), model.refused) == ("complete", [])
    assert payloads(events, "compaction")
    for request in [each for each in model.requests if not wants_summary(each)][1:]:
        assert [text.splitlines()[0] for text in request.tool_results[-6:]] == [
            f"start of {number}" for number in range(6)
        ]


@pytest.mark.parametrize("window", [8000, 12_000])
def test_long_instructions_are_told_once_and_do_not_cause_constant_compaction(sp, model, window):
    use_window(sp, "openai", window)
    (sp.project / "AGENTS.md").write_text("THE RULES\n" + "a rule to follow\n" * 1800)
    work(model, 30, chatter)
    session = sp.session()
    events = session.turn()
    session.says("/compact")
    assert reason_of(session.turn()) == reason_of(events) == "complete"
    assert 0 < len(payloads(events, "compaction")) <= 5
    counts = {each.body.count(b"THE RULES") for each in model.requests if not wants_summary(each)}
    assert counts == {1}


def test_compaction_frees_as_much_outside_ascii(sp, model):
    use_window(sp, "openai", 8000)
    work(model, 30, chatter, summary="要約です。" * 2000)
    events = sp.session().turn("日本語の指示。" * 170)
    assert 0 < max(each["after"] for each in payloads(events, "compaction")) < 5000


def test_steering_does_not_displace_the_task(sp, model):
    use_window(sp, "openai", 8000)
    release = threading.Event()
    model.script(Reply("hello"), Reply(calls=[Call("list_dir")], hold=release))
    work(model, 40, chatter)
    session = sp.session()
    session.turn("hi")
    session.prompt("THE REAL TASK")
    wait_until(lambda: len(model.requests) == 2)
    for text in ("use tabs", "and test it"):
        session.call("session.prompt", text=text, steer=True)
    release.set()
    assert payloads(session.finish(), "compaction")
    told = "\n".join(model.requests[-1].user_texts)
    assert all(text in told for text in ("THE REAL TASK", "use tabs", "and test it"))


def test_a_window_that_the_user_sets_beats_one_that_was_learned(sp, model):
    model.context_window = 7000
    sp.settings(providers={"openai": {"max_tokens": 500}})
    work(model, 30, chatter)
    session = sp.session()
    assert payloads(session.turn(), "context")[-1]["window"] == 7000
    use_window(sp, "openai", 100_000)
    assert payloads(session.turn(), "context")[-1]["window"] == 100_000


def test_a_summary_that_is_cut_off_replaces_nothing(sp, model):
    sp.settings(providers={"openai": {"context_window": 5000}})
    work(model, 20, chatter)
    working = model.respond
    model.respond = lambda r: Reply("half", truncated=True) if wants_summary(r) else working(r)
    events = sp.session().turn()
    [warning] = payloads(events, "warning")
    assert (reason_of(events), "agent.max_tokens" in warning["message"]) == ("complete", True)
    assert b"Remark 0." in model.requests[-1].body


def test_undo_and_fork_keep_the_context_and_tasks_true(sp, model):
    session = sp.session()
    small = payloads(session.calls(Call("list_dir")), "context")
    model.script(Reply(calls=[Call("todo_write", tasks=[{"text": "x"}])]))
    work(model, 10, chatter)
    large = payloads(session.turn(), "context")
    undone, redone = session.turn("/undo"), session.turn("/redo")
    assert [payloads(each, "context") for each in (undone, redone)] == [small, large]
    assert [len(payloads(each, "tasks.changed")[0]["tasks"]) for each in (undone, redone)] == [0, 1]
    session.says("/compact")
    fork = session.call("session.fork")["sessionId"]
    used = [sp.json("session", "context", each)["used"] for each in (session.id, fork)]
    assert used[0] == used[1] < large[0]["used"]
    sp.resume(fork).turn()
    assert b"Remark 0." not in model.requests[-1].body
