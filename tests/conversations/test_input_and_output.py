"""Steering, attachments, the task list and export."""

import base64
import json
import os
import threading

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Call, Reply
from tests.harness import payloads, records, text_of, wait_until

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def test_steering_reaches_the_model_at_its_next_round(sp, model, each_format):
    release = threading.Event()
    model.script(Reply(calls=[Call("list_dir")], hold=release), Reply("steered"), Reply("later"))
    session = sp.session()
    running = session.prompt()
    wait_until(lambda: model.requests)
    queued = session.prompt("afterwards")
    with sp.start("-c", "use tabs", "--resume", session.id, "--steer") as steerer:
        steerer.stderr.readline()  # it waits
        release.set()
        assert (steerer.communicate()[0], steerer.returncode) == ("steered\n", 0)
    events = session.finish() + session.finish() + session.finish()
    assert [each["turnId"] for each in payloads(events, "turn.done")][1:] == [running, queued]
    assert [each.user_texts[-1] for each in model.requests] == ["go", "use tabs", "afterwards"]


def test_steering_that_comes_too_late_is_the_next_turn(sp, model):
    release = threading.Event()
    model.script(Reply("first", hold=release), Reply("second"))
    session = sp.session()
    session.prompt()
    wait_until(lambda: model.requests)
    session.call("session.prompt", text="also this", steer=True)
    release.set()
    assert [text_of(session.finish()) for _ in range(2)] == ["first", "second"]


def test_attachments_reach_the_model_and_go_with_their_session(sp, model, each_format):
    (sp.project / "shot").write_bytes(PNG)
    (sp.project / "notes.txt").write_bytes(b"\xef\xbb\xbfa note\r\n")
    model.respond = lambda request: Reply("seen")
    options = ("--attach", "shot", "--attach", "notes.txt", "--attach", "-", "--json")
    *events, result = records(sp.run("-c", "look", *options, input="piped"))
    attached = payloads(events, "message.user")[0]["attachments"]
    assert [(each["kind"], each["name"]) for each in attached] == [
        *(("image", "shot"), ("text", "notes.txt"), ("text", "stdin"))
    ]
    assert "notes.txt]\n\na note\n" in model.requests[0].user_texts[-1]
    assert model.requests[0].user_texts[-1].endswith("piped")
    (sp.project / "shot").unlink()
    sp.run("-c", "again", "--continue")
    assert [each.images for each in model.requests] == [
        [("image/png", base64.b64encode(PNG).decode())]
    ] * 2
    folder = sp.home / "attachments" / result["sessionId"]
    assert len(list(folder.iterdir())) == 3
    sp.run("session", "delete", result["sessionId"])
    assert not folder.exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("page.png", b"<html>not found</html>", "not a PNG"),
        ("program", b"\x7fELF\0\0", "neither"),
        ("latin.txt", b"caf\xe9", "neither"),
        ("huge", b"x" * (21 << 20), "limit"),
    ],
    ids=["false image", "binary", "not UTF-8", "huge"],
)
def test_what_cannot_be_attached_is_refused(sp, model, name, content, cause):
    (sp.project / name).write_bytes(content)
    done = sp.run("-c", "look", "--attach", name)
    assert (done.returncode, cause in done.stderr, model.requests) == (2, True, [])
    assert not (sp.home / "attachments").exists()


def test_attachments_by_path_text_and_data_uri(sp, model):
    (sp.project / "a.txt").write_text("by path")
    uri = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    model.script(Reply("seen"))
    session = sp.session()
    attachments = [{"path": "a.txt"}, {"text": "as text", "name": "../../x"}, {"data": uri}]
    session.call("session.prompt", text="", attachments=attachments)
    session.finish()
    [request] = model.requests
    assert ("by path" in (text := request.user_texts[-1]), "as text" in text) == (True, True)
    assert len(request.images) == 1
    assert len(list((sp.home / "attachments" / session.id).iterdir())) == 3
    for bad in ({"path": str(sp.home / "token")}, {"path": "."}, {"data": "%%"}, {}):
        with pytest.raises(DaemonError, match="cannot attach"):
            session.call("session.prompt", text="go", attachments=[bad])


