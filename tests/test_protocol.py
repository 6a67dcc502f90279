"""The front door and the protocol, as any client sees them."""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import trio
from trio_websocket import ConnectionClosed, open_websocket

from snowpea import __version__
from snowpea.client.connection import DaemonError
from snowpea.client.websocket import CLOSE, WebSocket
from snowpea.scripted import Call, Reply
from tests.harness import PATIENCE, TOO_DEEP, payloads, text_of, wait_until


@pytest.fixture
def hint(sp):
    sp.connect()
    return json.loads((sp.home / "daemon.json").read_text())


@pytest.fixture
def stranger(hint):
    websocket = WebSocket.connect(hint["port"], time.monotonic() + PATIENCE)
    yield websocket
    websocket.close()


def get(hint, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", hint["port"], timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, json.load(response)


def exchange(websocket, message, opcode=1):
    websocket.send(message if isinstance(message, bytes) else json.dumps(message).encode(), opcode)
    return json.loads(websocket.receive())


def hello(websocket, token, version="1.0.0"):
    params = {"token": token, "clientVersion": "0", "protocolVersion": version}
    return exchange(websocket, {"id": 0, "method": "system.hello", "params": params})


def error_code(call, *args, **params):
    with pytest.raises(DaemonError) as caught:
        call(*args, **params)
    return caught.value.code


def test_plain_gets_need_no_token(hint):
    assert get(hint, "/health") == (200, {"status": "ok"})
    assert get(hint, "/version") == (200, {"version": __version__, "protocolVersion": "1.5.0"})
    assert (get(hint, "/ws")[0], get(hint, "/nothing")[0]) == (426, 404)


def test_every_method_in_the_schema_is_served(sp, hint):
    schema = get(hint, "/protocol.json")[1]
    assert schema["methods"]["session.create"]["params"]["required"] == ["workdir"]
    assert schema["methods"]["approval.request"]["direction"] == "s2c"
    assert "text" in schema["sessionEventKinds"]["message.delta"]["properties"]
    from snowpea.rpc.methods.table import public_methods
    from snowpea.supervisor.handlers import handler_of

    served = {name for name, params in public_methods().items() if handler_of(params)}
    assert {
        name for name, each in schema["methods"].items() if each["direction"] == "c2s"
    } == served
    assert error_code(sp.connect().call, "lsp.status") == "not_found"


def test_the_generated_files_are_current():
    check = [sys.executable, "-m", "snowpea.rpc.generate", "--check"]
    done = subprocess.run(check, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_web_pages_are_refused(hint):
    own = f"127.0.0.1:{hint['port']}"
    assert get(hint, "/health", Origin=f"http://{own}")[0] == 200
    for headers in ({"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}):
        assert get(hint, "/ws", Upgrade="websocket", **headers)[0] == 403


def test_hello_comes_first(hint, stranger):
    def code(reply):
        return reply["error"]["data"]["code"]

    assert code(exchange(stranger, {"id": 1, "method": "session.list"})) == "unauthorized"
    assert code(exchange(stranger, {"id": 1, "method": "no.such"})) == "unauthorized"
    assert code(hello(stranger, "wrong", "2.0.0")) == "protocol_incompatible"
    assert code(hello(stranger, "wröng")) == "unauthorized"
    assert hello(stranger, hint["token"])["result"]["protocolVersion"] == "1.5.0"
    assert exchange(stranger, {"id": "x", "method": "system.health", "params": None}) == {
        "jsonrpc": "2.0",
        "id": "x",
        "result": {"status": "ok"},
    }


def test_a_stranger_may_send_little(stranger):
    with pytest.raises(ConnectionError):
        exchange(stranger, {"id": 1, "method": "system.hello", "params": {"token": "x" * 100_000}})


def test_a_message_may_come_in_pieces_with_a_ping_between(hint, stranger):
    hello(stranger, hint["token"])
    call = '{"id":"é","method":"system.health"}'.encode()
    frames = [(0x01, call[:8]), (0x89, b"there?"), (0x80, call[8:])]  # cut inside the é
    for opening, payload in frames:
        stranger._socket.sendall(bytes([opening, 0x80 | len(payload), 0, 0, 0, 0]) + payload)
    assert json.loads(stranger.receive())["id"] == "é"


def test_another_library_gets_its_pong_and_the_reason_for_a_close(hint):
    params = {"token": hint["token"], "clientVersion": "0", "protocolVersion": "1.5.0"}

    async def converse(last_words):
        async with open_websocket("127.0.0.1", hint["port"], "/ws", use_ssl=False) as client:
            await client.ping()
            await client.send_message(json.dumps({"method": "system.hello", "params": params}))
            await last_words(client)
            with pytest.raises(ConnectionClosed) as closed:
                await client.get_message()
        return closed.value.reason.code

    assert trio.run(converse, lambda client: client.aclose(4000)) == 4000
    assert trio.run(converse, lambda client: client.send_message(bytes(2**25 + 1))) == 1009


def test_a_client_that_says_goodbye_and_reads_no_more_is_let_go(sp):
    leaver = sp.session(headless=True).client.connection.websocket
    leaver.send(json.dumps({"id": "x" * 15_000_000, "method": "system.health"}).encode())
    while b"xxxxxxxx" not in leaver._buffer:  # the reply is more than the sockets hold
        leaver.fill()
    leaver.send(b"", CLOSE)
    other = sp.connect()
    wait_until(lambda: not other.call("session.list")["sessions"], 15)  # before the next ping


def test_bad_frames_get_errors_and_the_connection_goes_on(hint, stranger):
    hello(stranger, hint["token"])
    deep = b"[" * 100_000 + b"]" * 100_000
    nested = b'{"id":1,"method":"system.health","params":{"a":%b}}' % deep
    assert exchange(stranger, nested, opcode=2)["error"]["code"] in TOO_DEEP
    for frame, number in (
        (b"{not json", -32700),
        (b"", -32700),
        (b'{"id":1,"method":"\xff"}', -32700),
        (b'[{"id":1,"method":"system.health"}]', -32600),
        (b"7", -32600),
        (b"{}", -32600),
        (b'{"id":1,"method":"system.health","params":{"extra":1}}', -32602),
        (b'{"id":1,"method":"session.create","params":[]}', -32602),
        (b'{"id":1,"method":"session.create","params":{"workdir":"relative"}}', -32602),
        (b'{"id":1,"method":"session.create","params":{"workdir":"/\\u0000"}}', -32602),
        (b'{"id":1,"method":"session.create","params":{"workdir":"/","env":{"a=":""}}}', -32602),
        (b'{"id":1,"method":"session.close","params":{"sessionId":"\\ud83d"}}', -32601),
    ):
        assert exchange(stranger, frame, opcode=2)["error"]["code"] == number, frame[:80]
    assert "result" in exchange(stranger, {"id": 2, "method": "system.health"})


def test_what_is_not_http_harms_nobody(hint):
    upgrade = f"GET /ws HTTP/1.1\r\nHost: localhost:{hint['port']}\r\nUpgrade: websocket\r\n"
    not_ascii = f"{upgrade}Sec-WebSocket-Protocol: é\r\n\r\n"
    for junk in (b"\x00\xff junk\r\n\r\n", f"{upgrade}\r\n".encode(), not_ascii.encode()):
        with socket.create_connection(("127.0.0.1", hint["port"]), PATIENCE) as connection:
            connection.sendall(junk)
            assert connection.recv(100).split()[1] in (b"400", b"426")
    assert get(hint, "/health")[0] == 200


def test_followers_get_the_same_events(sp, model):
    session = sp.session()
    follower = sp.resume(session.id)
    events = session.calls(Call("list_dir"))
    assert follower.finish() == events
    assert [event["seq"] for event in events] == sorted({event["seq"] for event in events})
    follower.call("session.unsubscribe")
    session.calls(Call("list_dir"))
    follower.client.call("system.health")
    left = iter(follower.client.connection.buffered, None)
    assert {message["method"] for message in left} == {"sessions.changed"}


def test_a_client_that_reconnects_misses_and_repeats_nothing(sp, model):
    words, go_on = [f"wörd{number}🙂 " for number in range(600)], threading.Semaphore(0)

    def paced():
        for word in words:
            go_on.acquire(timeout=PATIENCE)
            yield word

    model.script(Reply(paced()))
    session = sp.session()
    session.prompt()
    seen = []
    for number in range(len(words)):
        go_on.release()
        seen += session.client.events_until("message.delta")
        if number % 150 == 0:
            session.client.connection.close()
            session = sp.resume(session.id, afterSeq=seen[-1]["seq"])
            assert session.replayed == []
    seen += session.finish()
    assert text_of(seen) == "".join(words)
    assert len(payloads(sp.resume(session.id).replayed, "message.delta")) < 10  # merged on disk
    for index in range(0, len(seen), 37):
        replayed = sp.resume(session.id, afterSeq=seen[index]["seq"]).replayed
        assert text_of(seen[: index + 1] + replayed) == "".join(words)
        assert replayed[-1] == seen[-1]


def test_resume_without_replay_sends_the_rest_as_notifications(sp):
    session = sp.session()
    first, second = session.calls(Call("list_dir")), session.calls(Call("list_dir"))
    assert sp.resume(session.id, replay=False).replayed == []
    assert sp.resume(session.id, replay=False, afterSeq=first[-1]["seq"]).finish() == second


def test_history_pages_backwards_and_reopens_nothing(sp):
    session = sp.session()
    events = [event for _ in range(3) for event in session.calls(Call("list_dir"))]
    session.call("session.close")
    page = session.call("session.history", limit=7)
    found = page["events"]
    while page["hasMore"]:
        page = session.call("session.history", limit=7, beforeSeq=found[0]["seq"])
        found = page["events"] + found
    assert found == events
    assert session.client.call("session.list")["sessions"] == []
    assert error_code(session.call, "session.prompt", text="hi") == "not_found"


def test_resending_a_prompt_id_starts_nothing(sp, model):
    model.script(Reply("once"))
    session = sp.session()
    first = session.call("turn.start", text="go", promptId="p1")
    assert session.call("session.prompt", text="go", promptId="p1") == first
    session.finish()
    sp.run("daemon", "restart")
    assert sp.resume(session.id).call("session.prompt", text="go", promptId="p1") == first
    assert len(model.requests) == 1


def test_every_client_hears_of_sessions(sp):
    watcher, session = sp.connect(), sp.session()
    session.call("session.setMode", mode="plan")
    session.call("session.close")
    session.call("session.deleteSaved")
    assert [watcher.expect("sessions.changed")["params"] for _ in range(4)] == [
        {"sessionIds": [session.id], "change": change}
        for change in ("opened", "updated", "closed", "deleted")
    ]


def test_a_session_outlives_a_client_that_is_not_headless(sp, model):
    release = threading.Event()
    model.script(Reply("later", hold=release))
    session = sp.session()
    session.prompt()
    session.client.connection.close()
    release.set()
    wait_until(lambda: [row for row in sp.json("session", "list") if row["contextUsed"]])
    assert text_of(sp.resume(session.id).replayed) == "later"


def test_command_run_and_an_unknown_command(sp):
    session = sp.session()
    turn_id = session.call("command.run", name="/mode", args="plan")["turnId"]
    events = session.finish()
    assert [event["kind"] for event in events] == ["mode.changed", "message.done", "turn.done"]
    assert events[-1]["payload"] == {"turnId": turn_id, "reason": "complete", "synthetic": False}
    session.call("command.run", name="nonsense")
    error, done = (event["payload"] for event in session.finish())
    assert (error["code"], done["reason"]) == ("not_found", "error")


def test_deleting_with_no_selector_deletes_nothing(sp):
    session = sp.session()
    session.call("session.close")
    assert session.client.call("session.deleteSaved") == {"deleted": 0}
    assert session.client.call("session.deleteSaved", all=True) == {"deleted": 1}


def test_a_typed_command_needs_no_approval_and_reaches_the_model(sp, model, each_format):
    session = sp.session("accept", deny=["^touch"])
    for command in ("echo $((6 * 7))", "touch x"):
        session.call("session.shell", command=command)
        session.finish()
    model.script(Reply("ok"))
    session.turn()
    ran, refused = model.requests[0].tool_results
    assert ("42" in ran, "mode_denied" in refused, session.approvals) == (True, True, [])


def test_a_row_has_the_title_and_says_who_waits(sp, model):
    model.script(Reply(calls=[Call("shell", command="true")]))
    session = sp.session("accept")
    session.says("/rename the  parser")
    session.prompt()
    session.client.expect("approval.request")
    [row] = sp.json("session", "list")
    assert (row["title"], row["running"], row["waiting"]) == ("the parser", True, True)


def test_a_session_that_everyone_has_left_closes_once_its_turn_has_ended(sp, model):
    sp.settings(daemon={"closeUnattendedSec": 0.1})
    release = threading.Event()
    model.script(Reply("late", hold=release))
    attended, working, idle = sp.session(), sp.session(), sp.session()
    working.prompt()
    for session in (working, idle):
        session.client.connection.close()

    def live():
        return {row["sessionId"] for row in attended.client.call("session.list")["sessions"]}

    wait_until(lambda: live() == {attended.id, working.id})
    release.set()
    wait_until(lambda: live() == {attended.id})
    assert text_of(sp.resume(working.id).replayed) == "late"


def test_a_failed_resume_leaves_the_client_following(sp):
    session = sp.session()
    assert error_code(session.call, "session.resume", allow=["("]) == "invalid_params"
    assert session.tool("list_dir")["ok"]


def test_a_reconnect_keeps_the_deny_rules(sp):
    session = sp.session(deny=["tool:Bash"])
    session.client.connection.close()
    assert "mode_denied" in sp.resume(session.id).tool("shell", command="true")["error"]


def test_a_live_session_stays_within_reach_while_the_settings_are_broken(sp):
    session = sp.session()
    (sp.home / "settings.json").write_text("{")
    [notice] = sp.connect().call("session.resume", sessionId=session.id)["notices"]
    assert "not valid JSON" in notice


def test_a_folder_whose_name_is_not_utf8_is_refused(sp):
    os.mkdir(os.fsencode(sp.project) + b"/caf\xe9")
    (sp.project / "link").symlink_to(os.fsdecode(b"caf\xe9"))
    session, link = sp.session(), str(sp.project / "link")
    assert error_code(session.call, "session.addDir", path="link") == "invalid_params"
    for method in ("session.create", "trust.status"):
        assert error_code(session.client.call, method, workdir=link) == "invalid_params"
