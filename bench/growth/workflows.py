"""A round of the workflows. The repository and the number of tasks grow one at a time."""

import types
import uuid

from bench.growth.conversation import conversation
from snowpea.scripted import Call
from snowpea.workers.workflows.deep_research import MAX_FACETS
from snowpea.workers.workflows.ralph import MAX_STORIES
from snowpea.workers.workflows.ultrawork import MAX_PARTS
from tests.skills.helpers import write as write_files
from tests.workflows.cast import APPROVE, Cast, plan, section, write

OF_TASKS = ("/workers 2", "/ultrawork", "/team default", "/ralph")


def run_all(home, watch):
    with played(home, tasks=1), conversation(home, watch) as talk:
        for command in (*OF_TASKS, "/review", "/ralplan", "/deep-interview"):
            talk.say(f'{command} "Build {uuid.uuid4()}"')
    tasks, folder = home.count("tasks"), home.small_repository()
    write_files(folder, {f"part-{n}/{name}": "" for n in range(tasks) for name in "ab"})
    with played(home, tasks), conversation(home, watch, workdir=str(folder)) as talk:
        for command in (*OF_TASKS, "/deep-research"):
            talk.say(f'{command} "Build it"', "of more tasks")
        talk.say("/deepinit", "of more tasks")
    folder = str(home.small_repository())
    with home.writing_instructions(), conversation(home, watch, workdir=folder) as talk:
        talk.say("/init")


def played(home, tasks):
    """For the length of a block, the model plans so many tasks, or as many as are allowed."""
    names = [uuid.uuid4().hex[:8] for _ in range(tasks)]
    page = home.remote.pages["text"]

    def planning(most, describe):
        return plan(*({"id": name, "title": name} | describe(name) for name in names[:most]))

    def writing(tag):
        return lambda brief: [write(section(brief, tag), uuid.uuid4().hex), "Done."]

    def adding(brief):
        return [write(f"made/{uuid.uuid4().hex}.txt", "Made.\n"), "Done."]

    Cast(model := types.SimpleNamespace()).play(
        workers_plan=planning(tasks, lambda name: {"task": name}),
        workers_task=adding,
        split=lambda brief: planning(
            MAX_PARTS, lambda name: {"task": name, "files": [f"made/{uuid.uuid4().hex}.txt"]}
        ),
        part=writing("your_files"),
        explore=["It is all there."],
        test=[{"report": "It is tested.", "commands": ["test -d made"]}],
        review=[APPROVE],
        ralph_plan=planning(
            MAX_STORIES, lambda name: {"acceptance": "It works", "verify": ["test -d made"]}
        ),
        ralph_story=adding,
        ralplan_draft=["The plan."],
        ralplan_judge=[APPROVE],
        interview=[{"specification": "A cache.", "questions": []}],
        research_plan=planning(MAX_FACETS, lambda name: {"question": name}),
        research_facet=[Call("web_extract", url=page), f"No, says {page}"],
        research_answer=[{"markdown": f"No: [1]({page})."}],
        deepinit_folder=writing("file_to_write"),
        deepinit_root=writing("file_to_write"),
    )
    return home.answering(model.respond)
