"""What the text of a command tells about its effect on files, without a parser."""

import posixpath
import re

MAX_CHARS = 5_000
MAX_NAMED_PATHS = 64

_NEVER_WRITE = {
    *(":", "[", "basename", "cat", "cd", "cmp", "comm", "cut", "df", "diff", "dirname", "du"),
    *("echo", "egrep", "exit", "false", "fgrep", "grep", "head", "hostname", "id", "jq", "ls"),
    *("md5sum", "nl", "od", "printenv", "printf", "ps", "pwd", "readlink", "realpath", "seq"),
    *("sha256sum", "sleep", "stat", "tac", "tail", "test", "tr", "true", "type", "uname", "wc"),
    *("which", "whoami"),
}
_WRITE_IF_TOLD = {"date", "file", "find", "git", "rg", "sed", "sort", "tree", "uniq"}
_GIT_READERS = {
    *("blame", "branch", "cat-file", "describe", "diff", "grep", "log", "ls-files", "ls-tree"),
    *("merge-base", "rev-list", "rev-parse", "shortlog", "show", "status"),
}
_TOKEN = re.compile(
    r"""(?P<joiner> && | \|\| | [;|\n] )
      | [ \t]+
      | (?: [12]?>&[12] | [12]?>>?[ ]*/dev/null | <[ ]*[\w./-]+ ) (?= [ \t\n;|] | && | \Z )
      | (?P<word> (?: [^\s;&|<>()`$\\'"\#] | \\. | \$\w | '[^']*'
                    | "(?: [^"`$\\] | \\. | \$[\w?] )*+" )++ )
      | (?P<other> [\s\S] )""",
    re.VERBOSE,
)
_ROUGH_WORD = r"""'([^'\n\0]+)'|"([^"\n\0]+)"|([^\s;&|<>()`'"=\0]+)"""


def only_reads(command: str) -> bool:
    """True only for plain lists and pipelines of programs that are known to change no file."""
    if len(command) > MAX_CHARS:
        return False
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(command):
        match token.lastgroup:
            case "other":
                return False
            case "joiner":
                commands.append([])
            case "word":
                commands[-1].append(token[0])
    return all(_reads(typed) for typed in commands if typed)


def moves_files(command: str) -> bool:
    return re.search(r"\bmv\b", command) is not None


def named_paths(command: str, cwd: str, user_home: str) -> list[str]:
    """The words that may be paths, made absolute. Most of them name nothing."""
    words = dict.fromkeys(map("".join, re.findall(_ROUGH_WORD, command[:MAX_CHARS])))
    expanded = (user_home + word[1:] if word.startswith("~/") else word for word in words)
    return [posixpath.normpath(posixpath.join(cwd, word)) for word in expanded][:MAX_NAMED_PATHS]


def _reads(typed: list[str]) -> bool:
    if typed[0] not in _WRITE_IF_TOLD:
        return typed[0] in _NEVER_WRITE
    from snowpea.workers.permissions.shell.options import risky_arguments
    from snowpea.workers.permissions.shell.words import is_literal, unquote

    if not all(map(is_literal, typed)):
        return False
    words = [unquote(word) for word in typed]
    if words[0] == "git":
        subcommand = next((word for word in words[1:] if word != "--no-pager"), "")
        if subcommand not in _GIT_READERS:
            return False
    return not risky_arguments(words)
