import json
import socket

import pytest

from tests.backends.engine import BUSYBOX
from tests.backends.test_ssh import on_ssh
from tests.harness import use
from tests.skills.helpers import heard, page, write


def test_a_skills_files_are_read_here_and_its_commands_run_there(sp, host):
    files = {"SKILL.md": page("On !`hostname`.", description="Far"), "notes.txt": "NOTES"}
    write(sp.project / ".claude/skills/far", files)
    session = on_ssh(sp, host.config, trust=True)
    assert f"On {host.hostname}." in heard(session, "/far")
    assert use(session, "skill_view", name="far", file="notes.txt")["output"] == "NOTES"


@pytest.mark.parametrize("kind", ["ssh", "docker"])
def test_a_skills_scripts_run_on_the_backend(sp, request, kind):
    run = "${CLAUDE_SKILL_DIR}/run.sh"
    body = f"!`{run}` !`cat ${{CLAUDE_PLUGIN_ROOT}}/top` @~/own.md"
    files = {
        "skills/far/SKILL.md": page(body),
        "skills/far/run.sh": "#!/bin/sh\necho Ran on $(hostname).",
        "top": "TOP",
    }
    folder = write(sp.home / "plugins/kit", files) / "skills/far"
    write(sp.user_home, {"own.md": "OWN", "private.md": "PRIVATE"})
    (folder / "run.sh").chmod(0o755)
    if kind == "ssh":
        session = on_ssh(sp, request.getfixturevalue("host").config)
    else:
        sp.env["DOCKER_HOST"] = request.getfixturevalue("engine").host
        session = sp.session(backend=f"docker {json.dumps({'image': BUSYBOX})}")
    told = heard(session, "/far @~/private.md")
    hostname = session.tool("shell", command="hostname")["output"].strip()
    assert f"Ran on {hostname}. TOP" in told and hostname != socket.gethostname()
    assert str(sp.home) not in told and "OWN" in told and "PRIVATE" not in told
