"""What is the same on every platform, shown on one."""

import threading
import time

from snowpea.scripted import Call, Failure, Reply
from snowpea.supervisor.gateways.chat import MAX_UNANSWERED
from tests.gateways.helpers import connected, event, prompts
from tests.harness import wait_until

TOUCH = Reply(calls=[Call("shell", command="touch made")])


def test_status_stop_and_new_work_while_a_turn_shows_that_it_is_working(sp, telegram):
    sp.model.script(Reply("never", hold=sp.model.closing), Reply("afresh"))
    client = connected(sp)
    telegram.say("a long task")
    wait_until(lambda: telegram.typing)
    telegram.say("/status@pea_bot")
    status = telegram.expect("Working").text
    assert str(sp.project) in status and "telegram:123" in status

    telegram.say("/STOP")
    telegram.expect("Stopped.")
    telegram.say("/new")
    telegram.say("next")
    telegram.expect("afresh")
    assert b"a long task" not in sp.model.requests[-1].body
    [session] = client.call("session.list")["sessions"]
    assert session["originSurface"] == "telegram:123" and session["sessionId"] not in status


def test_stop_is_heard_in_a_chat_that_is_full(sp, telegram):
    sp.model.script(Reply("never", hold=sp.model.closing))
    client = connected(sp)
    telegram.say("a long task")
    wait_until(lambda: sp.model.requests)
    for _ in range(MAX_UNANSWERED):
        telegram.say("an old one", age=3600)
    telegram.say("/stop")
    wait_until(lambda: not client.call("session.list")["sessions"][0]["running"])


def test_messages_run_in_order_and_other_commands_reach_the_session(sp, telegram):
    sp.model.script(Reply("one"), Reply("two"))
    for text in ("first", "second"):
        telegram.say(text)
    connected(sp)
    telegram.expect("two")
    assert prompts(sp) == ["first", "second"]
    assert [each.text for each in telegram.sent] == ["one", "two"]
    assert b"in the chat telegram:123" in sp.model.requests[0].body

    telegram.say("/gateway")
    telegram.expect("b-telegram")
    telegram.say("", photo=[{}])
    telegram.expect("only text")


def test_with_no_list_of_users_nobody_prompts_or_approves(sp, telegram):
    sp.model.script(TOUCH)
    client = connected(sp)
    telegram.say("make it")
    request = telegram.expect("touch made")
    client.call("settings.set", patch={"gateway": {"telegram": {"allowed_user_id": None}}})
    telegram.click(request, "Allow")
    telegram.say("/stop")
    assert event(client, "refused")["userId"] == telegram.USER
    assert telegram.toasts == ["You are not one of the users who may answer this."]
    assert len(client.call("approval.list")["requests"]) == 1


def test_a_button_answers_only_its_own_request(sp, telegram):
    sp.model.script(TOUCH, Reply(calls=[Call("shell", command="touch other")]), Reply("over"))
    client = connected(sp)
    telegram.say("make them")
    first = telegram.expect("touch made")
    stale = type(first)(**vars(first))
    [request] = client.call("approval.list")["requests"]
    client.call("approval.respond", requestId=request["requestId"], decision="deny")
    second = telegram.expect("touch other")
    telegram.click(stale, "Allow")
    wait_until(lambda: telegram.toasts == ["This no longer waits for an answer."])
    telegram.click(second, "Deny")
    telegram.expect("over")
    assert not list(sp.project.glob("[mo]*")) and "Denied." in first.text


def test_an_approval_that_nobody_answers_times_out(sp, telegram):
    sp.model.script(TOUCH)
    connected(sp).call("settings.set", patch={"approvals": {"timeoutSec": 0.5}})
    telegram.say("make it")
    telegram.expect("nobody approved this shell call")
    wait_until(lambda: "Nobody answered in time." in telegram.sent[0].text)
    assert not telegram.sent[0].buttons


