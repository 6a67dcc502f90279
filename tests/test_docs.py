"""The examples in the README and the docs work, and all that the pages name exists."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap

import msgspec
import pytest

from scripts.settings_page import rows_of
from snowpea.config.integrations.backends import parse_choice, typed_choice
from snowpea.config.mcp.entry import parse_entry
from snowpea.config.models.vendors import VENDORS
from snowpea.config.settings.schema import ProjectSettings, Settings
from snowpea.config.settings.validation import validate
from snowpea.rpc.events import EVENTS, Envelope
from snowpea.rpc.schema import protocol_schema
from snowpea.scripted import Call, Reply
from snowpea.tui import commands as ui_commands
from snowpea.workers.commands.registry import COMMANDS
from tests.gateways.conftest import telegram  # noqa: F401
from tests.harness import PATIENCE, payloads, records
from tests.manual import PAGES, ROOT, all_options, arguments_in, opens_ui, options_of, parse
from tests.workflows.cast import APPROVE, Cast, in_turn, plan, write

WRITTEN = [page for name, page in PAGES.items() if name != "protocol.md"]
WITH_SHELL_EXAMPLES = [
    page
    for page in WRITTEN
    if re.search(r"snowpea ", str(page.shell_steps)) and page is not PAGES["workflows.md"]
]
# These need a person, a display, the network, a service manager or a speech engine.
ONLY_PARSED = re.compile(
    r"snowpea (setup( [a-z]+)?\s*(#|$)|desktop|service install|skill install|mcp add"
    r"|gateway bind discord|setup --(image|tts|gateway))"
)
# tests/install/ runs the first three, and the others would run these very tests, or benchmarks.
INSTALLING_OR_TESTING = ("installer/", "sh -s", "uv tool install", "scripts/", ".ci/", ".venv/")
ID = r"\b(?:al|b|j|m|s)-[0-9a-f]{12,}\b"
DEFAULTS = {  # of every setting
    name: row.split(" | ")[2].strip("`")
    for struct in (ProjectSettings, Settings)
    for name, row in rows_of(msgspec.inspect.type_info(struct))
}


def spans(pattern):
    """Each page with each span of code in it that is wholly this."""
    return [(page, span) for page in WRITTEN for span in page.spans if re.fullmatch(pattern, span)]


def with_real_ids(step, printed):
    """An example's id stands for the latest one of its kind that was printed."""

    def latest(example):
        kind = {"ID": "", "SESSION": "s-"}.get(example[0], example[0].partition("-")[0])
        return [each for each in re.findall(ID, printed) if each.startswith(kind)][-1]

    return re.sub(rf"{ID}|\b(ID|SESSION)\b", latest, step)


@pytest.fixture
def reader(sp, model):
    """A user with a repository, the files that the examples name, and mocks for all services."""
    files = {"key.txt": "sk-a-key-for-the-tests", "verdict.json": '{"type": "object"}', "a": "1"}
    for name, text in (files | {".gitignore": ".snowpea/"}).items():
        (sp.project / name).write_text(text)
    for command in ("init -q", "add .", "commit -qm Begin"):
        sp.git(*command.split())
    (sp.project / "a").write_text("2")
    for name in ("my-project", "src/your-project"):
        (sp.user_home / name).mkdir(parents=True)
    # Whatever would leave this machine fails at the scripted model.
    sp.env |= {"HTTP_PROXY": model.url, "HTTPS_PROXY": model.url, "TMPDIR": str(sp.user_home)}
    model.keyless, model.models = True, [VENDORS["openai"].default_model, "qwen3-coder"]
    model.respond = lambda _: Reply('{"verdict": "fine"}')
    urls = {name: {"base_url": model.base_url(name)} for name in ("openai", "anthropic")}
    sp.settings(providers=urls, ralph={"maxIterations": 1})
    return sp


def shell(sp, step):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": PATIENCE}
    return subprocess.run(["bash", "-ec", step], cwd=sp.project, env=sp.env, text=True, **options)


def install(sp, program, script):
    (path := sp.user_home / program).write_text(f"#!/bin/sh\n{script}")
    path.chmod(0o755)
    sp.env["PATH"] = f"{sp.user_home}:{sp.env['PATH']}"


@pytest.mark.parametrize("page", WITH_SHELL_EXAMPLES, ids=repr)
def test_the_shell_examples_run(page, reader, model, monkeypatch, request):
    monkeypatch.setattr(os, "environ", dict(reader.env))  # for the parsers
    steps, printed = page.shell_steps, ""
    if "telegram" in str(steps):
        request.getfixturevalue("telegram")
    if "agent:ops" in str(steps):
        steps.insert(0, "snowpea agent create ops Watches")
    for step in steps:
        step = step.replace("scripts/snowpea", "snowpea")  # which would install first
        if step.startswith(INSTALLING_OR_TESTING):
            continue
        if ONLY_PARSED.match(step) or opens_ui(arguments_in(step)):
            parse(arguments_in(step))
            continue
        step = re.sub(r"http://\S+/v1", model.base_url("local"), with_real_ids(step, printed))
        done = shell(reader, step)
        assert done.returncode == 0, (step, done.stdout, done.stderr)
        printed += done.stdout


