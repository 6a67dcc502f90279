import pytest

from snowpea.rpc.events import Task
from snowpea.scripted import Call, Reply

pytestmark = pytest.mark.anyio


def asked(model):
    """All that the model was last sent."""
    return "\n".join(model.requests[-1].user_texts + model.requests[-1].tool_results)


async def test_a_turn_shows_its_steps_folded_then_its_answer_and_cost(sp, model, open_ui):
    (sp.project / "a.py").write_text("one = 1\nhidden = 2\n")
    tasks = [{"text": "Read it", "status": "done"}, {"text": "Ship it"}]
    model.script(
        Reply(reasoning="First thought\nLater thought", calls=[Call("read_file", path="a.py")]),
        Reply(calls=[Call("edit_file", path="a.py", old="one = 1", new="one = 11")]),
        Reply(calls=[Call("todo_write", tasks=tasks)]),
        Reply(["It is **do", "ne**.\n\n```python\nx = 1\n```"], usage=(50_000, 100)),
    )
    async with open_ui(size=(80, 40)) as ui:
        ui.send("change it")
        await ui.sees("context 50.1k")
        await ui.loses("Working")
        await ui.sees("❯ change it", "Thought: First", "✓ read_file a.py", "edit_file a.py +1 -1")
        await ui.sees("1 - one = 1", "1 + one = 11", "● It is done.", "x = 1", "☐ Ship it", "· $0.")
        assert "Later thought" not in ui.screen
        assert ui.bells == 1
        ui.press("ctrl+o")
        await ui.sees("Later thought")


async def test_shell_output_is_live_and_escape_interrupts(model, open_ui):
    model.script(Reply(calls=[Call("shell", command="echo so$((1+1))far; sleep 60")]))
    async with open_ui("--mode", "auto") as ui:
        ui.send("go")
        await ui.sees("so2far")
        ui.press("escape")
        await ui.sees("Interrupted.")
        assert ui.bells == 0


