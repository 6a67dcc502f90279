import contextlib
import os

import pytest

from snowpea.cli.interactive import build_app
from snowpea.cli.options import run_parser
from tests.tui.driver import Ui


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def open_ui(sp, monkeypatch):
    """Opens the UI as `snowpea ARGUMENTS` would in the project."""

    @contextlib.asynccontextmanager
    async def opened(*arguments, size=(80, 24), ready="· local ·"):
        monkeypatch.chdir(sp.project)
        for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in sp.env.items():
            monkeypatch.setenv(name, value)
        app = build_app(run_parser(init=False).parse_args(arguments))
        async with app.run_test(size=size) as pilot:
            await (ui := Ui(pilot)).sees(ready)
            yield ui

    return opened