def test_the_example_of_a_workflow_stops_and_goes_on(reader, model):
    install(reader, "pytest", "test -e mended")
    Cast(model).play(
        ralph_plan=plan({"id": "S1", "title": "CRLF", "acceptance": "Read", "verify": ["pytest"]}),
        ralph_story=in_turn(["Not yet."], [write("mended", ""), "Done."]),
        review=[APPROVE],
    )
    steps = PAGES["workflows.md"].shell_steps
    assert [shell(reader, step).returncode for step in steps] == [1, 0]


def test_the_examples_of_rules_run(sp):
    session, printed = sp.session("accept"), ""
    for line in PAGES["permissions.md"].slash_commands:
        printed += session.says(with_real_ids(line, printed))
    sp.git("init", "-q")
    assert session.tool("shell", command="git status 2>&1 >/dev/null")["ok"]
    assert not session.approvals


def test_the_examples_of_backends_are_valid():
    choices = [line.partition(" ")[2] for line in PAGES["backends.md"].slash_commands]
    kinds = [parse_choice(typed_choice(choice)).kind for choice in choices if choice]
    assert kinds == ["local", "docker", "ssh"]


def test_the_examples_of_settings_and_servers_are_valid():
    notices = []
    for page in {*WRITTEN} - {PAGES["hooks.md"], PAGES["headless.md"]}:  # which are tested below
        for document in map(json.loads, page.examples("json")):
            for name, entry in document.pop("mcpServers", {}).items():
                parse_entry(name, entry, notices)
            settings = validate(repr(page), document, Settings, notices)
            assert not document or settings != Settings()
    assert not notices


def test_the_example_of_a_hook_guards_commands(sp):
    (sp.project / ".claude").mkdir()
    (sp.project / ".claude/settings.json").write_text(PAGES["hooks.md"].examples("json")[0])
    (sp.project / ".claude/guard.py").write_text("raise SystemExit(2)")
    assert "hook_blocked" in str(sp.session(trust=True).calls(Call("shell", command="true")))


def test_the_example_of_json_output_has_the_real_fields(sp, model):
    event, result = map(json.loads, PAGES["headless.md"].examples("json")[0].splitlines())
    msgspec.convert(msgspec.convert(event, Envelope).payload, EVENTS[event["kind"]])
    model.script(Reply("Fixed."))
    real = records(sp.run("-c", "go", "--json"))[-1]
    assert ([*real], [*real["usage"]]) == ([*result], [*result["usage"]])


def test_the_examples_of_a_skill_and_an_agent_work(reader, model):
    files = {"skills.md": "skills/notes/SKILL.md", "agents.md": "agents/migrations.md"}
    for name, place in files.items():
        (path := reader.project / ".claude" / place).parent.mkdir(parents=True)
        path.write_text(PAGES[name].examples("markdown")[0])
    reader.git("tag", "v1.2")
    reader.git("commit", "-qam", "Sow the peas")
    session = reader.session("accept", trust=True)
    session.turn("/notes v1.2")
    assert b"Sow the peas" in model.requests[-1].body and not session.approvals
    assert payloads(session.turn("$migrations check 0001"), "subagent.done")[0]["ok"]
    assert b"locks a table" in model.requests[-1].body
    assert {"read_file", "grep", "glob"} == set(model.requests[-1].tool_names)


