"""What a search adds to a turn, over the time of ripgrep alone with its own defaults."""

import shutil
import subprocess

from bench.figures import Figure
from bench.growth.conversation import FIRST, PLAIN, conversation
from bench.growth.stopwatch import Stopwatch
from snowpea.scripted import Call

# A call, and what a person would type in its place. None fills the limit, and so stops early.
SEARCHES = {
    "grep for a word": (Call("grep", pattern="snowdrop"), "-n snowdrop"),
    "grep for a pattern": (
        Call("grep", pattern=r"class\s+\w+Warning\(Exception", glob="*.py"),
        r"-n -g *.py class\s+\w+Warning\(Exception",
    ),
    "glob for a name": (Call("glob", pattern="conftest*.py"), "--files -g conftest*.py"),
    "glob for a path": (Call("glob", pattern="**/cli/*.json"), "--files -g **/cli/*.json"),
}
FACTOR = 1.5
SAMPLES = 5


def compare(home):
    if not (ripgrep := shutil.which("rg", path=home.env["PATH"])):
        return []
    ours, theirs = Stopwatch(), Stopwatch()
    for _ in range(SAMPLES):
        with conversation(home, ours) as talk:
            talk.turn(FIRST)
            for name, (call, words) in SEARCHES.items():
                talk.turn(PLAIN)
                talk.turn(name, call, less=PLAIN)
                with theirs.timing(name):
                    command = [ripgrep, *words.split(), "."]
                    subprocess.run(command, cwd=home.workdir, env=home.env, capture_output=True)
    return [
        Figure(f"{name}, over ripgrep's {alone:.1f} ms", ours.times()[name] / alone, "x", FACTOR)
        for name, alone in theirs.times().items()
    ]
