"""The built-in summarizer: it picks and tidies what was said. Offline and deterministic."""

from collections.abc import Sequence

from cxp.model import Memory, Session, Summary
from cxp.summarize.builtin import details, history, overview, signals
from cxp.summarize.builtin.drafts import Draft
from cxp.summarize.builtin.exchanges import Seen, exchanges
from cxp.summarize.builtin.kinds import classify, kind_of
from cxp.summarize.builtin.selection import select
from cxp.summarize.builtin.titles import title_of

__all__ = ["NAME", "classify", "summarize", "title_of"]

NAME = "builtin/1"

_SESSION_TAGS = 6
_TOPICS = 16


def summarize(session: Session, start: int = 0, earlier: Sequence[Memory] = ()) -> Summary:
    """The insights of session.turns[start:], best first.

    `earlier` insights of the same session are not restated, and one that the new turns withdraw
    is named in `supersedes`.
    """
    spans = exchanges(session.turns, start)
    drafts = select(session.turns, spans, start, earlier)
    subject = frozenset[str]().union(*(draft.terms for draft in drafts))
    asked = overview.requests(session.turns, start, subject)
    goal = " Later: ".join(asked)
    topics = details.topics([*(draft.content for draft in drafts), *asked], _TOPICS)
    known = details.known_files(session.turns)
    kinds = [kind_of(draft) for draft in drafts]
    errors = details.errors_of(drafts, kinds, spans)
    insights = [
        Memory(
            type=kind,
            title=draft.title,
            content=draft.content,
            importance=signals.importance(draft.score, draft.lead, rank),
            tags=details.tags_of(draft.title, draft.content, topics),
            files=details.files_of(draft.lead, draft.content, kind, known),
            error=error[1] if error else None,
            turns=_turns(draft, error, start),
            supersedes=history.overturned(draft.lead, earlier),
        )
        for rank, (draft, kind, error) in enumerate(zip(drafts, kinds, errors, strict=True))
    ]
    insights.sort(key=lambda insight: -insight.importance)
    tags = topics[:_SESSION_TAGS]
    title = overview.session_title(session, start, asked[0] if asked else "", insights, tags)
    return Summary(title, tuple(insights), goal, tags)


def _turns(draft: Draft, error: Seen | None, start: int) -> tuple[int, int]:
    """The first and the last turn that an insight came from, counted from 1."""
    said = [part.turn for part in draft.parts]
    first = min(*said, error[0]) if error else min(said)
    return max(first, start) + 1, max(said) + 1
