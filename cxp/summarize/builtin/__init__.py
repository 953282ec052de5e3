"""The built-in summarizer: it picks and tidies what was said. Offline and deterministic."""

from collections.abc import Sequence

from cxp.model import Memory, Session, Summary
from cxp.summarize.builtin import details, history, overview, signals
from cxp.summarize.builtin.kinds import classify, kind_of
from cxp.summarize.builtin.selection import Choice, select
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
    chosen = select(session.turns, start, earlier)
    goal = overview.goal(session.turns, start)
    topics = details.topics([goal, *(choice.content for choice in chosen)], _TOPICS)
    known = details.known_files(session.turns)
    insights = tuple(_insight(choice, start, known, topics, earlier) for choice in chosen)
    title = overview.session_title(session, start, goal, insights)
    return Summary(title, insights, goal, topics[:_SESSION_TAGS])


def _insight(
    choice: Choice,
    start: int,
    known: dict[str, str],
    topics: Sequence[str],
    earlier: Sequence[Memory],
) -> Memory:
    candidate, title = choice.candidate, choice.title
    content, kind = choice.content, kind_of(candidate)
    first, error = details.error_of(candidate, kind) or (candidate.turn, None)
    return Memory(
        type=kind,
        title=title or title_of(content),
        content=content,
        importance=signals.importance(choice.score),
        tags=details.tags_of(title, content, topics),
        files=details.files_of(candidate, content, kind, known),
        error=error,
        turns=(max(first, start) + 1, candidate.turn + 1),
        supersedes=history.overturned(candidate, earlier),
    )
