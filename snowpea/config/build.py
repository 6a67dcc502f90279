"""Which copy of snowpea this is, and how to start another process of it."""

import os
import sys

import snowpea

_PACKAGE = os.path.dirname(os.path.abspath(snowpea.__file__))

# What an interpreter may need in order to start at all. Nothing else is inherited.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def build_id() -> str:
    """Changes whenever the package on disk is installed anew."""
    try:
        status = os.stat(f"{_PACKAGE}/__init__.py")
    except OSError:
        return "removed"
    return f"{status.st_ino}-{status.st_mtime_ns}"


def python_command(module: str, *arguments: str) -> list[str]:
    """Run `module.main` in isolated mode, where nothing in the user's directory is importable."""
    # Isolated mode also hides a `pip install --user`, so this copy's own folder is added back:
    # after the standard library's three entries, and before any other copy.
    start = "import sys; sys.path.insert(3, sys.argv[1]); "
    # Wherever httpx is imported, it would load its command line, with click, rich and pygments.
    start += "sys.modules['httpx._main'] = None; "
    start += f"from {module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-I", "-X", "utf8", "-c", start, os.path.dirname(_PACKAGE), *arguments]


def cli_command(*arguments: str) -> list[str]:
    """Run this copy's `snowpea`, whatever is on PATH."""
    return python_command("snowpea.cli.main", *arguments)


def python_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ}
    return inherited | {
        "HOME": "/",  # else Python looks the account up
        "MALLOC_ARENA_MAX": "1",  # else glibc keeps a heap for each thread that ever came and went
    }