def test_an_image_that_the_vendor_refuses_becomes_a_note(sp, model, each_format):
    (sp.project / "shot.png").write_bytes(PNG)
    model.vision = False
    model.respond = lambda request: Reply("ok")
    runs = [sp.run("-c", "look", "--attach", "shot.png"), sp.run("-c", "more", "--continue")]
    assert [(run.returncode, "left out" in run.stderr) for run in runs] == [(0, True), (0, False)]
    assert "cannot be shown" in model.requests[0].user_texts[-1]


def test_odd_files_that_the_model_reads_do_not_spoil_later_requests(sp, model, each_format):
    (sp.project / "a.png").write_text("<html>Sign in</html>")
    (sp.project / os.fsdecode(b"b\xff")).write_bytes(b"\xed\xa0\xbd")  # half of a pair
    session = sp.session()
    session.calls(Call("read_file", path="a.png"), Call("shell", command="ls; cat b*"))
    model.script(Reply("fine"))
    assert session.says("go on") == "fine"
    page, listing = model.requests[-1].tool_results
    assert page == "<html>Sign in</html>" and listing.startswith("a.png\nb\ufffd\n\ufffd")
    assert not model.requests[-1].images and not model.refused


def test_the_task_list_is_shown(sp, model):
    tasks = [{"text": "read", "status": "done"}, {"text": "write"}]
    model.script(Reply(calls=[Call("todo_write", tasks=tasks)]), Reply("ok"))
    done = sp.run("-c", "go", "--mode", "plan")
    assert (done.returncode, "  [x] read\n  [ ] write\n" in done.stderr) == (0, True)


def test_a_category_that_is_off_is_neither_offered_nor_run(sp, model):
    sp.settings(tools={"enabled_categories": ["file"]})
    assert "no such tool" in sp.session().tool("shell", command="touch x")["error"]
    assert {"grep", "ask_user"} <= set(model.requests[0].tool_names)
    assert "shell" not in model.requests[0].tool_names


def test_export(sp, model):
    model.script(Reply("Checking.", [Call("shell", command="echo '```'")]), Reply("All **good**."))
    *events, result = records(sp.run("-c", "check it", "--mode", "auto", "--json"))
    text = sp.run("session", "export", result["sessionId"]).stdout
    assert "## User\n\ncheck it\n\n## Agent\n\nChecking.\n\n**shell**\n\n````json\n" in text
    assert text.endswith("\n\nAll **good**.\n")
    exported = json.loads(
        sp.run("session", "export", result["sessionId"], "--format", "json").stdout
    )
    assert (exported["lastPrompt"], exported["events"]) == ("check it", events)


def test_a_steering_run_neither_limits_nor_stops_the_turn_that_it_joins(sp, model):
    first, second = threading.Event(), threading.Event()
    model.script(Reply(calls=[Call("list_dir")], hold=first), Reply("unharmed", hold=second))
    session = sp.session()
    session.prompt()
    steer = ("-c", "also", "--resume", session.id, "--steer")
    assert sp.run(*steer, "--max-cost", "1").returncode == 2
    with sp.start(*steer) as steerer:
        steerer.stderr.readline()
        first.set()
        wait_until(lambda: len(model.requests) == 2)
        steerer.terminate()
        steerer.communicate()
    second.set()
    assert text_of(session.finish() + session.finish()) == "unharmed"


def test_a_compaction_keeps_an_image_without_storing_it_again(sp, model):
    (sp.project / "shot.png").write_bytes(PNG + os.urandom(2**21))
    model.respond = lambda request: Reply("words " * 200)
    for options in (["one"], ["two", "--continue"], ["look", "--continue", "--attach", "shot.png"]):
        sp.run("-c", *options)
    for prompt in ("/compact", "again"):
        assert sp.run("-c", prompt, "--continue").returncode == 0
    assert "stands in" in model.requests[-1].user_texts[0]
    assert model.requests[-1].images == model.requests[2].images != []
    sp.run("daemon", "stop")
    assert (sp.home / "state.db").stat().st_size < 2**20
