"""Properties of the conversation fold, the event log and the pipe's framing."""

import contextlib
import json

import apsw
import msgspec
from hypothesis import given
from hypothesis import strategies as st

from snowpea.rpc.events import (
    CHECKPOINT,
    MessageDelta,
    MessageReset,
    MessageUser,
    ToolCalled,
    ToolResult,
    TurnRedone,
    TurnStarted,
    TurnUndone,
)
from snowpea.rpc.link import pack, unpack
from snowpea.rpc.pipe import Emit
from snowpea.rpc.wire import without_lone_surrogates
from snowpea.supervisor.sessions.journal import Journal
from snowpea.supervisor.store import events, timeline
from snowpea.supervisor.store.schema import migration
from snowpea.workers.context.history import History
from snowpea.workers.conversation import AssistantMessage, ToolCall, ToolMessage
from snowpea.workers.records import Replied


@st.composite
def turns_cut_off_anywhere(draw):
    log = []
    for turn in range(draw(st.integers(1, 4))):
        whole = []
        for reply in range(draw(st.integers(0, 3))):
            whole += [MessageDelta("lost"), MessageReset("", 1, 0)] * draw(st.integers(0, 1))
            whole += map(MessageDelta, draw(st.lists(st.text(min_size=1), max_size=2)))
            ids = [f"c{turn}.{reply}.{call}" for call in range(draw(st.integers(0, 3)))]
            whole.append(Replied("v", [ToolCall(each, "", "tool", "{}") for each in ids]))
            for each in draw(st.permutations(ids)):
                whole += [ToolCalled(each, "tool", {}), ToolResult(each, "tool", True, each, None)]
        log += [MessageUser("go"), *whole[: draw(st.integers(0, len(whole)))]]
    return [*log, MessageUser("last")]


@given(turns_cut_off_anywhere())
def test_history_only_grows_pairs_every_call_and_replays_the_same(log):
    live, replayed = History(""), History("")
    for event in log:
        before = list(live.messages)
        live.apply(event)
        replayed.replay(event.kind, msgspec.json.encode(event))
        assert live.messages[: len(before)] == before
    assert replayed.messages == live.messages
    owed = []
    for message in live.messages:
        if isinstance(message, ToolMessage):
            assert message.call == owed.pop(0)
            assert message.ok == (message.text == message.call.id)
        else:
            assert not owed
            owed = list(message.calls) if isinstance(message, AssistantMessage) else []


class ImmediateDatabase:
    """Real SQLite, with no thread between a write and its commit."""

    def __init__(self):
        self.connection = apsw.Connection(":memory:")
        self.connection.execute(migration(1))

    def write(self, statement, *arguments):
        statement(self.connection, *arguments)

    def after_commit(self, action, size, is_urgent):
        action()


def spelled_out(stored):
    """Each character of a delta, and each other event."""
    return [
        item
        for event in stored
        for item in (
            json.loads(event.payload)["text"] if event.kind == MessageDelta.kind else [event]
        )
    ]


@given(st.lists(st.text(min_size=1) | st.just("long " * 60) | st.none(), max_size=30))
def test_replay_from_any_seq_that_was_seen_gives_exactly_the_rest(texts):
    database, seen = ImmediateDatabase(), []
    journal = Journal(database, 1, "s", 0, 0)
    journal.followers.add(type("Follower", (), {"offer": staticmethod(seen.append)})())
    for text in texts:
        event = MessageUser("other") if text is None else MessageDelta(text)
        journal.append(event.kind, msgspec.json.encode(event), len(text or ""))
    for index, event in enumerate(seen):
        rest = events.after(database.connection, 1, event.seq).events
        assert spelled_out(rest) == spelled_out(seen[index + 1 :])


@given(st.lists(st.builds(Emit, st.text(), st.binary(), st.integers(0, 99))), st.integers(1, 40))
def test_frames_survive_any_cut(frames, piece):
    data, buffer, received = b"".join(map(pack, frames)), bytearray(), []
    for start in range(0, len(data), piece):
        buffer += data[start : start + piece]
        received += unpack(buffer)
    assert (received, buffer) == (frames, b"")


@given(st.binary(max_size=60))
def test_junk_in_a_frame_is_a_decode_error(junk):
    buffer = bytearray(len(junk).to_bytes(4, "big") + junk)
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
        assert len(list(unpack(buffer))) == 1


@given(st.text(st.sampled_from("\\ud8c3a\ud83d\ude00\U0001f600")))
def test_lone_surrogates_become_replacement_characters(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert msgspec.json.decode(without_lone_surrogates(json.dumps(text).encode())) == expected


@given(
    st.lists(st.sampled_from(["prompt", "prompt", "undo", "undo", "redo", "compact"]), max_size=25)
)
def test_undo_and_redo_act_as_two_stacks(actions):
    database = ImmediateDatabase()
    journal, connection = Journal(database, 1, "s", 0, 0), database.connection
    done, undone = [], []  # each turn, with whether a checkpoint followed it
    for number, action in enumerate(actions):
        journal.emit(TurnStarted(f"t{number}", action, False))
        if action == "prompt":
            journal.emit(MessageUser(f"t{number}"))
            done, undone = [*done, (f"t{number}", False)], []
        elif action == "compact" and done:
            journal.append(CHECKPOINT, b"{}")
            done[-1], undone = (done[-1][0], True), []
        elif action != "compact":
            source, target = (done, undone) if action == "undo" else (undone, done)
            turns = timeline.turns_for(connection, 1, action)
            assert [turn.id for turn in turns] == [turn for turn, _ in source[-1:]]
            for turn in turns:
                journal.emit(
                    TurnUndone(turn.id, turn.seq) if action == "undo" else TurnRedone(turn.id)
                )
                target.append(source.pop())
        expected = []
        for turn, compacted in done:
            expected = [CHECKPOINT] if compacted else [*expected, turn]
        assert expected == [
            json.loads(event.payload).get("text", event.kind)
            for span in timeline.spans_in_effect(connection, 1)
            for event in events.conversation(connection, 1, *span).events
        ]
