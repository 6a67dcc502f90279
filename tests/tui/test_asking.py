import json

import pytest

from snowpea.scripted import Call, Reply

pytestmark = pytest.mark.anyio


def runs(*commands):
    return [Reply(calls=[Call("shell", command=command)]) for command in commands]


async def test_an_approval_shows_the_command_and_takes_each_answer(sp, model, open_ui):
    commands = ("touch once", "touch session", "touch session", "touch project", "touch never")
    model.script(*runs(*commands), Reply("finished"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.answer("$ touch once", "y", "enter")
        await ui.answer("$ touch session", "2", "enter", "enter")
        await ui.answer("$ touch project", "3", "enter", "enter")
        await ui.answer("$ touch never", "n", "enter", *"use rm", "enter")
        await ui.sees("finished")
    assert {path.name for path in sp.project.glob("[a-z]*")} == {"once", "session", "project"}
    assert "use rm" in model.requests[-1].tool_results[-1]
    saved = "".join(path.read_text() for path in sp.project.glob(".snowpea/*.json"))
    assert "project" in saved and "session" not in saved


async def test_a_wider_pattern_can_be_edited_and_is_checked(sp, model, open_ui):
    model.script(*runs("git init -q one", "git init -q two"), Reply("finished"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.answer("$ git init", "2", "enter", "3", "enter", "ctrl+u", *"^git (", "enter")
        await ui.answer("not a regular expression", "backspace", *"init", "enter")
        await ui.sees("finished")
    assert (sp.project / "two").is_dir()


async def test_an_approval_shows_a_long_diff_to_its_end(sp, model, open_ui):
    content = "".join(f"line {number}\n" for number in range(1, 61))
    model.script(Reply(calls=[Call("write_file", path="../far", content=content)]), Reply("over"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.answer("1 + line 1", *["pagedown"] * 12)
        await ui.answer("60 + line 60", "escape")
        await ui.sees("● over")
    assert not (sp.project.parent / "far").exists()


async def test_typing_that_was_under_way_does_not_answer(sp, model, open_ui, hold):
    model.script(Reply(calls=[Call("shell", command="touch made")], hold=hold), Reply("over"))
    async with open_ui() as ui:
        ui.send("go")
        ui.press(*"sa")
        hold.set()
        await ui.sees("Tab to answer")
        ui.press(*"y 1")
        await ui.until(lambda: ui.draft == "say 1")
        assert len(sp.connect().call("approval.list")["requests"]) == ui.bells == 1
        ui.press("tab")
        await ui.answer("$ touch made", "enter")
        await ui.sees("● over")
        assert ui.draft == "say 1"


async def test_questions_take_a_choice_several_or_free_text(model, open_ui):
    questions = [
        {"question": "Which colour?", "options": ["red", "green"]},
        {"question": "Which sizes?", "options": ["small", "medium", "large"], "multi": True},
        {"question": "What name?", "options": ["pea"]},
    ]
    model.script(Reply(calls=[Call("ask_user", questions=questions)]), Reply("thanks"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.answer("Which colour?", "down", "enter")
        await ui.answer("Which sizes?", "space", "3", "enter")
        await ui.answer("What name?", "2", "enter", *"bean", "enter")
        await ui.sees("thanks")
    result = model.requests[-1].tool_results[0]
    assert all(word in result for word in ("green", "small", "large", "bean"))
    assert "medium" not in result


async def test_a_project_gets_its_auto_mode_only_once_trusted(sp, open_ui):
    sp.project_settings(defaultMode="auto")
    for key, mode in (("n", "accept"), ("y", "auto")):
        async with open_ui(ready="Trust this project") as ui:
            await ui.answer("settings.json", key, "enter")
            await ui.sees(f"{mode} · local")


async def test_the_first_run_sets_a_vendor_up_and_never_shows_the_key(sp, model, open_ui):
    key = "sk-the-right-key-0123456789"
    sp.use_vendor(None)
    sp.settings(
        providers={"openai": {"base_url": model.base_url("openai")}},
        setup={"localServers": {}},
    )
    model.script(Reply("hello there"))
    async with open_ui() as ui:
        await ui.answer("Set-up: Vendor", *"openai", "enter")
        await ui.answer("Set-up: API key")
        ui.paste(key)
        assert key not in await ui.sees("•" * len(key))
        ui.press("enter")
        await ui.answer("Set-up: Model", "enter")
        await ui.sees("snowpea now uses openai")
        ui.press("ctrl+underscore", "up")
        ui.send("hi")
        assert key not in await ui.sees("hello there")
    assert key in json.dumps(json.loads((sp.home / "credentials.json").read_text()))


async def test_no_sentence_or_paste_answers_an_approval(sp, model, open_ui):
    model.script(*runs("touch made"), Reply("over"))
    async with open_ui() as ui:
        ui.send("go")
        for sentence in ("please stop", "you should wait", "3 things", "12"):
            assert (await ui.sees("› 1. Yes, once")).count("❯") == 1
            ui.press(*sentence)
            await ui.sees("Tab to answer", f"❯ {sentence}")
            ui.press("ctrl+c")
        await ui.answer("$ touch made")
        ui.paste("y")
        await ui.sees("Tab to answer", "❯ y")
        ui.press("enter")
        await ui.answer("$ touch made", "escape")
        await ui.sees("● over")
    assert not (sp.project / "made").exists()


async def test_a_first_prompt_does_not_trust_the_project(sp, open_ui):
    sp.project_settings(defaultMode="auto")
    async with open_ui(ready="Trust this project") as ui:
        await ui.answer("settings.json", *"yes, why is it slow")
        await ui.sees("❯ yes, why is it slow")
        ui.press("tab")
        await ui.answer("settings.json", "enter")
        await ui.sees("accept · local")


async def test_a_half_typed_reason_is_kept_when_another_client_answers(sp, model, open_ui):
    model.script(*runs("touch one", "touch two"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.answer("$ touch one", "n", "enter", *"why")
        await ui.sees("❯ why")
        other = sp.connect()
        (request,) = other.call("approval.list")["requests"]
        other.call("approval.respond", requestId=request["requestId"], decision="allow")
        await ui.sees("$ touch two", "Tab to answer", "❯ why")


async def test_a_prompt_with_no_vendor_opens_set_up(sp, open_ui):
    sp.use_vendor(None)
    sp.settings(setup={"localServers": {}})
    async with open_ui() as ui:
        await ui.answer("Set-up: Vendor", "escape")
        await ui.sees("cancelled")
        ui.send("hello")
        await ui.answer("Set-up: Vendor", "escape")
        await ui.sees("cancelled", "❯ hello")


async def test_the_trust_option_does_not_follow_a_resume_into_another_project(sp, open_ui):
    settings = sp.user_home / "other/.snowpea/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"allowlist": ["^touch"]}')
    other = sp.session("accept", workdir=str(sp.user_home / "other"))
    sp.project_settings(defaultMode="auto")
    async with open_ui("--trust", ready="auto · local") as ui:
        ui.send(f"/resume {other.id}")
        await ui.answer("Trust this project", "n", "enter")
        await ui.sees("accept · local")
        ui.send("/new")
        await ui.until(lambda: ui.app.desk.session_id != other.id)
        sp.model.script(*runs("touch made"))
        ui.send("go")
        await ui.sees("Allow shell?")
