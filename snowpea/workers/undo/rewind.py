"""/undo, /redo and /diff."""

import msgspec

from snowpea.config.text import one_line
from snowpea.rpc.asking import Option, Question
from snowpea.rpc.errors import RpcError
from snowpea.rpc.events import FilesChanged, TurnRedone, TurnUndone
from snowpea.rpc.pipe import Commit, PastTurn, Rewind
from snowpea.workers.state import SessionState
from snowpea.workers.undo.changes import Changes, combined, unescape
from snowpea.workers.undo.restore import diff, restore

MAX_LISTED = 30

_ALL, _OWN, _CANCEL = "All of them", "Only the file tools' edits", "Cancel"


async def rewind(state: SessionState, job: Rewind) -> str:
    """Returns the report for the user."""
    site = state.sites.name
    records = [_records_of(turn) for turn in job.turns]
    changes = [_changes_on(site, each) for each in records]
    state.sites.leave_if_stale(state)
    if any(each.files for each in changes):
        await state.sites.enter(state)
        if state.sites.name != site:
            raise RpcError("invalid_params", "the backend changed meanwhile; try again")
    if job.action.startswith("diff"):
        nothing = (
            "No file has changed." if job.action == "diff all" else "The last turn changed no file."
        )
        patch = await diff(state.workspace, changes) or nothing
        return "\n".join([patch.rstrip("\n"), *combined(changes).uncaptured])
    if not job.turns:
        raise RpcError("not_found", f"there is nothing to {job.action}")
    [turn], forward = job.turns, job.action == "redo"
    if not changes[0].files and (others := _other_sites(site, records[0])):
        raise RpcError(
            "invalid_params",
            f"that turn changed files on {others}; switch back with /backend to {job.action} it",
        )
    choice = await _which_changes(state, changes[0]) if turn.shared else _ALL
    if choice == _CANCEL:
        return "Nothing was changed."
    await state.link.request(Commit())
    restored = await restore(
        state.workspace, changes[0], forward=forward, skip_commands=choice == _OWN
    )
    state.emit(TurnRedone(turn.id) if forward else TurnUndone(turn.id, turn.seq))
    return "\n".join(
        [
            f"{'Redid' if forward else 'Undid'}: {one_line(turn.prompt, 80)}",
            *_listed(
                [f"  {'reapplied' if forward else 'reverted'} {path}" for path in restored.done]
            ),
            *_listed([f"  left {path}: {reason}" for path, reason in restored.kept]),
            *changes[0].uncaptured,
        ]
    )


def _records_of(turn: PastTurn) -> list[FilesChanged]:
    """Each backend's whole record supersedes its parts. A worker that died left only those."""
    wholes: list[FilesChanged] = []
    parts: list[FilesChanged] = []
    for payload in turn.files:
        record = msgspec.json.decode(payload, type=FilesChanged)
        if record.whole:
            wholes.append(record)
        parts = [] if record.whole else [*parts, record]
    return wholes + parts


def _changes_on(site: str, records: list[FilesChanged]) -> Changes:
    parts = [_decoded(record) for record in records if record.site == site]
    if others := _other_sites(site, records):
        parts.append(Changes([], [f"Changes on {others} are left out."]))
    return combined(parts)


def _other_sites(site: str, records: list[FilesChanged]) -> str:
    others = (each.site for each in records if each.site != site and _decoded(each).files)
    return " and ".join(other or "local" for other in dict.fromkeys(others))


def _decoded(record: FilesChanged) -> Changes:
    return msgspec.json.decode(record.changes, type=Changes)


async def _which_changes(state: SessionState, changes: Changes) -> str:
    doubtful = [f"  {unescape(change.path)}" for change in changes.files if change.by_command]
    if not doubtful:
        return _ALL
    text = "Another session was working here too, and these changes may be its own:"
    question = Question(
        state.safe("\n".join([text, *_listed(doubtful), "Which changes should be restored?"])),
        header="Shared directory",
        options=(Option(_OWN), Option(_ALL), Option(_CANCEL)),
        allow_other=False,
    )
    answers = await state.ask([question])
    return next(
        (label for label in (_CANCEL, _ALL) if answers and label in answers[0].selected), _OWN
    )


def _listed(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED
    return [*lines[:MAX_LISTED], f"  and {more} more"] if more > 0 else lines
