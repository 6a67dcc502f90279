"""Approvals, questions and trust, asked on a terminal."""

import re
from collections import deque
from collections.abc import Generator
from typing import Any

from snowpea.cli.keyboard import confirm, forget_typing, read_line, unechoed
from snowpea.cli.prose import show_diff
from snowpea.cli.terminal import BOLD, DIM, YELLOW, stderr
from snowpea.client.connection import Connection
from snowpea.config.text import one_line

LONG_PREVIEW_LINES = 15

Json = dict[str, Any]
Dialogue = Generator[str, str, Json]  # yields prompts, is sent the lines typed, returns the answer


class Asker:
    """Asks one thing at a time and never blocks, since another client may answer first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: deque[Json] = deque()
        self._dialogue: Dialogue | None = None
        self._allows_all = False

    @property
    def is_asking(self) -> bool:
        return self._dialogue is not None

    def take(self, message: Json) -> None:
        if "id" in message:
            self._waiting.append(message)
        elif message["method"].endswith(".resolved"):
            self._withdraw(message["params"])
        self._begin_next()

    def read_answer(self) -> None:
        self._advance(read_line() or "")
        self._begin_next()

    def close(self) -> None:
        """Give up the open question, which may have turned the terminal's echo off."""
        if self._dialogue:
            self._dialogue.close()
        self._dialogue = None

    def _withdraw(self, resolved: Json) -> None:
        for request in list(self._waiting):
            if request["params"]["requestId"] == resolved["requestId"]:
                if request is self._waiting[0] and self._dialogue:
                    self.close()
                    stderr.line(f"(settled: {resolved['by']})", DIM)
                    stderr.flush()
                self._waiting.remove(request)

    def _begin_next(self) -> None:
        while self._waiting and not self._dialogue:
            request = self._waiting[0]
            is_approval = request["method"] == "approval.request"
            if not (self._allows_all and is_approval):
                forget_typing()
            self._dialogue = (self._approval if is_approval else _questions)(request["params"])
            self._advance(None)

    def _advance(self, line: str | None) -> None:
        assert self._dialogue
        try:
            stderr.write(next(self._dialogue) if line is None else self._dialogue.send(line), BOLD)
        except StopIteration as finished:
            self._dialogue = None
            self._connection.reply(self._waiting.popleft()["id"], finished.value)
        stderr.flush()

    def _approval(self, request: Json) -> Dialogue:
        if self._allows_all:
            return {"decision": "allow"}
        heading = f"{request['tool']} needs your approval. {request['note']}"
        stderr.line(heading, YELLOW)
        preview = request["preview"] or str(request["args"])
        if preview.startswith("--- "):
            show_diff(preview)
        else:
            stderr.line("  " + preview.replace("\n", "\n  "))
        if preview.count("\n") + len(preview) // 80 > LONG_PREVIEW_LINES:
            stderr.line(f"That was long, and began: {one_line(preview, 200)}", YELLOW)
        remember = "p: always in this project, " if request["rules"] else ""
        key = (yield f"Allow? [y/n] ({remember}a: all in this run) ").lower()
        self._allows_all = key in ("a", "all")
        if key == "p" and request["rules"]:
            return (yield from _project_rule(request))
        return {"decision": "allow" if self._allows_all or key in ("y", "yes") else "deny"}


def _project_rule(request: Json) -> Dialogue:
    from snowpea.client.ui.choices import fault_in_pattern  # with msgspec

    answer = {"decision": "allow", "scope": "project"}
    while wider := request["suggestedPattern"]:
        typed = yield f"Rule (Enter for just this command, w for {wider}, or type one from ^): "
        if typed in ("", "w"):
            return answer | ({"pattern": wider} if typed else {})
        if not (fault := fault_in_pattern(typed)):
            return answer | {"pattern": typed}
        stderr.line(fault, YELLOW)
    return answer


def _questions(request: Json) -> Dialogue:
    answers = []
    for question in request["questions"]:
        ask = _secret_question if question["secret"] else _question
        if not (answer := (yield from ask(question))):
            return {"answers": []}
        answers.append(answer)
    return {"answers": answers}


def _secret_question(question: Json) -> Dialogue:
    with unechoed():
        try:
            return (yield from _question(question))
        finally:
            forget_typing()  # or the shell would show what was typed of it


def _question(question: Json) -> Dialogue:
    stderr.line(question["question"], YELLOW)
    labels = {option["label"].lower(): option["label"] for option in question["options"]}
    for number, option in enumerate(question["options"], 1):
        stderr.line(f"  {number}. {option['label']}  {option['description']}".rstrip())
        labels[str(number)] = option["label"]  # even if another's label is this number
    several = "one or more numbers; " if question["multi"] else ""
    while typed := (yield f"Answer ({several}Enter declines): "):
        picks = re.split(r"[,\s]+", typed) if question["multi"] else [typed]
        if all(pick.lower() in labels for pick in picks):
            return {"selected": [labels[pick.lower()] for pick in picks]}
        if question["allowOther"]:
            return {"text": typed}
    return {}


def show_trust_requests(files: list[Json]) -> None:
    for file in files:
        stderr.line(f"{file['path']} asks for:", YELLOW)
        for want in file["wants"]:
            stderr.line(f"  {want}")
    stderr.flush()


def offer_trust(connection: Connection, workdir: str) -> None:
    files = connection.call("trust.status", workdir=workdir)["files"]
    if untrusted := [file for file in files if not file["trusted"]]:
        show_trust_requests(untrusted)
        if confirm("Trust these settings?"):
            connection.deadline = None
            digests = [file["digest"] for file in untrusted]
            connection.call("trust.grant", workdir=workdir, digests=digests)
