"""The npm package, as packed, against the real daemon."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from snowpea.scripted import Call, Reply
from tests.harness import PATIENCE
from tests.subagents.cast import calls, cast, delegate

ROOT = Path(__file__).parents[2]
MODULES = ROOT / "sdk/node_modules"
PRELUDE = """
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { connect, ConnectionLost, DaemonError } from "snowpea-sdk";
import { relayedHome, seeded } from "./flaky_relay.mjs";
const client = await connect();
const textOf = (events) =>
  events.filter((each) => each.kind === "message.delta").map((each) => each.payload.text).join("");
async function all(turn, each = () => {}) {
  const events = [];
  for await (const event of turn) { events.push(event); await each(event); }
  return events;
}
const others = (events) => events.filter((each) => each.kind !== "message.delta");
const rowOf = async ({ id }) => (await client.call("session.list", { sessionId: id })).sessions[0];
const kill = async () => process.kill((await client.call("system.info", {})).pid, "SIGKILL");
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder in which the tarball and what it declares can be imported, and nothing else."""
    if not (MODULES / "ws").exists():
        return None
    folder = tmp_path_factory.mktemp("npm")
    source = shutil.copytree(
        ROOT / "sdk", folder / "sdk", ignore=lambda *_: ["node_modules", "dist"]
    )
    (source / "node_modules").symlink_to(MODULES)
    options = ["--offline", "--silent", "--no-update-notifier", f"--cache={folder}/cache"]
    subprocess.run(["npm", "pack", *options], cwd=source, check=True, capture_output=True)
    modules = folder / "app/node_modules"
    with tarfile.open(next(source.glob("*.tgz"))) as tarball:
        tarball.extractall(modules, filter="data")
    package = (modules / "package").rename(modules / "snowpea-sdk")
    for name in json.loads((package / "package.json").read_text())["dependencies"]:
        (modules / name).symlink_to(MODULES / name)
    shutil.copy(Path(__file__).with_name("flaky_relay.mjs"), modules.parent)
    return modules.parent


@pytest.fixture
def node(sp, installed, require):
    require(installed, "`npm install` in sdk/")

    def run(script, whole_file=None, *options):
        path = installed / (whole_file or "script.mjs")
        path.write_text(script if whole_file else f"{PRELUDE}{script}\nclient.close();")
        command = [shutil.which("node"), *options, path]
        done = subprocess.run(
            command, cwd=sp.project, env=sp.env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def example(page):
    return re.search(r"```js\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_examples_in_the_manual_run(node, sp, model):
    model.respond = lambda _: Reply(["It grows ", "peas."])
    done = node(example("typescript.md"), "ask.mjs")
    assert (done.stdout, done.stderr) == ("It grows peas.", "")
    assert len(example("typescript.md").splitlines()) <= 10
    (sp.user_home / ".snowpea").symlink_to(sp.home)
    done = node(example("clients.md"), "ask.cjs", "--experimental-websocket")
    assert done.stdout == "It grows peas."
    assert len(example("clients.md").splitlines()) <= 10


def test_the_packed_types_catch_mistakes(installed, require):
    require(installed, "`npm install` in sdk/")
    mistakes = """
        // @ts-expect-error
        await client.call("session.nothing", {});
        // @ts-expect-error
        await client.create({ mode: "careless" });
        // @ts-expect-error
        for await (const event of session.events()) event.payload.text;
    """
    (installed / "typed.mts").write_text(example("typescript.md") + mistakes)
    options = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node", "--typeRoots"]
    command = [MODULES / ".bin/tsc", *options, MODULES / "@types", "typed.mts"]
    done = subprocess.run(command, cwd=installed, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_handlers_answer_and_one_that_throws_denies(node, sp, model):
    question = {"question": "Which?", "options": [{"label": "a"}, {"label": "b"}]}
    touches = [Call("shell", command="touch yes"), Call("shell", command="touch no")]
    model.script(Reply(calls=[*touches, Call("ask_user", questions=[question])]), Reply("done"))
    done = node("""
        const session = await client.create({
          onApproval({ args }) {
            if (args.command === "touch no") throw new Error("mine");
            return { decision: "allow" };
          },
          onQuestion: async () => ({ answers: [{ selected: ["b"] }] }),
        });
        assert.equal((await all(session.turn("go"))).at(-1).payload.reason, "complete");
    """)
    assert [path.name for path in sp.project.iterdir()] == ["yes"]
    assert "so it is declined: Error: mine" in done.stderr
    assert "b" in model.requests[-1].tool_results[-1]


def test_an_abort_interrupts_the_turn(node, model):
    model.script(Reply(calls=[Call("shell", command="sleep 300")]))
    node("""
        const session = await client.create({ mode: "auto" });
        const stop = new AbortController();
        const turn = session.turn("go", { signal: stop.signal });
        const each = (event) => event.kind === "tool.call" && stop.abort(new Error("enough"));
        await assert.rejects(all(turn, each), /enough/);
        for await (const { kind, payload } of session.events()) {
          if (kind === "turn.done") { assert.equal(payload.reason, "interrupted"); break; }
        }
        await assert.rejects(client.call("system.info", {}, { signal: stop.signal }), /enough/);
    """)


@pytest.mark.parametrize(
    "going", ["await kill()", 'execFileSync("snowpea", ["daemon", "restart"])']
)
def test_no_event_is_lost_or_repeated_across_a_restart(node, model, going):
    def stalling():
        yield from ("one ", "two ")
        model.closing.wait()

    model.script(Reply(stalling()), Reply(["three ", "four"]))
    node(f"""
        const session = await client.create();
        const first = await all(session.turn("go"), async (event) => {{
          if (event.payload.text?.endsWith("two ")) {going};
        }});
        assert.equal(first.at(-1).payload.reason, "interrupted");
        const seen = [...first, ...(await all(session.turn("again")))];
        const {{ events }} = await client.call("session.history", {{ sessionId: session.id }});
        assert.deepEqual(others(seen), others(events));
        assert.equal(textOf(seen), "one two three four");
    """)


def test_a_stopped_daemon_is_waited_for_and_not_started(node, sp, model):
    model.script(Reply("back"))
    node("""
        const session = await client.create();
        const left = await client.create();
        const stopped = new Promise((go) => client.on("state", (is) => is === "stopped" && go()));
        execFileSync("snowpea", ["daemon", "stop"]);
        await stopped;
        const aborted = session.turn("never", { signal: AbortSignal.timeout(10) });
        await assert.rejects(all(aborted), { name: "TimeoutError" });
        await left.leave();
        const turn = all(session.turn("go"));
        assert.throws(() => execFileSync("snowpea", ["daemon", "status", "--check"]));
        execFileSync("snowpea", ["daemon", "start"]);
        assert.equal(textOf(await turn), "back");
    """)


def test_a_slow_reader_catches_up_from_the_log(node, model):
    model.script(*[Reply(calls=[Call("list_dir")] * 100)] * 22, Reply("end"))
    node("""
        const session = await client.create();
        const ended = new Promise((go) =>
          client.on("session.event", (event) => event.kind === "turn.done" && go()));
        const events = await all(session.turn("go"), () => ended);
        assert.equal(events.filter((each) => each.kind === "tool.result").length, 2200);
        assert.equal(textOf(events), "end");
    """)


def test_a_few_large_events_stay_in_the_log_too(node, model):
    model.script(Reply(["pea " * 2**17] * 18))
    node("""
        const session = await client.create();
        const ended = new Promise((go) =>
          client.on("session.event", (event) => event.kind === "turn.done" && go()));
        const { connection } = client, { call } = connection, methods = [];
        connection.call = (...given) => (methods.push(given[0]), call.apply(connection, given));
        assert.equal(textOf(await all(session.turn("go"), () => ended)).length, 9 * 2 ** 20);
        assert.ok(methods.includes("session.resume"));
    """)


def test_a_session_that_another_client_closed_takes_the_next_prompt(node, model):
    model.script(Reply("first"), Reply("second"))
    node("""
        const session = await client.create();
        await all(session.turn("go"));
        await client.call("session.close", { sessionId: session.id });
        assert.equal(textOf(await all(session.turn("go"))), "second");
    """)


def test_failures_name_their_cause(node, sp):
    node("""
        await assert.rejects(client.resume({ sessionId: "s-0" }), { code: "not_found" });
        const elsewhere = { home: process.env.HOME + "/other", command: "no-such-snowpea" };
        await assert.rejects(connect(elsewhere), /no-such-snowpea is not installed/);
        const session = await client.create();
        await assert.rejects(session.prompt("x".repeat(2 ** 25)), /over 31 MiB/);
        const reading = all(session.events());
        await assert.rejects(all(session.turn("go")), /another loop/);
        await Promise.all([session.close(), session.close()]);
        assert.deepEqual(await reading, []);
        client.close();
        await assert.rejects(client.call("system.info", {}), ConnectionLost);
    """)


def test_a_waiting_approval_reaches_the_handler_of_a_later_resume(node, sp, model):
    cast(model, go=[delegate("dig")], dig=[calls("shell", command="touch dug")])
    node("""
        const first = await client.create();
        const asked = new Promise((go) => client.on("approval.pending", go));
        await first.prompt("go");
        await asked;
        await first.leave();
        const onApproval = ({ agent }) => ({ decision: agent === '"dig"' ? "allow" : "deny" });
        const second = await client.resume({ sessionId: first.id, onApproval });
        for await (const { kind } of second.events()) if (kind === "turn.done") break;
    """)
    assert (sp.project / "dug").exists()


def test_a_turn_that_is_left_is_stopped_though_the_link_breaks_or_closes(node, model):
    model.respond = lambda _: Reply(calls=[Call("shell", command="sleep 300")])
    node("""
        for (const breaks of [true, false]) {
          let cuts = 0;
          const passes = (chunk, isUp) => (isUp && cuts && cuts-- ? 0 : chunk.length);
          const other = await connect(await relayedHome(passes));
          const session = await other.create({ mode: "auto" });
          const watched = await client.resume({ sessionId: session.id });
          for await (const { kind } of session.turn("go")) {
            if (kind === "tool.call") { cuts = Number(breaks); break; }
          }
          other.close();
          for await (const { kind } of watched.events()) if (kind === "turn.done") break;
        }
    """)


def test_a_prompt_whose_answer_was_lost_runs_once(node, model):
    model.script(Reply("once"))
    node("""
        let cuts = 1;
        const passes = (chunk) => (chunk.includes('"result":{"turnId"') && cuts-- ? 0 : Infinity);
        const other = await connect(await relayedHome(passes));
        const session = await other.create();
        const events = await all(session.turn("go", { promptId: undefined }));
        assert.equal(cuts, -1);
        assert.equal(events.filter((each) => each.kind === "turn.done").length, 1);
        assert.equal(textOf(events), "once");
        other.close();
    """)
    assert len(model.requests) == 1


@pytest.mark.parametrize("seed", [11, 4242])
def test_behind_a_flaky_link_every_event_comes_once_and_every_call_runs_once(node, sp, model, seed):
    def respond(request):
        if len(request.tool_results) < request.body.count(b"sow a row"):
            return Reply(calls=[Call("shell", command="echo sown >> rows")])
        return Reply(f"{number} 🌱 " for number in range(40))

    model.respond = respond
    node(
        f"const random = seeded({seed});"
        + """
        let odds = 0, cuts = 0;
        const cut = (chunk) => (cuts++, Math.floor(random() * chunk.length));
        const other = await connect(await relayedHome((c) => random() < odds ? cut(c) : c.length));
        const onApproval = () => ({ decision: "allow" });
        const sessions = [await other.create({ onApproval }), await other.create({ onApproval })];
        odds = 0.1;
        await Promise.all(sessions.map(async (session) => {
          const seen = [];
          for (let turn = 0; turn < 5; turn++) seen.push(...(await all(session.turn("sow a row"))));
          const { events } = await client.call("session.resume", { sessionId: session.id });
          assert.deepEqual(others(seen), others(events));
          assert.equal(textOf(seen), textOf(events));
          await session.leave();
        }));
        other.close();
        assert.ok(cuts > 3);
    """
    )
    assert (sp.project / "rows").read_text() == "sown\n" * 10


def test_calls_and_turns_leave_no_listener_or_timer(node, model):
    model.script(Reply("done"))
    node("""
        const { getEventListeners } = await import("node:events");
        const timers = new Set();
        (await import("node:async_hooks")).createHook({
          init: (id, type) => type === "Timeout" && timers.add(id),
          destroy: (id) => timers.delete(id),
        }).enable();
        const { signal } = new AbortController();
        const session = await client.create({}, { signal });
        await all(session.turn("go", { signal }));
        await client.call("system.info", {});
        await session.close();
        await new Promise(setImmediate);
        await new Promise(setImmediate);
        assert.deepEqual([getEventListeners(signal, "abort").length, timers.size], [0, 0]);
    """)
