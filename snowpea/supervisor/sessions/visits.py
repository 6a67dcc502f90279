"""Checks the terms that a client brings to a session."""

from msgspec.structs import replace

from snowpea.config.environment import check_environment
from snowpea.config.permissions.rules import Rule
from snowpea.config.projects.file_rules import FileRules
from snowpea.config.projects.folders import existing_directory
from snowpea.config.projects.project import Project
from snowpea.rpc.methods.sessions import Terms
from snowpea.supervisor.sessions.session import Visit


def visit_on(terms: Terms, workdir: str) -> Visit:
    check_environment(terms.env or {})
    return Visit(
        env=terms.env,
        umask=terms.umask,
        headless=terms.headless,
        can_ask=terms.can_ask,
        trust=terms.trust,
        allow=tuple(map(Rule.parse, terms.allow)),
        deny=tuple(map(Rule.parse, terms.deny)),
        added_dirs=tuple(existing_directory(path, workdir) for path in terms.add_dirs),
    )


def with_trust(visit: Visit, project: Project, notices: list[str]) -> Visit:
    if not visit.trust:
        notices += project.skipped()
        return visit
    # Taken now, so that the run trusts what the files hold at this moment and no later edit.
    return replace(visit, trusted=FileRules.if_trusted(project))
