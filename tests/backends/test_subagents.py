"""A subagent works in its parent's very container or connection."""

from tests.backends.engine import BUSYBOX
from tests.backends.test_ssh import on_ssh
from tests.subagents.cast import asked, calls, cast, delegate


def test_children_share_the_container_which_outlasts_them(sp, engine):
    sp.env["DOCKER_HOST"] = engine.host
    session = sp.session()
    session.call("backend.set", kind="docker", config={"image": BUSYBOX})
    cast(
        sp.model,
        go=[
            calls("shell", command="echo parent > /tmp/inside"),
            delegate("add"),
            calls("shell", command="cat /tmp/inside"),
        ],
        add=[calls("shell", command="echo child >> /tmp/inside")],
    )
    session.turn()
    assert asked(sp.model, "go")[-1].tool_results[-1].split() == ["parent", "child"]


def test_children_share_the_ssh_login_and_undo_covers_their_edits_there(sp, host):
    names = "abc"
    writes = {name: [calls("write_file", path=name, content=name)] for name in names}
    cast(sp.model, go=[delegate(*names)], **writes)
    session = on_ssh(sp, host.config)
    session.turn()
    assert [host.disk(name).read_text() for name in names] == list(names)
    assert not any(sp.project.iterdir()) and host.logins() == 1
    session.says("/undo")
    assert not any(host.disk(name).exists() for name in names)
