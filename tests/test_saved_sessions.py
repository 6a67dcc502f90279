"""Listing and deleting sessions that are no longer open."""

import contextlib
import json

import apsw

from snowpea.scripted import Reply


def stored_prefixes(sp):
    with contextlib.closing(apsw.Connection(str(sp.home / "state.db"))) as database:
        return [body for (body,) in database.execute("SELECT body FROM prefixes")]


def saved_session(sp, prompt="go", **params):
    session = sp.session(**params)
    sp.model.script(Reply("ok"))
    session.turn(prompt)
    session.call("session.close")
    return session


def test_an_agents_prompt_is_deleted_with_the_last_session_that_had_it(sp):
    (sp.home / "agents").mkdir()
    (sp.home / "agents/poet.md").write_text("---\ndescription: rhymes\n---\nAnswer in couplets.")
    saved_session(sp)
    first, second = (saved_session(sp, agent="poet") for _ in range(2))
    first.call("session.deleteSaved")
    assert [b"couplets" in body for body in stored_prefixes(sp)] == [False, True]
    second.call("session.deleteSaved")
    assert [b"couplets" in body for body in stored_prefixes(sp)] == [False]


def test_long_json_is_printed_like_any_other(sp):
    session = saved_session(sp, prompt := "café \x7f\x85\u202e 😀")
    for command in (("list", "--include-closed"), ("show", session.id)):
        printed = sp.run("session", *command, "--json").stdout
        assert printed == json.dumps(json.loads(printed), indent=2) + "\n"
        assert json.dumps(prompt) in printed
