"""The session's mode, model, effort and backend, and the lists that change them."""

from collections.abc import Callable, Coroutine
from typing import Any, get_args

from PySide6.QtWidgets import QWidget

from snowpea.client.transcript import Status
from snowpea.client.ui.choices import model_choices, model_reference
from snowpea.config.models.endpoint import Effort
from snowpea.desktop.host import Host
from snowpea.desktop.look import widgets as w
from snowpea.desktop.look.choices import Choice
from snowpea.desktop.look.overlay import Field, fill_in, pick
from snowpea.rpc.methods import models, sessions

MODEL_CHARS = 26
OPENING_SEC = 600  # an image may have to be pulled

_MODES = {
    "plan": "Reads and plans; changes nothing",
    "accept": "Edits files; asks before commands",
    "auto": "Asks nothing",
}
_BACKENDS = {
    "local": "This machine",
    "docker": "A container, with the project mounted",
    "ssh": "Another machine",
}
_BACKEND_FIELDS = {
    "docker": {
        "image": Field("Image", "python:3.11-slim"),
        "network": Field("Network", "The default; none cuts it off"),
    },
    "ssh": {
        "host": Field("Host", "A name, or an alias in ~/.ssh/config"),
        "user": Field("User", "Optional"),
        "port": Field("Port", "Optional"),
        "cwd": Field("Folder there", "Optional"),
        "key": Field("Key file", "Optional"),
        "password": Field("Password", "Optional; kept in credentials.json", secret=True),
    },
}


class Pickers(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._status = Status()
        self.mode = self._button("What it may do unasked", self._pick_mode)
        self.model = self._button("The model", self._pick_model)
        self.effort = self._button("How hard the model thinks", self._pick_effort)
        self.backend = self._button("Where tools act", self._pick_backend)
        self.setLayout(w.row(self.mode, self.model, self.effort, self.backend, gap=0))

    def refresh(self, status: Status) -> None:
        self._status = status
        self.setVisible(status.mode is not None)
        mode, model = status.mode or "", status.model or "No model"
        self.mode.set(mode.capitalize(), "mode", "danger" if mode == "auto" else "accent")
        self.model.set(model if len(model) <= MODEL_CHARS else f"…{model[-MODEL_CHARS:]}", "model")
        self.effort.set((status.effort or "effort").capitalize(), "thought")
        self.backend.set(_named(status.backend or ""), "backend")

    def _button(self, tip: str, picker: Callable[[str], Coroutine[Any, Any, None]]) -> w.Button:
        host = self._host
        return w.Button("", lambda: host.spawn(picker(host.session_id or "")), "quiet", tip=tip)

    async def _pick_mode(self, session_id: str) -> None:
        if mode := await _pick_from(self.mode, _MODES, self._status.mode):
            await self._host.call(sessions.SetMode(session_id, mode))

    async def _pick_model(self, session_id: str) -> None:
        host, current = self._host, model_reference(self._status)
        found = await model_choices(host.client, host.workdir, host.client.env, current)
        if not found:
            return host.screen_wanted.emit("settings")
        choices = [Choice(name, name, remark, name == current) for name, remark in found.items()]
        if name := await pick(self.model, choices, "Search, or type any VENDOR:MODEL"):
            await host.call(models.SetModel(session_id, name, any_name=True))

    async def _pick_effort(self, session_id: str) -> None:
        efforts = {"default": "As the settings or the vendor say"} | dict.fromkeys(
            get_args(Effort), ""
        )
        if effort := await _pick_from(self.effort, efforts, self._status.effort or "default"):
            await self._host.call(
                models.SetEffort(session_id, None if effort == "default" else effort)
            )

    async def _pick_backend(self, session_id: str) -> None:
        from snowpea.rpc.methods.backends import SetBackend

        async def switch(typed: dict[str, str]) -> None:
            config = {key: text for key, text in typed.items() if text}
            await self._host.call(SetBackend(session_id, kind, config), OPENING_SEC)

        kind = await _pick_from(self.backend, _BACKENDS, self._status.backend)
        if fields := _BACKEND_FIELDS.get(kind):
            note = "Tools act there from their next call on."
            await fill_in(self, f"Use {_named(kind)}", note, fields, "Switch", switch)
        elif kind:
            await switch({})


def _named(value: str) -> str:
    return "SSH" if value == "ssh" else value.capitalize()


async def _pick_from(button: w.Button, remarks: dict[str, str], current: str | None) -> Any:
    choices = [Choice(name, _named(name), text, name == current) for name, text in remarks.items()]
    return await pick(button, choices)