async def test_during_a_turn_enter_steers_and_tab_queues(model, open_ui, hold):
    seen = []

    def reply(text):
        return lambda request: seen.append(str(request.body)) or Reply(text)

    model.script(Reply(calls=[Call("list_dir")], hold=hold), reply("first"), reply("second"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.until(lambda: model.requests and "Working" in ui.screen)
        ui.send("turn left")
        ui.press(*"afterwards", "tab")
        await ui.sees("Steering: turn left", "Queued: afterwards")
        hold.set()
        await ui.sees("● second")
    assert "turn left" in seen[0] and "afterwards" not in seen[0]
    assert "afterwards" in seen[1]


async def test_shift_tab_enters_plan_mode_and_one_key_accepts_the_plan(sp, model, open_ui):
    write = Call("write_file", path="new.txt", content="made")
    model.script(Reply("The plan"), Reply(calls=[write]), Reply("Carried out"))
    async with open_ui() as ui:
        ui.press("shift+tab")
        ui.send("plan it")
        await ui.sees("plan · local", "Ctrl+Y accepts")
        ui.press("ctrl+y")
        await ui.sees("accept · local", "Carried out")
    assert (sp.project / "new.txt").read_text() == "made"


async def test_a_typed_command_runs_and_the_model_sees_it(model, open_ui):
    model.script(Reply("seen"))
    async with open_ui() as ui:
        ui.send("!echo $((6*7))x")
        await ui.sees("42x")
        await ui.loses("Working")
        ui.send("and?")
        await ui.sees("● seen")
    assert "42x" in asked(model)


async def test_the_prompt_edits_in_order_and_folds_a_large_paste(model, open_ui):
    model.script(Reply("got it"))
    large = "".join(f"row {number}\n" for number in range(5000))
    async with open_ui() as ui:
        ui.press(*"onx", "backspace", "e", "ctrl+j", *"two\\", "enter")
        ui.paste(large)
        await ui.sees("[Pasted text #1, 5,000 lines]")
        ui.press("enter")
        await ui.sees("got it")
    assert f"one\ntwo\n{large}".strip() in asked(model)


async def test_commands_files_and_attachments_complete(sp, model, open_ui):
    sp.git("init", "-q")
    (sp.project / ".gitignore").write_text("*.log\n")
    (sp.project / "src").mkdir()
    for name in ("src/parser.py", "parser.log", "notes.txt"):
        (sp.project / name).write_text(f"inside {name}")
    model.script(Reply("read"))
    async with open_ui() as ui:
        await ui.until(lambda: ui.app.desk.commands)
        ui.press(*"/rena")
        await ui.sees("Give this session a title")
        ui.press("tab", *"A title", "enter")
        await ui.sees("─ A title ─")
        ui.press(*"/attach not", "tab", "enter")
        await ui.sees("Attached: notes.txt")
        ui.press(*"see @prs")
        assert "parser.log" not in await ui.sees("src/parser.py")
        ui.press("enter", "enter")
        await ui.sees("● read")
        await ui.loses("Attached")
    assert "see @src/parser.py" in asked(model) and "inside notes.txt" in asked(model)


async def test_a_refused_line_comes_back_with_the_cause(open_ui):
    async with open_ui() as ui:
        ui.send("/attach missing.png")
        await ui.sees("there is no file")
        assert ui.draft == "/attach missing.png"


async def test_history_comes_from_the_daemon_and_holds_no_backend_line(sp, model, open_ui):
    model.script(Reply("ok"))
    sp.session().turn("from another client")
    async with open_ui() as ui:
        ui.press(*"typed here", "ctrl+c", *"/backend ssh password=hunter2", "ctrl+c", *"draft")
        for key, text in (("up", "typed here"), ("up", "from another client")):
            ui.press(key)
            await ui.until(lambda text=text: ui.draft == text, text)
        ui.press("down", "down")
        await ui.until(lambda: ui.draft == "draft")
        ui.press("ctrl+r")
        await ui.answer("Earlier prompts", *"client", "enter")
        await ui.until(lambda: ui.draft == "from another client")


async def test_dragging_copies_and_a_click_unfolds(model, open_ui):
    model.script(Reply("前置き copy these words", reasoning="gist\nthe rest"))
    async with open_ui() as ui:
        ui.send("go")
        rows = (await ui.sees("these words")).splitlines()
        answer = rows.index("● 前置き copy these words")
        await ui.pilot.mouse_down(offset=(9, answer))
        await ui.pilot.hover(offset=(18, answer))
        await ui.pilot.mouse_up(offset=(18, answer))
        await ui.sees("Copied")
        assert ui.app.clipboard == "copy these"
        await ui.pilot.click(offset=(4, rows.index("∴ Thought: gist")))
        await ui.sees("the rest")


async def test_the_model_is_picked_from_a_list_or_typed(model, open_ui):
    model.script(Reply("answered"))
    async with open_ui() as ui:
        ui.send("/model")
        await ui.answer("in use", *"openai:my-own", "enter")
        await ui.sees("local · my-own")
        ui.send("go")
        await ui.sees("answered")
    assert model.requests[-1].model == "my-own"


async def test_help_lists_the_keys_and_the_commands_of_both_sides(open_ui):
    async with open_ui(size=(100, 100)) as ui:
        await ui.until(lambda: ui.app.desk.commands)
        ui.send("/help")
        await ui.sees("Shift+Tab", "/resume", "/compact", "Esc closes")


async def test_a_line_that_never_reached_the_model_comes_back(model, open_ui, hold):
    model.script(Reply("never", hold=hold))
    async with open_ui() as ui:
        ui.send("/nonesuch hello")
        await ui.sees("✗", "❯ /nonesuch hello")
        ui.press("ctrl+c", *"go", "enter")
        await ui.until(lambda: model.requests)
        ui.press(*"turn left", "enter", "escape")
        await ui.sees("dropped: turn left", "Interrupted.")
        await ui.until(lambda: ui.draft == "turn left")


async def test_tab_in_a_word_with_no_completion_sends_nothing(model, open_ui, hold):
    model.script(Reply("never", hold=hold))
    async with open_ui() as ui:
        ui.send("go")
        await ui.sees("Working")
        ui.press(*"/zzz", "tab", *" or @zzz", "tab", " ", "tab")
        await ui.sees("✗")
        await ui.until(lambda: ui.draft == "/zzz or @zzz")


async def test_a_search_of_the_history_keeps_the_draft(open_ui):
    async with open_ui() as ui:
        ui.press(*"earlier", "ctrl+c", *"draft", "ctrl+r")
        await ui.answer("Earlier prompts", "enter")
        await ui.until(lambda: ui.draft == "earlier")
        ui.press("up")
        await ui.until(lambda: ui.draft == "draft")


async def test_an_answer_that_cannot_be_formatted_is_shown_plain(model, open_ui, monkeypatch):
    monkeypatch.setattr("snowpea.tui.markdown.code_rows", lambda *_: 1 / 0)
    model.script(Reply("```c\nint kept;\n```"))
    async with open_ui() as ui:
        ui.send("go")
        await ui.sees("could not be formatted", "int kept;")


async def test_a_newer_daemons_mode_and_task_state_are_shown(open_ui):
    async with open_ui() as ui:
        status = ui.app.desk.status
        status.mode, status.tasks = "novel", (Task(text="Sow", status="blocked"),)
        ui.app.changed()
        await ui.sees("novel · local", "? Sow")
        ui.press("shift+tab")
        await ui.sees("accept · local")


async def test_an_attachment_goes_with_a_prompt_that_begins_with_a_files_name(sp, model, open_ui):
    (sp.project / "notes.txt").write_text("the pods are empty")
    model.script(Reply("Seen."))
    async with open_ui("--attach", "notes.txt") as ui:
        ui.send("/main.py is missing")
        await ui.sees("Seen.")
    assert b"the pods are empty" in model.requests[-1].body
