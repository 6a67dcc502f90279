"""`snowpea desktop`."""

import os
import sys
from typing import Annotated, NoReturn

from cyclopts import Parameter

from snowpea.cli import exits, inputs
from snowpea.cli.subcommands.common import HomeOption
from snowpea.cli.terminal import complain

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
_LIBRARIES = (
    "on Debian and Ubuntu, apt install libegl1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1"
    " libxcb-shape0 libxkbcommon-x11-0"
)


def desktop(
    folder: Annotated[str, Parameter(help="the project; default: the current directory")] = ".",
    /,
    *,
    resume: Annotated[str | None, Parameter(help="the id of a session to open")] = None,
    home: HomeOption = None,
) -> None:
    """Open the desktop app."""
    if not os.path.isdir(workdir := inputs.absolute_directory(folder)):
        raise exits.UsageError(f"{workdir} is not a directory")
    if sys.platform != "darwin" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise exits.UsageError(
            "there is no display; set DISPLAY, or run `snowpea` in this terminal"
        )
    try:
        from snowpea.desktop.app import run
        from snowpea.desktop.window import Start
    except ModuleNotFoundError:
        raise exits.UsageError(
            "the desktop app needs its extra: run the installer again with"
            " SNOWPEA_EXTRAS=desktop, or pip install '.[desktop]' in the clone"
        ) from None
    except ImportError as error:
        raise exits.UsageError(f"Qt cannot load ({error}); {_LIBRARIES}") from None
    run(home, Start(workdir, resume), _give_up)


def _give_up(remarks: list[str]) -> NoReturn:
    if refusal := next((text for text in remarks if "connect to display" in text), None):
        complain(f"{refusal.strip()}; check DISPLAY, or run `snowpea` in this terminal")
    else:
        complain(f"Qt cannot open a window ({' '.join(remarks[0].split())}); {_LIBRARIES}")
    os._exit(exits.USAGE)
