"""Times every subcommand, method, tool and command in a usual home, and in one ten times that.

Exits 1 if one grows faster than its job or is not timed, or if a search is slow beside ripgrep.
"""

import argparse
import sys
from functools import partial

from bench.figures import Figure, add_output_option, report
from bench.growth import commands, lifecycle, methods, ripgrep, subcommands, tools, workflows
from bench.growth.callers import CALLERS
from bench.growth.growing import JOB_OF
from bench.growth.home import TENFOLD, LivedIn
from bench.growth.registries import untimed
from bench.growth.stopwatch import Stopwatch
from bench.isolation import isolate

ROUNDS = 3
FLAT_FACTOR = 1.5
NOISE_MS = 5


def compare(play, *homes):
    watches = [Stopwatch() for _ in homes]
    for _ in range(ROUNDS):  # the homes take turns, so that drift falls on both
        for home, watch in zip(homes, watches, strict=True):
            play(home, watch)
    usual, tenfold = (watch.times() for watch in watches)
    return [
        Figure(f"{name}, from {before:.1f} ms", tenfold[name], "ms", limit(name, before))
        for name, before in usual.items()
    ]


def limit(name, before):
    grows = name.partition(" ")[2] in JOB_OF
    return round(before * (TENFOLD if grows else FLAT_FACTOR) + NOISE_MS, 1)


PARTS = {
    **{name: partial(compare, partial(methods.call_all, way)) for name, way in CALLERS.items()},
    "cli": partial(compare, subcommands.run_all),
    "tools": partial(compare, tools.use_all),
    "commands": partial(compare, commands.say_all),
    "workflows": partial(compare, workflows.run_all),
    "ripgrep": lambda usual, tenfold: ripgrep.compare(tenfold),
    "restarts": partial(compare, lifecycle.restart_all),
    "updates": partial(compare, lifecycle.update_all),  # last, since it replaces the program
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.growth", description=__doc__)
    explained = "these parts; with none, only name what the file of results lacks"
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help=explained)
    add_output_option(parser, "growth")
    options = parser.parse_args()
    met = []
    if chosen := [name for name in PARTS if name in options.only]:
        isolate()
        with LivedIn(1) as usual, LivedIn(TENFOLD) as tenfold:
            homes = usual.furnish(), tenfold.furnish()
            met += (report(name, PARTS[name](*homes), options.output) for name in chosen)
    met.append(report("untimed", untimed(options.output), options.output))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
