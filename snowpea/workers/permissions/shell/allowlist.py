"""Whether an allow rule covers a plain command, and the rules to offer when none does."""

import re

from snowpea.config.permissions.rules import MAX_PATTERN_CHARS, Rule
from snowpea.workers.permissions.shell.options import risky_arguments
from snowpea.workers.permissions.shell.reach import changes_files
from snowpea.workers.permissions.shell.syntax import Command
from snowpea.workers.permissions.shell.words import Words, program_of, spell
from snowpea.workers.permissions.shell.wrappers import WRAPPERS

_SUBCOMMAND = re.compile(r"[a-zA-Z][\w:./-]*\w")
_NEEDS_ANOTHER_WORD = ("-m", "compose", "exec", "issue", "pip", "pr", "run", "tool")


def covers(rule: Rule, command: Command) -> bool:
    words = command.words
    if rule.pattern == _exact_pattern(words):
        return True
    spellings = [spell(words)]
    if re.search("""["']""", rule.pattern):
        spellings.append(" ".join(command.typed))
    matches = [re.search(rule.pattern, text) for text in spellings]
    # `^ls\b` is about ls, and not about a program in a folder of that name.
    if not any(match and match.end() > words[0].find("/") for match in matches):
        return False
    return all(_names(rule.pattern, argument) for argument in risky_arguments(words))


def exact_rules(commands: list[Command]) -> tuple[Rule, ...]:
    patterns = dict.fromkeys(_exact_pattern(command.words) for command in commands)
    if any(len(pattern) > MAX_PATTERN_CHARS for pattern in patterns):
        return ()
    return tuple(map(Rule, patterns))


def suggested_pattern(commands: list[Command]) -> str | None:
    """One prefix that would cover all these commands, if there is a sensible one."""
    prefixes = {_prefix(command.words) for command in commands}
    return prefixes.pop() if len(prefixes) == 1 else None


def _prefix(words: Words) -> str | None:
    if risky_arguments(words) or changes_files(words) or program_of(words) in WRAPPERS:
        return None
    for at, word in enumerate(words[1:], 1):
        if word not in _NEEDS_ANOTHER_WORD:
            pattern = rf"^{_escape(spell(words[: at + 1]))}\b"
            sensible = _SUBCOMMAND.fullmatch(word) and len(pattern) <= MAX_PATTERN_CHARS
            return pattern if sensible else None
    return None


def _exact_pattern(words: Words) -> str:
    return f"^{_escape(spell(words))}$"


def _escape(text: str) -> str:
    """Unlike re.escape, this leaves spaces and dashes readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text).replace("\n", r"\n")


def _names(pattern: str, argument: str) -> bool:
    text = re.sub(r"\\(?:[a-zA-Z]|(.))", lambda escape: escape[1] or " ", pattern)
    return bool(re.search(rf"(?<![\w-]){re.escape(argument)}(?![\w-])", text))
