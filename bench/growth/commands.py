"""A round of the slash commands that are no workflows, at the end of the long session."""

import re

from bench.growth.conversation import conversation
from snowpea.scripted import Call

IN_ANY_ORDER = (
    *("/help", "/tools", "/model", "/effort", "/mode", "/plan", "/accept", "/auto", "/hooks"),
    *("/allow make --session", "/deny rm --session", "/allowlist", "/approvals", "/backend"),
    *("/skill", "/mcp", "/agent", "/named", "/memory", "/schedule list", "/gateway"),
    *("/rename A copy", "/add-dir /usr/share"),
)


def say_all(home, watch):
    with home.connect() as client:
        copy = client.call("session.fork", sessionId=home.long_session)["sessionId"]
        with conversation(home, watch, copy) as talk:
            for command in IN_ANY_ORDER:
                talk.say(command)
            talk.turn("turn late in a session")
            talk.say(f"/delegate role-0 {home.prompt()}")
            talk.turn("turn late with a command", Call("shell", command="date > draft.txt"))
            for command in ("/diff", "/undo", "/redo", "/undo"):
                talk.say(command)
            fork = re.search(r"\bs-\w+", talk.say("/fork"))[0]
            with home.summarizing():
                talk.say("/compact")
        for session in (copy, fork):
            client.call("session.deleteSaved", sessionId=session)
