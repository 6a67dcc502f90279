from typing import Annotated

from msgspec import Meta, field

from snowpea.config.settings.sections import Count, Section


class PipelineSettings(Section):
    max_tasks: Annotated[int, Meta(ge=1, le=24)] = 8
    test: bool = True
    review: bool = True


class TeamSettings(Section):
    max_conflict_retries: Annotated[int, Meta(ge=0, le=100)] = 2
    review: bool = False  # of each task of /workers, before it is merged
    pipeline: PipelineSettings = field(default_factory=PipelineSettings)


class RalphSettings(Section):
    max_iterations: Count = 10