def python(sp, script):
    command = [sys.executable, "-W", "error", "-c", script]
    done = subprocess.run(command, cwd=sp.project, env=sp.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_of_a_scripted_model_runs(sp):
    assert python(sp, PAGES["clients.md"].examples("python")[0]) == "It said hi.\n"


def test_the_examples_of_the_python_sdk_run(sp, model):
    first, handler, drawing = PAGES["sdk.md"].examples("python")
    model.script(Reply(["It grows ", "peas."]))
    assert python(sp, first) == "It grows peas."
    assert len([line for line in first.splitlines() if line]) <= 11

    install(sp, "make", "echo built")
    model.script(Reply(calls=[Call("shell", command="make test")]), Reply("It passes."))
    script = f"""{first.partition("async def")[0]}{handler}
from snowpea.client.transcript import Answer
def redraw(entry_id, entry):
    if isinstance(entry, Answer):
        raise SystemExit
async def main():
    async with Client() as client:
        session = await client.create(sessions.Create("."), on_approval=on_approval)
        await session.prompt("go")
{textwrap.indent(drawing, " " * 8)}
asyncio.run(main())"""
    python(sp, script)
    assert "built" in model.requests[-1].tool_results[0]


def test_no_kind_of_example_goes_untested():
    """JavaScript runs in client/test_typescript.py, and YAML in install/test_installing.py."""

    def having(language):
        return {repr(page) for page in WRITTEN if language in page.languages}

    known = {"", "sh", "console", "json", "markdown", "python", "js", "yaml"}
    assert {language for page in WRITTEN for language in page.languages} == known
    assert having("markdown") == {"skills.md", "agents.md"}
    assert having("python") == {"sdk.md", "clients.md"}
    assert having("js") == {"typescript.md", "clients.md"}
    assert having("yaml") == {"headless.md"}
    assert {repr(page) for page in WRITTEN if page.slash_commands} == {
        "permissions.md",
        "backends.md",
    }


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    broken = []
    for page in PAGES.values():
        for link in page.links:
            name, _, anchor = link.partition("#")
            path = page.path.parent / name if name else page.path
            if not path.exists() or (anchor and anchor not in PAGES[path.name].anchors):
                broken.append((page, link))
    assert not broken
    linked = {os.path.basename(link) for link in PAGES["README.md"].links}
    assert set(PAGES) - linked == {"README.md"}


def test_the_commands_and_options_that_are_named_exist():
    for page, span in spans(r"snowpea .*"):
        words = shlex.split(re.sub(r"[\[\]|]", " ", span))[1:]
        assert {word for word in words if word[:2] == "--"} <= options_of(words), (page, span)
    of_other_programs = {"--experimental-websocket", "--enable-auto-tool-choice", "--output"}
    options = all_options() | of_other_programs | {"--session"}
    assert [each for each in spans(r"--[a-z].*") if each[1].split()[0] not in options] == []
    others = {"health", "version", "tmp", "notes", "name", "command", "snowpea", "stop", "status"}
    commands = {*COMMANDS, *ui_commands._OWN, *others}
    named = spans(r"/[a-z-]+( .*)?")
    assert [each for each in named if each[1].split()[0][1:] not in commands] == []


def test_the_settings_methods_and_events_that_are_named_exist():
    protocol = protocol_schema()
    names = {*DEFAULTS, *protocol["methods"], *protocol["events"], *protocol["sessionEventKinds"]}
    names |= {"providers.default"}  # among the vendors, so the tables have no row for it
    names |= {"daemon.utility.call", "error.data.code"}  # code
    names |= {"message.im", "message.channels", "search.formats"}  # Slack's and SearXNG's
    families = "|".join({name.partition(".")[0] for name in names})
    shapes = [re.escape(name).replace("NAME", r"\w+") for name in names]
    sections = {name.rsplit(".", cut)[0] for name in DEFAULTS for cut in (1, 2)}
    unknown = []
    for page, span in spans(rf"({families})(\.\w+)+([:=].*)?"):
        name = re.split("[:=]", span)[0]
        is_file = name.endswith((".json", ".lock", ".py", ".md"))
        if not (is_file or name in sections or re.fullmatch("|".join(shapes), name)):
            unknown.append((page, span))
    assert not unknown


def test_the_defaults_that_are_quoted_are_the_real_ones():
    quoted = r"`(\w+\.[\w.]+)`(?: \| `?| \()(\d+|true|false)(?:`? \||\))"
    found = [(page, *each) for page in WRITTEN for each in re.findall(quoted, page.text)]
    assert found and [each for each in found if DEFAULTS.get(each[1]) != each[2]] == []


def test_the_source_paths_and_variables_that_are_named_exist():
    roots = (ROOT, ROOT / "snowpea")
    folders = "|".join(path.name for root in roots for path in root.glob("[a-z]*/"))
    paths = [(page, span) for page, span in spans(rf"({folders})/[a-z_./-]*")]
    for page in WRITTEN:
        paths += [
            (page, each) for each in re.findall(r"\b(?:scripts|installer)/[\w.-]*\w", page.text)
        ]
        modules = re.findall(r"python -m ([\w.]+)", page.text)
        paths += [(page, module.replace(".", "/")) for module in modules]
    missing = [
        (page, path)
        for page, path in paths
        if not any((root / f"{path}{end}").exists() for root in roots for end in ("", ".py"))
    ]
    source = [*ROOT.glob("snowpea/**/*.py"), ROOT / "installer/install.sh"]
    assert {name for _, name in spans(r"\w+\.py")} <= {path.name for path in source}
    assert not missing
    text = "".join(path.read_text() for path in source)
    variables = {name for _, name in spans(r"(SNOWPEA|CLAUDE|MCP)_\w+")}
    made_up = {"SNOWPEA_URL", "SNOWPEA_BOX_API_KEY", "SNOWPEA_BOX_BASE_URL"}  # by the examples
    assert {name for name in variables if name not in text} == made_up
