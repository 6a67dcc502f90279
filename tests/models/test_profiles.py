"""`snowpea model`, `/model` and `/effort`."""

import json

import pytest

from snowpea.client.connection import DaemonError
from snowpea.scripted import Reply
from tests.harness import payloads


@pytest.fixture
def session(sp, model, server):
    model.respond = lambda request: Reply("hi")
    sp.settings(
        providers={"local": {"base_url": server.base_url("local")}, "openai": {"model": "usual"}},
        models={"profiles": {"near": {"provider": "local", "model": "devstral"}}},
    )
    return sp.session()


def said(session, command):
    events = session.turn(command)
    [answer] = payloads(events, "message.done") or payloads(events, "error")
    return answer.get("text") or answer["message"]


def test_profiles_are_added_assigned_and_removed(sp, saved):
    sp.run("model", "add", "fast", "openai:small")
    sp.run("model", "add", "deep", "local:qwen3:32b", "--fallback", "fast")
    sp.run("model", "default", "fast")
    sp.run("model", "assign", "executor", "deep")
    assert saved()["agents"] == {"models": {"executor": "deep"}}
    assert [line.split() for line in sp.run("model", "profiles").stdout.splitlines()[1:]] == [
        ["*", "fast", "openai", "small", "-", "home", "-"],
        ["deep", "local", "qwen3:32b", "fast", "home", "executor"],
    ]
    assert sp.json("model", "assign", "executor")["agents"] == {}
    left = sp.json("model", "remove", "fast")
    assert (left["default"], left["profiles"]["deep"]["fallback"]) == (None, None)


def test_an_assignment_to_a_misspelt_agent_is_pointed_out(sp):
    sp.run("model", "add", "deep", "openai:large")
    assert sp.run("model", "assign", "Executor", "deep").stderr == ""
    misspelt = sp.run("model", "assign", "exector", "deep")
    assert misspelt.returncode == 0 and "no agent here is called 'exector'" in misspelt.stderr
    assert sp.run("model", "assign", "exector").stderr == ""


@pytest.mark.parametrize("scope", [[], ["--project"]])
def test_an_unknown_profile_is_rejected(sp, saved, scope):
    for arguments in (["default"], ["assign", "critic"], ["remove"], ["add", "p"]):
        done = sp.run("model", *arguments, "nope", *scope)
        assert (done.returncode, "'nope'" in done.stderr) == (2, True)
    assert (saved(), list(sp.project.iterdir())) == (None, [])


def test_a_project_overlays_the_home_and_needs_no_trust(sp, model):
    sp.run("model", "add", "fast", "openai:small")
    sp.run("model", "default", "fast")
    sp.run("model", "add", "own", "openai:ours", "--project")
    sp.run("model", "assign", "critic", "fast", "--project")
    listed = sp.json("model", "default", "own", "--project")
    assert (listed["default"], listed["globalDefault"]) == ("own", "fast")
    written = json.loads((sp.project / ".snowpea/settings.json").read_text())
    assert written["models"]["agents"] == {"critic": "fast"}
    model.script(Reply("hi"))
    assert (sp.run("-c", "go").stderr, model.requests[-1].model) == ("", "ours")
    assert sp.json("model", "remove", "own", "--project")["default"] == "fast"


def test_a_pin_counts_from_the_next_turn_and_outlasts_the_daemon(sp, session, model, server):
    session.turn()
    current = session.call("session.setModel", model="near")
    assert (current["provider"], current["model"], current["pinned"]) == ("local", "devstral", True)
    [changed] = payloads(session.client.events_until("model.changed"), "model.changed")
    assert (changed["provider"], changed["model"]) == ("local", "devstral")
    sp.run("daemon", "stop")
    session = sp.resume(session.id)
    session.turn()
    assert session.call("session.setModel", model=None)["pinned"] is False
    session.turn()
    assert [request.model for request in server.requests] == ["devstral"]
    assert [request.model for request in model.requests] == ["usual", "usual"]


def test_the_daemon_rejects_an_unknown_profile_and_keeps_the_pin(session):
    session.call("session.setModel", model="near")
    for name in ("naer", "acme:model"):
        with pytest.raises(DaemonError, match=r"no profile .* near") as refusal:
            session.call("session.setModel", model=name)
        assert refusal.value.code == "invalid_params"
    assert session.call("session.getModel")["profile"] == "near"


def test_the_model_command_shows_pins_and_sets_the_default(session, saved):
    assert said(session, "/model") == "Model: openai:usual\nProfiles:\n  near  local:devstral"
    assert said(session, "/model local:qwen3:8b").startswith("Model: local:qwen3:8b (pinned")
    assert "no key for xai" in said(session, "/model xai")
    assert said(session, "/model inherit") == "Model: openai:usual"
    assert "local:devstral (profile near)" in said(session, "/model default near")
    assert saved()["models"]["default"] == "near"
    assert said(session, "/model default").startswith("usage: /model")


def test_effort_is_sent_only_once_it_is_set_and_survives_a_change_of_model(session, model):
    assert said(session, "/effort") == "Effort: the vendor's default"
    session.turn()
    [changed] = payloads(session.turn("/effort HIGH"), "model.changed")
    assert (changed["effort"], changed["effortSource"]) == ("high", "session")
    session.turn("/model openai:other")
    session.turn()
    assert said(session, "/effort hard").startswith("usage: /effort")
    assert session.call("session.setEffort", effort=None)["pinned"] is None
    session.turn()
    assert [each.json.get("reasoning_effort") for each in model.requests] == [None, "high", None]