def test_questions_are_answered_by_button_or_by_typing(sp, telegram):
    colours = [{"label": "Red"}, {"label": "Blue"}]
    questions = [{"question": "Colour?", "options": colours}, {"question": "Name?"}]
    sp.model.script(Reply(calls=[Call("ask_user", questions=questions)]), Reply("noted"))
    connected(sp)
    telegram.say("ask me")
    telegram.click(telegram.expect("Colour?"), "Blue")
    telegram.expect("Name?")
    telegram.say("/home/Olive")
    telegram.expect("noted")
    [answers] = sp.model.requests[-1].tool_results
    assert "Blue" in answers and "Olive" in answers


def test_neither_a_command_nor_another_thread_answers_a_question(sp, slack):
    asking = Reply(calls=[Call("ask_user", questions=[{"question": "Name?"}])])
    sp.model.script(asking, Reply("elsewhere"))
    connected(sp)
    slack.say("ask me")
    slack.expect("Name?")
    slack.say("another matter", thread_ts="1.5")
    slack.expect("elsewhere")
    slack.say("!stop")
    slack.expect("Stopped.")
    assert prompts(sp) == ["ask me", "another matter"]


def test_a_prompt_is_what_was_typed_before_slack_made_links_of_it(sp, slack):
    sp.model.script(Reply("read"))
    connected(sp)
    text = "<http://main.py|main.py> <https://a.b/?c&amp;d> <mailto:e@f.g|e@f.g> <https://h.i|docs>"
    event = {"channel": slack.CHAT, "user": slack.USER, "ts": f"{time.time():.6f}", "text": text}
    slack.repeat(event)
    slack.expect("read")
    assert prompts(sp) == ["main.py https://a.b/?c&d e@f.g docs (https://h.i)"]


def test_a_turn_cut_off_by_a_kill_is_reported_and_not_run_again(sp, telegram):
    sp.model.script(Reply("never", hold=sp.model.closing))
    connected(sp)
    telegram.say("deploy")
    wait_until(lambda: sp.model.requests)
    sp.kill_daemon()
    connected(sp)
    telegram.expect("have not run it again")
    assert prompts(sp) == ["deploy"]


def test_an_answer_outlasts_an_outage_and_a_restart(sp, telegram):
    sp.model.script(Reply("the answer", hold=(hold := threading.Event())))
    connected(sp)
    telegram.say("ask")
    wait_until(lambda: sp.model.requests)
    telegram.outage = 502
    hold.set()
    wait_until(lambda: sum(path.endswith("sendMessage") for path in telegram.calls) > 1)
    sp.kill_daemon()
    telegram.outage = None
    connected(sp)
    telegram.expect("the answer")
    assert prompts(sp) == ["ask"] and len(telegram.sent) == 1


def test_a_failed_turn_says_why_and_secrets_stay_out_of_the_chat(sp, telegram):
    sp.model.script(Failure(400, "no such model"), Reply(f"It is {telegram.TOKEN}."))
    connected(sp)
    telegram.say("hello")
    assert "That failed." in telegram.expect("no such model").text
    telegram.say(f"is {telegram.TOKEN} my token?")
    telegram.expect("It is [snowpea:masked].")
    assert telegram.TOKEN not in prompts(sp)[-1]


def test_a_chat_bound_to_a_session_gets_only_the_answers_to_its_own_messages(sp, telegram):
    sp.model.script(Reply("for the terminal"), Reply("for the chat"))
    session = sp.session()
    assert "now leads to session:" in session.says(f"/gateway bind telegram:{telegram.GROUP}")
    assert session.says("from the terminal") == "for the terminal"
    connected(sp)
    telegram.say("", chat=telegram.GROUP, new_chat_members=[{"id": 5}])
    telegram.say("no mention is needed here", chat=telegram.GROUP)
    telegram.expect("for the chat")
    assert b"from the terminal" in sp.model.requests[-1].body and len(telegram.sent) == 1


def test_the_model_sends_a_message_only_when_that_is_allowed(sp, telegram):
    session = sp.session(mode="accept")
    message = {"channel": "telegram:123", "text": "Build done"}
    assert not session.tool("tool_use", tool="send_message", arguments=message)["ok"]
    assert not telegram.sent and "Build done" in session.approvals[0]["preview"]
    session.decision = {"decision": "allow"}
    assert session.tool("tool_use", tool="send_message", arguments=message)["ok"]
    telegram.expect("Build done")
