"""What a sent line does. A few commands are the UI's own; the daemon has the rest."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable

from textual.strip import Strip

from snowpea.client.connection import DaemonError
from snowpea.client.transcript import Answer
from snowpea.client.ui.conversation import is_for_model
from snowpea.rpc.methods import sessions
from snowpea.rpc.methods.catalog import CommandRow, RunCommand
from snowpea.tui.desk import Desk
from snowpea.tui.dialogs import Dialog
from snowpea.tui.lines import BLANK, CODE, item, pad
from snowpea.tui.menu import Choice

KEYS = {
    "Enter": "Send. During a turn, steer it.",
    "Tab": "Complete. During a turn, queue the prompt.",
    "Ctrl+J": "New line; so are Shift+Enter, and Enter after a backslash.",
    "Esc": "Interrupt the turn.",
    "Ctrl+C": "Clear the prompt, or interrupt. Twice, or Ctrl+D, leaves.",
    "Shift+Tab": "Next mode: accept, plan, auto.",
    "Ctrl+Y": "Accept a plan, and leave plan mode.",
    "↑ ↓ Ctrl+R": "Earlier prompts, and a search of them.",
    "Ctrl+G": "Write the prompt in $EDITOR.",
    "Ctrl+S": "Sessions.",
    "Ctrl+O": "Unfold calls and reasoning. A click unfolds one.",
    "Ctrl+T": "Fold the task list.",
    "PgUp PgDn": "Scroll, as does the wheel. Ctrl+End returns.",
    "Drag": "Select and copy.",
    "!COMMAND": "Run it in the shell; the model sees the output.",
}
NAME_COLUMN = 14

_COMMAND = re.compile(r"/(\w+)(?:\s+(.*))?\Z", re.DOTALL)


async def send(desk: Desk, text: str, *, steer: bool) -> None:
    if own := _own(text):
        return await own[0](desk, own[1])
    if desk.gone:
        raise desk.gone
    assert desk.conversation  # jobs begin once there is one
    if not is_for_model(text):
        return await desk.conversation.send(text, steer=steer)
    if not await desk.gets_a_model():
        return desk.window.give_back(text)
    attachments = [sessions.Attachment(path=_absolute(path)) for path in desk.attachments]
    await desk.conversation.send(text, attachments, steer=steer)
    desk.attachments.clear()


def leaves(text: str) -> bool:
    return (own := _own(text)) is not None and own[0] is leave


def command_rows(desk: Desk) -> list[CommandRow]:
    own = [CommandRow(name, run.__doc__ or "", {}) for name, run in _OWN.items()]
    return own + [row for row in desk.commands if row.name not in _OWN]


async def new(desk: Desk, _: str) -> None:
    """Start a new session. This one stays saved, and its turn goes on."""
    await desk.create()


async def clear(desk: Desk, _: str) -> None:
    """Stop this session, which stays saved, and start an empty one."""
    if desk.status.running and not desk.gone:
        await desk.client.call(sessions.Interrupt(desk.session_id))
    await desk.create()


async def resume(desk: Desk, session_id: str) -> None:
    """Switch to a live or saved session."""
    from snowpea.tui.picker import pick_session

    await (desk.resume(session_id) if session_id else pick_session(desk))


async def attach(desk: Desk, typed: str) -> None:
    """Send an image or a text file with the next prompt; alone, drop them."""
    if not typed:
        desk.attachments.clear()
        return desk.say("Nothing is attached. /attach PATH adds a file.")
    desk.attachments += _files(desk.page.workdir, typed)
    desk.window.changed()


async def copy(desk: Desk, _: str) -> None:
    """Copy the last answer, as Markdown."""
    answers = (each for each in reversed(desk.page.transcript.entries) if isinstance(each, Answer))
    if answer := next(answers, None):
        return desk.window.copy(answer.text)
    desk.say("There is no answer to copy yet.")


async def voice(desk: Desk, switch: str) -> None:
    """Talk: Enter records, Enter again sends, and answers are spoken. Takes on or off."""
    await desk.voice.converse(_switched(switch, desk.voice.is_conversing))


async def rec(desk: Desk, _: str) -> None:
    """Record until Enter, and put the words into the prompt."""
    await desk.voice.toggle_recording()


async def tts(desk: Desk, switch: str) -> None:
    """Have answers spoken. Takes on or off."""
    await desk.voice.read_aloud(_switched(switch, await desk.voice.speaks()))


async def setup(desk: Desk, _: str) -> None:
    """Choose the vendor and the model."""
    await desk.set_up()


async def model(desk: Desk, reference: str) -> None:
    """Choose this session's model: a profile, or VENDOR:MODEL."""
    from snowpea.tui.picker import pick_model

    if chosen := reference or await pick_model(desk):
        await desk.client.call(RunCommand(desk.session_id, "model", chosen))


