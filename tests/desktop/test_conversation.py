import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QApplication

from snowpea.client import transcript
from snowpea.desktop.chat.pictures import Picture, stored_images_in
from snowpea.desktop.chat.steps import CallCard, SubagentCard
from snowpea.desktop.chat.timeline import CARDS
from snowpea.scripted import Call, Reply
from tests.backends.sshd import HAS_SSHD, PASSWORD, running_sshd
from tests.subagents.cast import calls, cast, delegate


def test_an_answer_shows_while_it_streams(sp, ui, hold):
    def stream():
        yield "The **first** part.\n\n"
        hold.wait()
        yield "The second."

    sp.model.script(Reply(stream()))
    ui.type("hello")
    ui.press("Return")
    ui.sees("The first part.", "Working")
    hold.set()
    ui.sees("The first part.\nThe second.")
    ui.loses("Working")


def test_a_call_is_folded_until_it_is_clicked(sp, ui):
    (sp.project / "notes.txt").write_text("shelled\npeas\n")
    sp.model.script(Reply(calls=[Call("read_file", path="notes.txt")]), Reply("Read."))
    ui.turn("read it", "Read.")
    assert "notes.txt" in ui.text and "shelled" not in ui.text
    ui.click(ui.visible(CallCard)[0].head)
    ui.sees("shelled")


def test_an_edit_shows_its_diff_and_undo_takes_it_back(sp, ui):
    sp.model.script(
        Reply(calls=[Call("write_file", path="a.txt", content="pea\n")]), Reply("Made.")
    )
    ui.turn("make it", "Made.")
    ui.sees("1  + pea", "+1")
    ui.click("Undo")
    ui.until(lambda: not (sp.project / "a.txt").exists())
    ui.until(lambda: ui.visible(CallCard)[0].graphicsEffect())
    ui.sees("Undid")
    assert "needs a model" not in ui.text


def test_stop_interrupts_and_gives_a_queued_prompt_back(sp, ui, hold):
    sp.model.script(Reply("never", hold=hold))
    ui.send("slow")
    ui.sees("Working")
    ui.type("and then this")
    (pasted := QMimeData()).setText("long " * 5000)
    ui.prompt.insertFromMimeData(pasted)
    ui.press("Tab")
    ui.sees("Queued")
    ui.click("Stop (Esc)")
    ui.sees("Interrupted.")
    ui.until(lambda: ui.prompt.toPlainText() == "and then this")
    ui.sees("pasted.txt")


def test_a_fork_goes_on_from_the_same_conversation(sp, ui):
    sp.model.script(Reply("Peas are green."), Reply("Still green."))
    ui.turn("colour?", "Peas are green.")
    source = ui.host.session_id
    ui.click("Fork")
    ui.until(lambda: ui.host.session_id != source)
    ui.turn("now?", "Still green.")
    assert "Peas are green." in str(sp.model.requests[-1].body)
    assert "Still green." not in str(sp.resume(source).replayed)


def test_the_pickers_change_mode_model_and_effort(sp, ui):
    pickers = ui.chat.composer.pickers
    ui.pick(pickers.mode, "Plan")
    ui.sees("Plan")
    ui.pick(pickers.effort, "High")
    ui.sees("High")
    ui.click(pickers.model)
    ui.fill("Search, or type any VENDOR:MODEL", "openai:pea-9")
    ui.press("Return")
    ui.until(lambda: "pea-9" in pickers.model.text())
    sp.model.script(Reply("A plan."), Reply("Started."))
    ui.turn("plan it", "A plan.")
    assert sp.model.requests[-1].model == "pea-9"
    ui.click("Accept the plan")
    ui.sees("Started.")
    assert ui.chat.conversation.status.mode == "accept"


def test_a_backend_that_is_refused_keeps_its_form_open(ui):
    ui.pick(ui.chat.composer.pickers.backend, "SSH")
    ui.fill("User", "sam")
    ui.click("Switch")
    ui.sees("`host`")
    assert ui.window.focusWidget().text() == "sam"
    ui.press("Escape")
    ui.sees("Local")


def test_the_ssh_form_logs_in_once_the_host_key_is_approved(sp, ui, require, tmp_path):
    require(HAS_SSHD, "root, and OpenSSH's server")
    with running_sshd(tmp_path / "sshd") as sshd:
        ui.pick(ui.chat.composer.pickers.backend, "SSH")
        typed = {"Host": "127.0.0.1", "User": "root", "Port": sshd.port, "Password": PASSWORD}
        for name, value in (typed | {"Folder there": sshd.cwd}).items():
            ui.fill(name, str(value))
        ui.click("Switch")
        ui.sees("Undo", "SSH")
        ui.send("!hostname")
        ui.click("Allow once")
        ui.sees(sshd.hostname)
        ui.pick(ui.chat.composer.pickers.backend, "Local")
        ui.sees("Local")


