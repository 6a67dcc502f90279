import asyncio
import os
import signal

import pytest

from snowpea.client import sdk
from snowpea.client.connection import DaemonError
from snowpea.client.starting import is_running
from snowpea.client.transcript import Transcript
from snowpea.rpc import events
from snowpea.rpc.asking import ApprovalAnswer
from snowpea.rpc.methods import sessions, system
from snowpea.scripted import Call, Reply
from tests.client.helpers import connect, create, of_kind, read_until, run, text_of, until


def endless(model):
    number = 0
    while not model.closing.wait(0.001):
        yield f"{(number := number + 1)} "


@pytest.mark.parametrize("how", ["crash", "restart"])
async def test_no_event_is_lost_or_repeated_when_the_daemon_goes_mid_turn(sp, model, how):
    model.script(Reply(endless(model)), Reply("again"))
    async with connect(sp) as client:
        session = await create(sp, client)
        await session.prompt("go")
        seen = await read_until(session, events.MessageDelta)
        if how == "crash":
            os.kill(sp.daemon_pid(), signal.SIGKILL)
        else:
            await asyncio.to_thread(sp.run, "daemon", "restart")
        seen += await read_until(session)
        assert seen[-1].payload.synthetic
        seen += await run(session)  # which needs the key in the environment
        stored = await session.history(limit=5000)
    assert text_of(seen).endswith(" again")
    assert text_of(seen) == text_of(stored.events)
    assert Transcript(seen).entries == Transcript(stored.events).entries


async def test_an_unanswered_prompt_is_sent_again_and_other_calls_fail(sp, model):
    model.script(Reply("once"))
    async with connect(sp) as client:
        session = await create(sp, client)
        os.kill(pid := sp.daemon_pid(), signal.SIGSTOP)
        prompt = asyncio.create_task(session.prompt("go"))
        health = asyncio.create_task(client.call(system.Health()))
        with pytest.raises(TimeoutError, match=r"system\.info"):
            await client.call(system.Info(), timeout=0.05)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(ConnectionError, match=r"system\.health"):
            await health
        seen = await read_until(session)
        assert seen[-1].payload == events.TurnDone(await prompt, "complete")


async def test_a_prompt_whose_answer_was_lost_starts_one_turn(sp, model):
    model.script(Reply("once"), Reply("next"))
    async with connect(sp) as client:
        session = await create(sp, client)
        client._stream._transport.pause_reading()
        prompt = asyncio.create_task(session.prompt("go"))
        await until(lambda: model.requests)
        client._stream.close()
        seen = await read_until(session)
        assert seen[-1].payload.turn_id == await prompt
        seen += await run(session, "more")
    assert [started.prompt for started in of_kind(seen, events.TurnStarted)] == ["go", "more"]


async def test_an_approval_is_asked_again_after_the_connection_breaks(sp, model):
    asked = []

    async def allow_the_second_time(request):
        asked.append(request.request_id)
        if len(asked) == 1:
            client._stream.close()
            await asyncio.Future()
        return ApprovalAnswer(decision="allow")

    model.script(Reply(calls=[Call("shell", command="touch made")]), Reply("done"))
    async with connect(sp) as client:
        await run(await create(sp, client, "accept", on_approval=allow_the_second_time))
    assert asked == [asked[0]] * 2
    assert (sp.project / "made").exists()


async def test_a_stopped_daemon_is_waited_for_and_never_started(sp, model, monkeypatch):
    monkeypatch.setattr(sdk, "LONGEST_PAUSE_SEC", 0.01)
    model.script(Reply("back"))
    async with connect(sp) as client:
        session, heard = await create(sp, client), []
        client.listen(heard.append)
        await asyncio.to_thread(sp.run, "daemon", "stop")
        await until(lambda: client.state == "stopped")
        with pytest.raises(TimeoutError):
            await client.call(sessions.Prompt(session.id, "given up"), timeout=0.3)
        assert not is_running(client.home)
        prompt = asyncio.create_task(session.prompt("kept"))
        await client.start_daemon()
        seen = await read_until(session)
        assert seen[0].payload == events.TurnStarted(await prompt, "kept", False)
    states = [each.state for each in heard if isinstance(each, sdk.StateChanged)]
    assert states[:3] == ["reconnecting", "stopped", "connected"]


async def test_a_daemon_that_cannot_start_again_is_given_up_on_until_asked(sp):
    async with connect(sp) as client:
        (sp.home / "settings.json").write_text("{")
        os.kill(sp.daemon_pid(), signal.SIGKILL)
        await until(lambda: client.state == "stopped")
        with pytest.raises(DaemonError, match=r"settings\.json"):
            await client.start_daemon()
        sp.settings()
        await client.start_daemon()
        assert await client.call(system.Health()) == system.Healthy()
