import json

from snowpea.scripted import Reply
from tests.harness import payloads, reason_of, warnings_of


def write(folder, files):
    """Each file's content is text, or a document to save as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def page(body="Do it.", **fields):
    lines = [f"{key.replace('_', '-')}: {value}" for key, value in fields.items()]
    return "\n".join(["---", *lines, "---", body, ""])


def heard(session, text="go"):
    """All that the model has been told by the end of a turn."""
    session.model.script(Reply("ok"))
    session.events = session.turn(text)
    assert reason_of(session.events) == "complete", payloads(session.events, "error")
    return "\n".join(session.model.requests[-1].user_texts)


def warnings(session):
    return warnings_of(session.events)


def refusal(session, text):
    events = session.turn(text)
    assert reason_of(events) == "error"
    return payloads(events, "error")[0]["message"]
