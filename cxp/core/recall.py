"""A briefing for a task: the rules that apply, then decisions and earlier fixes."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from cxp.core import browse, present
from cxp.core.search import search
from cxp.core.workspace import Workspace
from cxp.model import BadInput, Memory
from cxp.search.rank import Hit, distinct
from cxp.search.table import Filter

BUDGET = 3000
MIN_BUDGET, MAX_BUDGET = 500, 20_000
SECTIONS = {
    "Conventions and risks": ("convention", "risk", "gotcha", "sensitive_module", "tech_debt"),
    "Decisions and design": ("decision", "architecture", "pattern", "external_integration"),
    "Earlier bugs and fixes": ("bug", "fix"),
    "Also relevant": (),
}
_STANDING_IMPORTANCE = 8  # conventions this important apply to every task
_STANDING = 3
_WEAKEST = 0.55  # of the best score
_ENTRY_LIMIT = 420
_FOOTER_ROOM = 70


class Briefing(Struct, frozen=True):
    text: str
    memories: list[Memory]
    left_out: int


def recall(ws: Workspace, task: str, budget: int = BUDGET) -> Briefing:
    results = search(ws, task, limit=max(budget // 200, 10))
    hits = [hit for hit in results.hits if hit.score >= _WEAKEST * results.hits[0].score]
    if not hits:
        return Briefing("Nothing is remembered that bears on this task.", [], 0)
    rules = ws.index.select(ws.pools(), Filter(types=["convention"]), _STANDING, order="important")
    standing = [Hit(m, 0, {}) for m in browse.annotate(ws, rules)]
    standing = [hit for hit in standing if hit.memory.importance >= _STANDING_IMPORTANCE]
    ordered = distinct([*hits[:3], *standing, *hits[3:]], len(hits) + len(standing))
    return brief(ws, [hit.memory for hit in ordered], budget, results.query.terms)


def brief(
    ws: Workspace, memories: Sequence[Memory], budget: int, wanted: Collection[str] = ()
) -> Briefing:
    """As many of `memories` as fit, the first ones first, grouped by kind."""
    if not MIN_BUDGET <= budget <= MAX_BUDGET:
        raise BadInput(f"the budget runs from {MIN_BUDGET} to {MAX_BUDGET:,} characters")
    project = ws.root
    room = budget - len(present.HEADER) - _FOOTER_ROOM
    groups: dict[str, list[str]] = {title: [] for title in SECTIONS}
    kept = []
    for memory in memories:
        title = next(t for t, types in SECTIONS.items() if memory.type in types or not types)
        block = present.entry(memory, project, min(_ENTRY_LIMIT, budget // 4), wanted)
        cost = len(block) + 1 + (0 if groups[title] else len(title) + 5)
        if cost <= room:
            room -= cost
            groups[title].append(block)
            kept.append(memory)
    lines = [present.HEADER]
    for title, blocks in groups.items():
        lines += [f"\n## {title}", *blocks] if blocks else []
    if left_out := len(memories) - len(kept):
        lines.append(f"\n{left_out} more did not fit; search, or raise the budget.")
    return Briefing("\n".join(lines), kept, left_out)
