import asyncio
import os
import subprocess
import sys

import pytest

from snowpea.client import core
from snowpea.client.connection import DaemonError
from snowpea.rpc import events
from snowpea.rpc.asking import Answer, Answers, ApprovalAnswer
from snowpea.rpc.methods import sessions, system
from snowpea.rpc.notifications import SessionsChanged
from snowpea.scripted import Call, Reply
from tests.client.helpers import connect, create, of_kind, read_until, run, text_of, until
from tests.harness import PATIENCE

WRITE = Reply(calls=[Call("shell", command="touch made")])


async def allow(request):
    return ApprovalAnswer(decision="allow")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("snowpea.client.launch", {"msgspec", "asyncio", "snowpea.client.core"}),
        ("snowpea.client.sdk", {"trio", "httpx", "psutil", "textual"}),
        ("snowpea.client.transcript", {"asyncio", "socket", "textual", "rich"}),
    ],
)
def test_imports_stay_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert not unwanted & set(loaded)


async def test_calls_give_structs_and_refusals_give_codes(sp):
    async with connect(sp) as client:
        info = await client.call(system.Info())
        assert (info.pid, info.counters.sessions) == (sp.daemon_pid(), 0)
        assert "history" in client.capabilities
        with pytest.raises(DaemonError) as refused:
            await client.resume(sessions.Resume("s-none"))
        assert refused.value.code == "not_found"
    with pytest.raises(ConnectionError):
        await client.call(system.Health())


async def test_commands_get_the_environment_and_umask_of_the_client(sp, model):
    sp.env |= {"FLAVOUR": "mint", "BROKEN": "\udcff"}
    usual = os.umask(0o027)
    client = connect(sp)
    os.umask(usual)
    model.script(Reply(calls=[Call("shell", command="echo $FLAVOUR; umask")]), Reply("done"))
    async with client:
        seen = await run(await create(sp, client))
    assert of_kind(seen, events.ToolResult)[0].output.split() == ["mint", "0027"]


async def test_handlers_answer_approvals_and_questions(sp, model):
    async def choose(request):
        return Answers([Answer(text=f"{request.questions[0].question} Green.")])

    model.script(WRITE, Reply(calls=[Call("ask_user", question="Colour?")]), Reply("done"))
    async with connect(sp) as client:
        await run(await create(sp, client, "accept", on_approval=allow, on_question=choose))
    assert (sp.project / "made").exists()
    assert "Colour? Green." in model.requests[-1].tool_results[-1]


async def test_a_waiting_approval_reaches_a_late_client_and_is_withdrawn_from_the_first(sp, model):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def hesitate(request):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    model.script(WRITE, Reply("done"))
    async with connect(sp) as first:
        session = await create(sp, first, "accept", on_approval=hesitate)
        await session.prompt("go")
        await asked.wait()
        assert [ask.preview for ask in first.asks] == ["touch made"]
        async with connect(sp) as second:
            await second.resume(sessions.Resume(session.id), on_approval=allow)
            await withdrawn.wait()
        await read_until(session)
        assert first.asks == []
    assert (sp.project / "made").exists()


async def test_a_handler_that_raises_denies(sp, model):
    async def broken(request):
        raise RuntimeError("a bug")

    reported = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: reported.append(context))
    model.script(WRITE, Reply("done"))
    async with connect(sp) as client:
        seen = await run(await create(sp, client, "accept", on_approval=broken))
    assert of_kind(seen, events.Error)[0].code == "approval_denied"
    assert [str(context["exception"]) for context in reported] == ["a bug"]


async def test_a_slow_reader_holds_little_and_misses_nothing(sp, model, monkeypatch):
    monkeypatch.setattr(core, "MAX_UNREAD_EVENTS", 4)
    words = [f"{number} " for number in range(300)]
    rounds = [Reply(iter(words), [Call("glob", pattern="*")]) for _ in range(5)]
    model.script(*rounds, Reply("end"))
    async with connect(sp) as client, connect(sp) as other:
        slow = await create(sp, client)
        fast = await other.resume(sessions.Resume(slow.id))
        await run(fast)
        await client.call(system.Health())
        assert len(slow._follow.unread) == 4
        seen = await read_until(slow)
    assert text_of(seen) == "".join(words) * 5 + "end"
    assert len(of_kind(seen, events.ToolResult)) == 5


async def test_a_prompt_reopens_a_session_that_another_client_closed(sp, model):
    model.script(Reply("back"))
    async with connect(sp) as client:
        session, heard = await create(sp, client), []
        client.listen(heard.append)
        sp.run("session", "close", session.id)
        await until(lambda: SessionsChanged([session.id], "closed") in heard)
        assert text_of(await run(session)) == "back"


async def test_the_events_of_a_deleted_session_end_with_the_cause(sp):
    async with connect(sp) as client:
        session = await create(sp, client)
        sp.run("session", "close", session.id)
        sp.run("session", "delete", session.id)
        with pytest.raises(DaemonError, match="no session has the id"):
            await read_until(session)


async def test_leaving_ends_the_events_and_closing_ends_the_session(sp):
    async with connect(sp) as client:
        left, closed = await create(sp, client), await create(sp, client)
        reading = asyncio.create_task(anext(left.events(), "ended"))
        await left.leave()
        await closed.close()
        assert await reading == "ended"
        listed = await client.call(sessions.List())
    assert [row.session_id for row in listed.sessions] == [left.id]


async def test_a_prompt_that_cannot_be_sent_is_refused_at_once(sp):
    huge = sessions.Attachment(data="A" * 2**25)
    async with connect(sp) as client:
        session = await create(sp, client)
        with pytest.raises(DaemonError, match="over 31 MiB"):
            await session.prompt("look", [huge])
        with pytest.raises(DaemonError, match="not valid Unicode"):
            await session.prompt("\udcff")


async def test_a_turn_that_cannot_be_followed_to_its_end_raises(sp, model):
    model.script(Reply("unread"))
    async with connect(sp) as client:
        session = await create(sp, client, "accept")
        with pytest.raises(ConnectionError, match="before its turn ended"):
            async for _ in session.turn("go"):
                await session.leave()
        with pytest.raises(ConnectionError, match="no longer followed"):
            await anext(session.turn("again"))


async def test_an_answer_that_is_acknowledged_late_is_not_followed_by_a_refusal(sp, model):
    model.script(WRITE, Reply("done"))
    decisions = []
    async with connect(sp) as client:
        call = client.call

        async def late(request):
            if request.method != "approval.respond":
                return await call(request)
            decisions.append(request.decision)
            return await call(request, timeout=0)

        session = await create(sp, client, "accept", on_approval=allow)
        client.call = late
        await run(session, "go")
    assert decisions == ["allow"]
    assert (sp.project / "made").exists()


async def test_a_session_that_is_resumed_again_gives_way_whole(sp, model):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def hesitate(request):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    model.script(WRITE, Reply("done"))
    async with connect(sp) as client:
        first = await create(sp, client, "accept", on_approval=hesitate)
        await first.prompt("go")
        await asked.wait()
        second = await client.resume(sessions.Resume(first.id), on_approval=allow)
        await read_until(second)
        assert withdrawn.is_set()


async def test_leaving_twice_does_not_end_a_later_resume(sp, model):
    model.script(Reply("still here"))
    async with connect(sp) as client:
        first = await create(sp, client)
        await first.leave()
        second = await client.resume(sessions.Resume(first.id))
        await first.leave()
        assert text_of(await asyncio.wait_for(run(second), PATIENCE / 3)) == "still here"
