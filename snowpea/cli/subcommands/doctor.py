import shutil
import textwrap

from snowpea.cli import exits
from snowpea.cli.inputs import absolute_directory
from snowpea.cli.subcommands.common import HomeOption, JsonOption, Workdir
from snowpea.cli.terminal import DIM, GREEN, RED, YELLOW, print_json, stdout
from snowpea.config.home import Home

STYLES = {"ok": GREEN, "warning": YELLOW, "problem": RED, "skipped": DIM}
INDENT = " " * 19


def doctor(
    *,
    cwd: Workdir = ".",
    json: JsonOption = False,
    home: HomeOption = None,
) -> int:
    """Check the home, settings, vendor and backend, and name the fixes."""
    from snowpea.cli.subcommands.examination import Examination

    checks = []
    for check in Examination(Home(home), absolute_directory(cwd)).run():
        checks.append(check)
        if not json:
            stdout.write(f"{check.status:<9}", STYLES[check.status])
            stdout.line(f"{check.name:<10}{_wrapped(check.detail)}")
            if check.fix:
                stdout.line(INDENT + _wrapped(f"Fix: {check.fix}"))
            stdout.flush()
    problems = sum(check.status == "problem" for check in checks)
    if json:
        print_json({"ok": not problems, "checks": [check._asdict() for check in checks]})
    else:
        stdout.line(f"\n{problems or 'No'} problem{'s' * (problems != 1)} found.")
    return exits.FAILED if problems else exits.OK


def _wrapped(text: str) -> str:
    if not stdout.is_terminal:
        return text
    width = max(shutil.get_terminal_size().columns - len(INDENT), 40)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return f"\n{INDENT}".join(lines)
