"""A script that matches a regular expression against lines, for backends with no ripgrep.

It runs as a process of its own because Python's matcher holds the interpreter, and some patterns
take for ever. It reads its task from stdin and writes the hits to stdout, both marshalled.
"""

import marshal
import re
import sys
from collections.abc import Iterator
from itertools import islice

MAX_LINE_LENGTH = 8192

Piece = tuple[str, int, bytes]  # a path, a line's number, and whole lines from there on


def hits(pattern: re.Pattern[str], pieces: list[Piece]) -> Iterator[tuple[str, int, str]]:
    for path, first_line, data in pieces:
        lines = data.decode(errors="replace").removesuffix("\n").replace("\r\n", "\n").split("\n")
        lines[-1] = lines[-1].removesuffix("\r")
        for number, line in enumerate(lines, first_line):
            if pattern.search(line):
                yield path, number, line[:MAX_LINE_LENGTH]


def main() -> None:
    source, ignore_case, limit, pieces = marshal.loads(sys.stdin.buffer.read())
    try:
        pattern = re.compile(source, re.IGNORECASE if ignore_case else 0)
    except (re.error, RecursionError, OverflowError) as error:
        sys.exit(f"the pattern is not a regular expression: {error}")
    sys.stdout.buffer.write(marshal.dumps(list(islice(hits(pattern, pieces), limit))))


if __name__ == "__main__":
    main()
