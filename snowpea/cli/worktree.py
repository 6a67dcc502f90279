"""`--worktree`: moves a new session into a git worktree of its own."""

from argparse import Namespace

from snowpea.cli import inputs
from snowpea.cli.exits import UsageError
from snowpea.cli.interactive import refuse_headless_options
from snowpea.cli.subcommands.calling import connected
from snowpea.cli.terminal import DIM, complain
from snowpea.config.home import Home

PATIENCE_SEC = 620


def worktree_for(options: Namespace) -> str:
    """The working directory there that stands for the one that was asked for."""
    name = None if options.worktree is True else options.worktree
    if options.resume or (options.latest and not name):
        raise UsageError(
            "a saved session stays in its directory: leave out --worktree,"
            " or give --worktree NAME --continue"
        )
    if options.prompt is None:  # now, so that a mistaken option leaves no worktree behind
        refuse_headless_options(options)
    workdir = inputs.absolute_directory(options.cwd or ".")
    with connected(Home(options.home), PATIENCE_SEC) as connection:
        env = inputs.terms(options, can_ask=False)["env"]
        opened = connection.call(
            "worktree.open", workdir=workdir, name=name, env=env, backend=options.backend
        )
    complain(f"working in {opened['path']}, on the branch {opened['branch']}", DIM)
    return str(opened["workdir"])
