"""A session whose turns are timed."""

import contextlib
import json

from bench.rig import payloads
from bench.task import BadRun
from snowpea.scripted import Call
from snowpea.workers.tools.registry import TOOLS

FIRST, PLAIN = "turn first", "turn later"


class Conversation:
    def __init__(self, home, watch, client, session):
        self._home, self._watch, self._client, self._session = home, watch, client, session

    def turn(self, name, *calls, less=None):
        errand = self._home.errands.add(self._home.random, calls, answer_size=20)
        with self._watch.timing(name, less):
            return self._client.run(self._session, errand)

    def use(self, operation, /, **arguments):
        """Times what a tool adds to a plain turn. `operation` starts with the tool's name."""
        tool = operation.partition(" ")[0]
        call = Call(tool, **arguments)
        if tool not in TOOLS:
            call = Call("tool_use", tool=tool, arguments=json.dumps(arguments))
        events = self.turn(f"tool {operation}", call, less=PLAIN)
        return payloads(events, "tool.result")[0]["output"]

    def ask(self):
        prompt = self._home.prompt(Call("ask_user", question="Which one?"))
        with self._watch.timing("tool ask_user", PLAIN):
            self._client.prompt(self._session, prompt)
            request = self._client.expect("question.request")
            self._client.connection.reply(request["id"], {"answers": [{"text": "This one."}]})
            self._client.finish()

    def say(self, command, case=""):
        with self._watch.timing(f"command {command.split()[0]} {case}".strip()):
            self._client.prompt(self._session, command)
            events = self._client.finish()
        if events[-1]["payload"]["reason"] != "complete":
            raise BadRun(f"{command} ended with {str(events[-3:])[-1000:]}")
        return "".join(each["text"] for each in payloads(events, "message.done"))


@contextlib.contextmanager
def conversation(home, watch, session=None, **terms):
    """In a new session, unless one is given."""
    with home.connect() as client:
        if session:
            client.resume(session, replay=False)
        session = session or client.create(**terms)
        try:
            yield Conversation(home, watch, client, session)
        finally:
            client.call("session.close", sessionId=session)
