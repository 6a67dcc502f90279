import json
import shlex


def on(event, *commands, matcher=None, **options):
    handlers = [{"type": "command", "command": command, **options} for command in commands]
    return {event: [{"hooks": handlers, **({"matcher": matcher} if matcher else {})}]}


def write_json(path, **document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def claude_settings(sp, **document):
    write_json(sp.project / ".claude/settings.json", **document)


def replying(**reply):
    return f"echo {shlex.quote(json.dumps(reply))}"


def deciding(decision, **more):
    return replying(hookSpecificOutput={"permissionDecision": decision, **more})


def logging(sp):
    return f"cat >> {sp.user_home}/log"


def logged(sp):
    log = sp.user_home / "log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def trust(sp):
    done = sp.run("trust")
    assert done.returncode == 0, done.stderr
    return done.stderr
