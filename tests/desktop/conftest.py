import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from snowpea.desktop.loop import QtLoop
from snowpea.desktop.window import Start
from tests.desktop.driver import Ui


@pytest.fixture(scope="session")
def qapp_args():
    return ["snowpea", "-platform", "offscreen"]


@pytest.fixture(scope="session")
def qt_loop(qapp):
    """Runs whenever qtbot waits."""
    loop = QtLoop(qapp, already_running=True)
    with ThreadPoolExecutor() as threads:
        loop.set_default_executor(threads)
        yield loop


@pytest.fixture
def open_window(sp, qtbot, qt_loop, monkeypatch, capsys):
    """Opens the window as `snowpea desktop` would in the project."""
    opened = []

    def open_one(session_id=None, ready=True):
        opened.append(ui := Ui(qtbot, sp, Start(str(sp.project), session_id)))
        if ready:
            ui.until(lambda: ui.chat.conversation)
        return ui

    monkeypatch.setenv("HOME", str(sp.user_home))
    sp.env["SNOWPEA_REGISTRY_URL"] = ""  # a search stays on this machine
    asyncio._set_running_loop(qt_loop)
    try:
        yield open_one
        for ui in opened:
            ui.close()
    finally:
        asyncio._set_running_loop(None)  # for the tests that run a loop of their own
    assert "Traceback" not in (errors := capsys.readouterr().err), errors


@pytest.fixture
def ui(open_window):
    return open_window()
