"""Decide whether a new memory replaces an older one."""

from collections.abc import Sequence

from cxp.core.workspace import Workspace
from cxp.model import Memory
from cxp.search.table import Filter, Pool

SIMILAR = 0.7


def check(
    ws: Workspace, pools: Sequence[Pool], memory: Memory
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids that `memory` supersedes, and the ids that are merely similar."""
    near = ws.index.nearest(pools, memory, Filter(types=[memory.type]), 5)
    return (), tuple(c.memory.id for c in near if (c.cosine or 0) > SIMILAR)
