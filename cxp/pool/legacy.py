"""Summaries and team caches that the original ContextPool wrote. They are read where they lie."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import PurePosixPath

from cxp.model import Memory
from cxp.pool import syntax
from cxp.pool.page import Page, derived_id, type_name

_BULLET = re.compile(r"- \*\*([^*]+)\*\*(:?)(.*)")
_DETAIL = re.compile(r"\s+- (file|tags|contributor):(.*)")
_INSIGHTS = ("## Extracted insights", "# Team Insights")
_ENDS = ("## Source", "## Metadata", "## Debug (raw model output)")
_AGENTS = {"Claude Code session": "claude-code", "Cursor session": "cursor"}


def recognizes(name: str, text: str) -> bool:
    first = text.lstrip().partition("\n")[0].strip()
    if name.endswith(".summary.md") and first == "# Summary":
        return True
    return first in ("# Summary", "# Team Insights") and bool(spans(text.split("\n")))


def parse(text: str, name: str) -> Page:
    facts = dict(re.findall(r"^- \*\*(Source|Session|Indexed):\*\* (.+)$", text, re.MULTILINE))
    path = PurePosixPath(name)
    session = facts.get("Session", path.name.removesuffix(".md").removesuffix(".summary")).strip()
    folder_agent = path.parent.name if path.parent.name in _AGENTS.values() else None
    agent = _AGENTS.get(facts.get("Source", "").strip(), folder_agent)
    created = None
    with suppress(ValueError):
        created = syntax.parse_time(facts.get("Indexed", ""))
    own = None if session == "team-insights" else session
    lines = text.split("\n")
    memories = tuple(_memory(lines[a:b], own, agent, created) for a, b in spans(lines))
    return Page(
        id=derived_id("page", name),
        title=memories[0].title if memories and own else session,
        agent=agent,
        session=own,
        created=created,
        tags=tuple(dict.fromkeys(tag for memory in memories for tag in memory.tags))[:8],
        memories=memories,
    )


def spans(lines: Sequence[str]) -> list[tuple[int, int]]:
    """The line range of each insight. The bullets under Metadata only look like insights."""
    marks = [*_marks(lines), (len(lines), False)]
    return [(start, end) for (start, insight), (end, _) in pairwise(marks) if insight]


def _marks(lines: Sequence[str]) -> Iterator[tuple[int, bool]]:
    reading = False
    for number, line in enumerate(lines):
        if line.strip() in _INSIGHTS + _ENDS:
            reading = line.strip() in _INSIGHTS
            yield number, False
        elif reading and _BULLET.match(line):
            yield number, True


def _memory(
    lines: Sequence[str], session: str | None, agent: str | None, created: datetime | None
) -> Memory:
    bullet = _BULLET.match(lines[0])
    assert bullet
    details = {found[1]: found[2].strip() for found in map(_DETAIL.match, lines) if found}
    text = "\n".join([bullet[3], *(line for line in lines[1:] if not _DETAIL.match(line))]).strip()
    title, _, summary = ("", "", text) if bullet[2] else text.partition(" — ")
    return Memory(
        id=derived_id("legacy", session, text),
        type=type_name(bullet[1]),
        title=" ".join((title or summary).split())[:120],
        content=summary or title,
        tags=tuple(filter(None, map(str.strip, details.get("tags", "").split(",")))),
        files=tuple(filter(None, [details.get("file", "").strip("`")])),
        created=created,
        session=session,
        agent=agent,
        author=details.get("contributor"),
    )
