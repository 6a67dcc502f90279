"""Plain `snowpea`: opens the terminal UI."""

import contextlib
import gc
import os
from argparse import Namespace
from typing import TYPE_CHECKING

from snowpea.cli import exits, inputs
from snowpea.cli.keyboard import unechoed
from snowpea.cli.terminal import DIM, complain, stdout
from snowpea.config.home import Home

if TYPE_CHECKING:
    from snowpea.tui.app import SnowpeaApp
    from snowpea.tui.guide import Guide

_PASSED_ON = ("mode", "provider", "model", "effort", "latest", "attach")
_LIMITS = ("timeout", "max_rounds", "max_tokens", "max_cost")
_HEADLESS_ONLY = ("json", "steer", "output_schema", "approve_none", *_LIMITS)


def run_ui(options: Namespace) -> int:
    with contextlib.ExitStack() as loading:
        loading.enter_context(unechoed(keeps_enter=True))  # for keys typed while the UI loads
        app = build_app(options)
        gc.freeze()  # a full collection of all that was imported would be felt in the typing
        app.desk.start.on_load = loading.close
        farewell = app.run()
    if app.desk.failure:
        code, message = exits.explain(app.desk.failure)
        complain(message)
        return code
    if farewell:
        stdout.line(farewell, DIM)
    return app.return_code or exits.OK


def refuse_headless_options(options: Namespace) -> None:
    if options.resume:
        raise exits.UsageError("--resume needs a prompt: add -c TEXT, or use /resume in the UI")
    for name in _HEADLESS_ONLY:
        if getattr(options, name):
            raise exits.UsageError(f"--{name.replace('_', '-')} needs a prompt: add -c TEXT")


def build_app(options: Namespace) -> "SnowpeaApp":
    refuse_headless_options(options)
    home = Home(options.home)
    workdir = inputs.absolute_directory(options.cwd or ".")
    terms = inputs.terms(options, can_ask=True) | {"headless": False}
    # At 60 frames a second, a key can wait two of them. Commands get `terms`, which lack this.
    os.environ.setdefault("TEXTUAL_FPS", "250")
    from snowpea.tui.app import SnowpeaApp
    from snowpea.tui.desk import Start

    def set_up(guide: "Guide") -> list[str]:
        from snowpea.cli.setup.in_ui import set_up_in_ui

        return set_up_in_ui(home, guide)

    chosen = {name: getattr(options, name) for name in _PASSED_ON}
    return SnowpeaApp(Start(home, workdir, terms, set_up, **chosen))