@pytest.mark.parametrize(
    ("typed", "offered", "completed"),
    [("/und", "/undo", "/undo "), ("see @pdl", "my pod list.md", 'see @"my pod list.md" ')],
)
def test_tab_completes_commands_and_files(sp, ui, typed, offered, completed):
    (sp.project / "my pod list.md").touch()
    ui.type(typed)
    ui.sees(offered)
    ui.press("Tab")
    assert ui.prompt.toPlainText() == completed


def test_dropped_files_and_pasted_images_reach_the_model(sp, ui):
    (file := sp.user_home / "log & notes.txt").write_text("the pods are empty")
    (dropped := QMimeData()).setUrls([QUrl.fromLocalFile(str(file))])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    ui.chat.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, *keys))
    (image := QImage(8, 8, QImage.Format.Format_RGB32)).fill(0x277A42)
    QApplication.clipboard().setImage(image)
    ui.press("V", Qt.KeyboardModifier.ControlModifier)
    QApplication.clipboard().clear()
    ui.sees("pasted.png")
    sp.model.script(Reply("Seen."))
    ui.turn("look", "Seen.")
    sent = str(sp.model.requests[-1].body)
    assert "the pods are empty" in sent and "data:image/png;base64," in sent
    ui.sees("Attached: log & notes.txt, pasted.png")
    [picture] = ui.visible(Picture)
    ui.until(lambda: not picture.image.isNull())
    assert picture.image.pixel(0, 0) == 0xFF277A42


def test_a_call_previews_only_images_among_the_sessions_attachments(sp, ui):
    (folder := sp.home / "attachments" / ui.host.session_id).mkdir(parents=True)
    (image := QImage(3000, 1500, QImage.Format.Format_RGB32)).fill(0x277A42)
    image.save(str(shown := folder / "0123abcd-screenshot.png"))
    (drawing := folder / "0123abcd-drawing.png").write_text('<svg width="9" height="9"/>')
    image.save(str(elsewhere := sp.project / "0123abcd-other.png"))
    ui.send(f"!echo Saved as {drawing} {shown} {elsewhere}")
    refused, picture = ui.until(lambda: ui.visible(Picture))
    ui.until(lambda: picture.image.width() == 328)
    assert refused.image.isNull()
    assert stored_images_in(f"{folder}/0123abcd-/../../x.png") == []


def test_a_prompt_that_is_refused_comes_back_with_its_attachment(sp, ui):
    (file := sp.project / "blob.bin").write_bytes(b"\0\1")
    (dropped := QMimeData()).setUrls([QUrl.fromLocalFile(str(file))])
    ui.prompt.insertFromMimeData(dropped)
    ui.send("what is this?")
    ui.sees("cannot attach blob.bin")
    assert ui.prompt.toPlainText() == "what is this?"
    assert ui.chat.conversation.is_empty  # so leaving it would save nothing
    ui.click("blob.bin")
    sp.model.script(Reply("Nothing."))
    ui.click("Send (Enter)")
    ui.sees("Nothing.")
    assert "cannot attach" not in ui.text


def test_a_typed_command_shows_its_output_and_up_recalls_it(ui):
    ui.turn("!echo $((6000 * 7000))", "42000000")
    ui.press("Up")
    assert ui.prompt.toPlainText() == "!echo $((6000 * 7000))"


def test_subagents_show_as_a_tree_and_open_their_sessions(sp, ui):
    touch = calls("shell", command="touch made")
    cast(sp.model, go=[delegate("survey")], survey=[delegate("dig")], dig=[touch])
    ui.send("go")
    ui.sees("survey", "dig", "Allow shell?", 'The subagent "dig" asks')
    ui.click("Allow once")
    ui.sees("go is done")
    assert "survey is done" not in ui.text
    ui.click(ui.visible(SubagentCard)[0].head)
    ui.sees("survey is done")
    ui.click("Open its session")
    ui.loses("go is done")
    ui.sees("survey is done")
    ui.click("Back to the parent session")
    ui.sees("go is done")


def test_every_kind_of_entry_has_a_card():
    exported = (getattr(transcript, name) for name in transcript.__all__)
    kinds = {each for each in exported if issubclass(each, transcript.Entry)}
    assert kinds - {transcript.Entry} == CARDS.keys()
