"""What is not captured is left alone and named, and recording never fails a turn."""

import os

import pytest
import trio

from snowpea.rpc.backend import MAX_READ_BYTES
from snowpea.workers.backends.local import LocalBackend
from snowpea.workers.permissions.access import Access
from snowpea.workers.tools.shell import Shell
from snowpea.workers.undo import shell, snapshot, survey
from snowpea.workers.undo.changes import combined
from snowpea.workers.undo.recorder import Recorder
from snowpea.workers.undo.recording import UNFINISHED
from tests.undo.project import call, tree, write

IGNORING = {".gitignore": ".env\n/data/\ncache/\n", ".env": "A=1", "data/set": "rows", "a": "old"}


def test_a_turn_that_only_reads_records_nothing(project):
    assert project.turn("echo hi", "ls | wc -l", Access()) is None
    assert not project.home.exists()


def test_caches_that_come_and_change_are_not_worth_a_word(anywhere):
    anywhere.start_with(
        {**IGNORING, "cache/old": "", "build": "mkdir -p d/cache; date > cache/old"}
    )
    assert anywhere.turn("sh build") is None


@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("echo B=2 >> .e*v", "(ignored): .env."),
        ("rm -r dat?", "(ignored): data."),
        ("echo more >> data/set", "(ignored): data/set."),
        ("echo new > ~/notes", "(outside the project): {}/notes."),
    ],
)
def test_changes_beyond_the_snapshot_are_named(anywhere, command, note):
    anywhere.start_with(IGNORING)
    changes = anywhere.turn(command)
    assert changes.files == []
    assert changes.uncaptured == [f"Not captured {note.format(anywhere.outside)}"]


def test_a_file_that_stops_being_ignored_does_not_pass_for_new(anywhere):
    anywhere.start_with(IGNORING)
    assert len(anywhere.round_trip("rm .gitignore").files) == 1


def test_a_file_that_starts_being_ignored_is_still_captured(anywhere):
    anywhere.start_with(IGNORING)
    anywhere.sh("echo old > untracked")
    assert len(anywhere.round_trip("echo untracked | tee -a .gitignore untracked").files) == 2


@pytest.mark.parametrize("command", ["mv data backup", "mkdir backup; mv data/* backup"])
def test_the_only_copy_of_a_moved_file_is_not_removed(anywhere, command):
    anywhere.start_with(IGNORING)
    changes = anywhere.turn(command)
    assert anywhere.undo(changes).kept == []
    assert (anywhere.root / "backup/set").read_text() == "rows"
    assert "backup/set" in changes.uncaptured[0]


def test_hidden_paths_and_the_home_are_never_saved_or_named(anywhere):
    anywhere.home = anywhere.root / "home"
    anywhere.hidden = lambda path: path.endswith("secret")
    anywhere.start_with({"secret": "password", "home/token": "password"})
    assert anywhere.turn("echo password | tee -a secret home/token", write("secret", "")) is None
    saved = [path for path in anywhere.store.rglob("*") if path.is_file()]
    assert not any(b"password" in path.read_bytes() for path in saved)


def test_a_file_that_stops_being_hidden_does_not_pass_for_new(anywhere):
    anywhere.hidden = lambda path: path.endswith("secret")
    anywhere.sh("echo password > secret")

    def reveal(workspace):
        workspace.hidden = lambda path: False

    assert anywhere.turn("touch -c nothing", reveal) is None


def test_large_and_special_files_are_named_only_when_they_change(anywhere):
    anywhere.start_with({"a": "old"})
    anywhere.sh(f"truncate -s {MAX_READ_BYTES} large still; mkfifo pipe")
    changes = anywhere.turn("echo >> large; echo new > a")
    assert anywhere.undo(changes).done == ["a"]
    assert [note.rpartition(": ")[2] for note in changes.uncaptured] == ["large."]


def test_the_largest_files_are_left_out_past_the_size_limit(project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_SAVED_BYTES", 50)
    project.start_with({"large": "x" * 100, "small": "x"})
    changes = project.turn("rm large small")
    assert project.undo(changes).done == ["small"]
    assert changes.uncaptured[0].endswith(": large.")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (shell, "SNAPSHOT_SEC"),
        (shell, "COMPARISON_SEC"),
        (survey, "MAX_PATHS"),
        (snapshot, "MAX_CHANGED_PATHS"),
    ],
)
def test_past_a_limit_only_file_tools_are_undone(indexed, monkeypatch, module, limit):
    indexed.start_with({"a": "old", "b": "old"})
    indexed.sh("touch untracked")
    monkeypatch.setattr(module, limit, 0)
    changes = indexed.turn("echo new > a", write("b", "new"))
    assert indexed.undo(changes).done == ["b"]
    assert [note.partition(":")[0] for note in changes.uncaptured] == [
        "Shell changes were not captured"
    ]


