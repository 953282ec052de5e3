"""Team pools: memory shared through a git remote of its own."""

from cxp.core.home import Home
from cxp.core.projects import Project
from cxp.search.table import Pool


def pools(home: Home, project: Project) -> list[Pool]:
    return []
