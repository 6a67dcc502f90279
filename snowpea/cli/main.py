"""Chooses what to load. Scripts run `-c` and the quick commands often, so those load little."""

import os
import sys

YOUNG_OBJECTS = 100_000  # between collections, which among imports only take time


def main(*arguments: str) -> None:
    if os.name == "nt":
        print("snowpea: native Windows is not supported yet; use WSL", file=sys.stderr)
        sys.exit(2)
    _fill_closed_streams()
    _ignore_python_path()
    words = [*arguments] or sys.argv[1:]
    _prepare_daemon(words)
    from snowpea.cli.terminal import OutputClosed, stdout

    try:
        code = _run(words)
        stdout.flush()
    except KeyboardInterrupt:
        code = 130
    except OutputClosed as closed:
        code = closed.exit_code
    os._exit(code)  # tearing the interpreter down would take a tenth of a turn


def _fill_closed_streams() -> None:
    """Else the next pipe or socket would get that number. A closed input stays unreadable."""
    while (descriptor := os.open(os.devnull, os.O_WRONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or os.fdopen(1, "w")  # libraries print there


def _prepare_daemon(words: list[str]) -> None:
    """A guess, made before the options are read. A run that waits for its input gains nothing."""
    is_headless = ("-c" in words or "--prompt" in words) and words[0].startswith("-")
    if is_headless and not any(word == "-" or word.startswith("--home") for word in words):
        from snowpea.client.starting import prepare

        prepare()


def _run(arguments: list[str]) -> int:
    from snowpea.cli.options import put_command_first

    arguments = put_command_first(arguments)
    if not arguments or arguments[0].startswith("-") or arguments[0] == "init":
        from snowpea.cli.entry import run_options

        return run_options(arguments)
    from snowpea.cli.quick import QUICK_COMMANDS, run_quick

    if tuple(arguments[:2]) in QUICK_COMMANDS:
        return run_quick(arguments)
    import gc

    gc.set_threshold(YOUNG_OBJECTS)
    from snowpea.cli.subcommands.app import run_subcommand

    return run_subcommand(arguments)


def _ignore_python_path() -> None:
    """PYTHONPATH is for the user's own code, whose `json.py` must not stand in for ours."""
    if named := os.environ.get("PYTHONPATH"):
        theirs = {os.path.abspath(folder) for folder in named.split(os.pathsep)}
        own = (os.path.join(sys.prefix, "lib", ""), os.path.join(sys.base_prefix, "lib", ""))
        sys.path[:] = [path for path in sys.path if path not in theirs or path.startswith(own)]
