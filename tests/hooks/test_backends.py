"""Where a hook runs when the tools run elsewhere."""

import json
import socket

from tests.backends.engine import BUSYBOX
from tests.backends.test_ssh import on_ssh
from tests.hooks.helpers import claude_settings, on


def test_a_projects_hooks_run_in_its_container_and_the_users_outside_the_project(sp, engine):
    sp.env["DOCKER_HOST"] = engine.host
    where = on("SessionStart", "hostname >> where") | on("SessionEnd", "hostname >> where")
    sp.settings(hooks=where, daemon={"hibernateSec": 0})
    claude_settings(sp, hooks=where | on("PreToolUse", "exit 2", matcher="LS"))
    session = sp.session(trust=True, backend=f"docker {json.dumps({'image': BUSYBOX})}")
    container = session.tool("shell", command="hostname")["output"].strip()
    assert "hook_blocked" in session.tool("list_dir")["error"]
    session.call("session.close")
    assert (sp.project / "where").read_text().split() == [container] * 2
    assert (sp.user_home / "where").read_text().split() == [socket.gethostname()] * 2
    assert container != socket.gethostname()


def test_over_ssh_hooks_stay_on_this_machine_with_their_scripts(sp, host, dot_ssh):
    (sp.project / "guard.sh").write_text("cat > seen; exit 2")
    claude_settings(sp, hooks=on("PreToolUse", "sh guard.sh"))
    session = on_ssh(sp, host.config, trust=True)
    assert "hook_blocked" in session.tool("write_file", path="a", content="")["error"]
    seen = json.loads((sp.project / "seen").read_text())
    assert seen["tool_input"]["file_path"] == f"{seen['cwd']}/a"
    assert (seen["cwd"] != str(sp.project), "ssh" in seen["backend"]) == (True, True)
