"""Plans as a model writes them, and what makes one unusable."""

import graphlib
import posixpath
from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from snowpea.config.extensions.front_matter import one_line
from snowpea.config.paths import is_within
from snowpea.workers.workflows.orchestration import Brief, Run

Id = Annotated[str, Meta(pattern="^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=40)]
Text = Annotated[str, Meta(pattern=r"\S", max_length=20_000)]
Title = Annotated[str, Meta(pattern=r"\S", max_length=300)]
Commands = Annotated[list[Text], Meta(min_length=1, max_length=10)]


class Step(Struct, kw_only=True):
    id: Id
    title: Title

    def __post_init__(self) -> None:
        self.id, self.title = self.id.strip(), one_line(self.title)

    @property
    def label(self) -> str:
        return f"{self.id} {self.title}"

    def fault(self) -> str:
        """What makes a step of the right shape unusable, as a model wrote it."""
        return ""


class OrderedStep(Step, kw_only=True):
    depends_on: list[Id] = []


class Part(Step, kw_only=True):
    task: Text
    files: Annotated[list[Text], Meta(max_length=200)]


S = TypeVar("S", bound=Step)


class Plan(Struct, Generic[S]):
    tasks: Annotated[list[S], Meta(min_length=1)]


async def make_plan(run: Run, brief: Brief, shape: type[Plan[S]], most: int) -> list[S]:
    limited = replace(brief, facts=brief.facts | {"most_tasks": str(most)})

    def fault(plan: Plan[S]) -> str:
        of_steps = filter(None, (step.fault() for step in plan.tasks))
        return fault_in(plan.tasks, most) or "; ".join(of_steps)

    return (await run.ask(limited, shape, fault)).tasks


def fault_in(steps: Sequence[Step], most: int) -> str:
    if len(steps) > most:
        return f"there are {len(steps)} tasks, and the limit is {most}"
    ids = [step.id for step in steps]
    folded = [each.lower() for each in ids]  # ids name branches, which some disks fold
    if twice := [each for each in ids if folded.count(each.lower()) > 1]:
        return f"two tasks have the id {twice[0]}"
    graph = {step.id: step.depends_on for step in steps if isinstance(step, OrderedStep)}
    for name, needs in graph.items():
        if unknown := [each for each in needs if each not in ids]:
            return f"{name} depends on {unknown[0]}, which is not in the plan"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        return f"these depend on each other in a circle: {', '.join(cycle.args[1][1:])}"
    return ""


def without_overlap(parts: list[Part], workdir: str) -> list[Part]:
    """Parts that name the same file, or a folder and something in it, become one."""
    groups: list[tuple[list[int], set[str]]] = []
    for number, part in enumerate(parts):
        numbers, paths = [number], {_claimed(name, workdir) for name in part.files}
        for group in [group for group in groups if _overlap(group[1], paths)]:
            groups.remove(group)
            numbers, paths = numbers + group[0], paths | group[1]
        groups.append((sorted(numbers), paths))
    ordered = sorted(numbers for numbers, _ in groups)
    return [_joined([parts[number] for number in numbers]) for numbers in ordered]


def _claimed(name: str, workdir: str) -> str:
    """A pattern claims the folder in which it begins."""
    fixed = posixpath.dirname(name.partition("*")[0]) if "*" in name else name
    return posixpath.normpath(posixpath.join(workdir, fixed.strip())).casefold()


def _overlap(ours: set[str], theirs: set[str]) -> bool:
    return any(is_within(a, b) or is_within(b, a) for a in ours for b in theirs)


def _joined(parts: list[Part]) -> Part:
    return Part(
        id="+".join(part.id for part in parts),
        title="; ".join(part.title for part in parts),
        task="\n\n".join(part.task for part in parts),
        files=[*dict.fromkeys(name for part in parts for name in part.files)],
    )