def test_a_background_command_is_named_in_its_own_turn_alone(project):
    async def two_turns(workspace):
        notes = []
        for tool in (Shell("touch a; sleep 60", background=True), Shell("touch b")):
            recorder = Recorder(workspace, str(project.root))
            await call(workspace, recorder, tool)
            notes.append((await recorder.finish()).uncaptured)
        return notes

    (note,), later = project.run(two_turns)
    assert "background" in note and "p1" in note
    assert later == []


def test_a_store_that_cannot_be_made_does_not_fail_the_turn(project):
    project.home.write_text("not a folder")
    changes = project.turn(write("a", "new"), "touch b")
    assert sorted(tree(project.root)) == ["a", "b"]
    assert changes.uncaptured == ["Some changes were not captured: Not a directory."]


def test_an_interrupted_turn_keeps_what_its_last_call_did(indexed):
    indexed.start_with({"a": "old", "b": "old"})
    first = tree(indexed.root)

    async def interrupted(workspace):
        recorder = Recorder(workspace, str(indexed.root))
        with trio.CancelScope() as turn:
            await call(workspace, recorder, Shell("echo new > a"))
            await recorder.before(Access(writes=(str(indexed.root / "b"),)))
            (indexed.root / "b").write_text("new")
            turn.cancel()
            return await recorder.finish()

    indexed.undo(indexed.run(interrupted))
    assert tree(indexed.root) == first


def test_the_records_of_a_turn_that_never_finished_undo_its_file_tools(project):
    project.start_with({"a": "old"})

    async def unfinished(workspace):
        recorder = Recorder(workspace, str(project.root))
        tools = (write("a", "1"), Shell("touch b"), write("a", "2"), write("d/new", "3"))
        return [record for tool in tools for record in await call(workspace, recorder, tool)]

    changes = combined(project.run(unfinished))
    assert changes.uncaptured == [UNFINISHED]
    project.undo(changes)
    assert {name: content for name, (_, content) in tree(project.root).items()} == {
        "a": b"old",
        "b": b"",
    }


@pytest.mark.parametrize("finishes", [True, False])
def test_subagents_calls_may_overlap_on_one_path_and_with_the_first_command(project, finishes):
    project.start_with({"a": "old"})
    file = project.root / "a"
    edit = Access(writes=(str(file),))

    async def overlapping(workspace):
        recorder = Recorder(workspace, str(project.root))
        parts = [await recorder.before(edit, by_child=True)]
        file.write_text("first")
        parts.append(await recorder.before(edit, by_child=True))
        parts += await call(workspace, recorder, Shell("touch b"))
        parts.append(await recorder.after(edit, by_child=True))
        file.write_text("second")
        parts.append(await recorder.after(edit, by_child=True))
        return await recorder.finish() if finishes else combined(filter(None, parts))

    project.undo(project.run(overlapping))
    assert file.read_text() == "old"


def test_the_store_is_private_and_a_linked_copy_of_it_never_changes(indexed):
    indexed.start_with({"a": "old"})
    indexed.turn("echo 1 > a")
    indexed.sh(f"cp -al {indexed.store} ../fork")
    fork = tree(indexed.outside / "fork")
    indexed.round_trip("echo 2 > a")
    assert tree(indexed.outside / "fork") == fork
    assert indexed.store.stat().st_mode & 0o777 == 0o700
    assert not list(indexed.store.rglob("scratch"))


def test_settled_files_are_read_once_in_a_session(project, monkeypatch):
    monkeypatch.setattr("snowpea.workers.backends.local.COARSEST_TIMESTAMP_SEC", 0)
    project.start_with({"settled": "old", "a": "old"})
    project.turn("echo 1 > a")
    read, names = LocalBackend.read, []

    async def counted(backend, path, *bounds):
        names.append(os.path.basename(path))
        return await read(backend, path, *bounds)

    monkeypatch.setattr(LocalBackend, "read", counted)
    project.round_trip("echo 22 > a")
    assert "a" in names and "settled" not in names
    project.round_trip("rm settled")
