"""What the subcommands share."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token, convert

from snowpea.cli.options import HOME_HELP
from snowpea.cli.terminal import print_json, stdout

Command = Callable[..., int | None]


def not_empty(_: object, value: str | None) -> None:
    """An unset shell variable must not pass for no option at all."""
    if value == "":
        raise ValueError("It is empty.")


def _in_any_case(choices: Any, tokens: Sequence[Token]) -> Any:
    return convert(choices, [each.evolve(value=each.value.lower()) for each in tokens])


ANY_CASE = Parameter(converter=_in_any_case)
HomeOption = Annotated[str | None, Parameter(name="--home", help=HOME_HELP, validator=not_empty)]
Workdir = Annotated[str, Parameter(help="a directory of the project")]
JsonOption = Annotated[bool, Parameter(name="--json", help="print JSON")]


def report(result: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        stdout.line(text)
    stdout.flush()  # before any warning that follows