async def show_help(desk: Desk, _: str) -> None:
    """List the keys and the commands."""

    def body(width: int) -> list[Strip]:
        rows = []
        for key, text in KEYS.items():
            rows += item((pad(key, NAME_COLUMN), CODE), text, width=width)
        rows.append(BLANK)
        for each in sorted(command_rows(desk), key=lambda each: each.name):
            usage = each.args_schema.get("description")
            text = f"{usage}\n{each.summary}" if usage else each.summary
            rows += item((pad(f"/{each.name} ", NAME_COLUMN), CODE), text, width=width)
        return rows

    await desk.dialogs.ask_alone(Dialog("Keys and commands", body=body))


async def leave(desk: Desk, _: str = "") -> None:
    """Leave. A turn can go on without the UI."""
    session_id, goes_on = desk.session_id, desk.status.running and desk.client.state == "connected"
    if goes_on:
        choices = [
            Choice("leave", "Leave it running", key="l"),
            Choice("stop", "Stop it, and leave", key="s"),
        ]
        picked = await desk.dialogs.ask_alone(Dialog("A turn is running", choices, escape="stays"))
        if picked is None:
            return
        if not (goes_on := picked == "leave"):
            await desk.client.call(sessions.Interrupt(session_id))
    farewell = f"{'The turn goes on. ' * goes_on}To come back: snowpea, then /resume {session_id}"
    is_kept = desk.page.transcript.entries and not desk.gone
    await desk.leave()
    desk.window.close(farewell if is_kept else "")


Command = Callable[[Desk, str], Awaitable[None]]

_OWN: dict[str, Command] = {
    "new": new,
    "clear": clear,
    "resume": resume,
    "sessions": resume,
    "attach": attach,
    "copy": copy,
    "voice": voice,
    "rec": rec,
    "tts": tts,
    "model": model,
    "setup": setup,
    "help": show_help,
    "exit": leave,
    "quit": leave,
}


def _own(text: str) -> tuple[Command, str] | None:
    found = _COMMAND.match(text)
    return (_OWN[found[1].lower()], found[2] or "") if found and found[1].lower() in _OWN else None


def _switched(word: str, is_on: bool) -> bool:
    if (wanted := {"": not is_on, "on": True, "off": False}.get(word.lower())) is None:
        raise DaemonError("invalid_params", "it takes on, off or nothing")
    return wanted


def _absolute(path: str, workdir: str = "") -> str:
    return os.path.abspath(os.path.join(workdir, os.path.expanduser(path)))


def _files(workdir: str, typed: str) -> list[str]:
    """One path as it stands, or several as a shell would read them, as when files are dropped."""
    try:
        names = [typed] if os.path.isfile(_absolute(typed, workdir)) else shlex.split(typed)
    except ValueError:
        names = [typed]
    paths = [_absolute(name.removeprefix("@"), workdir) for name in names]
    for path in paths:
        if not os.path.isfile(path):
            raise DaemonError("not_found", f"there is no file {path}")
    return paths
